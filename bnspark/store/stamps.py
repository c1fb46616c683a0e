"""What a model knows a file by: a digest of all its bytes, and the status that spares taking that digest again."""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from bnspark.engine import Inventory, Status

_TICK_NANOSECONDS = 2_000_000_000  # The tick of the coarsest clock that file systems keep.
_UNKNOWN = "partly"


class Stamp(NamedTuple):
    """`content` is "size-digest", or "size-" where there is no digest, or empty where nothing is known of the file.

    A stored model may hold two earlier kinds: "size-digest" of only the last 64 KB, and a digest of size and time.
    `taken` and `perhaps_taken` are sets of the model's conditions, a bit for each.
    """

    content: str
    is_proof: bool = False  # whether files that have this content are equal
    modified: int = 0
    inode: int = 0
    changed: int = 0  # 0 if that was so recent that the file could change again within the same tick
    taken: int = 0  # the conditions that the file was read under; none, if it was read whole
    perhaps_taken: int = 0  # those of the files that it has replaced

    @staticmethod
    def parse(text: str) -> "Stamp":
        content, *numbers = text.split("@")
        if content == _UNKNOWN:
            return Stamp("")
        if not numbers:
            return Stamp(content, is_proof=True)
        if len(numbers) == 1:
            return Stamp(content, modified=int(numbers[0]) if numbers[0] != "None" else 0)
        modified, inode, changed, taken, perhaps_taken = (int(number, 16) for number in numbers)
        return Stamp(content, not content.endswith("-"), modified, inode, changed, taken, perhaps_taken)

    def __str__(self) -> str:
        numbers = (self.modified, self.inode, self.changed, self.taken, self.perhaps_taken)
        return "@".join([self.content, *(f"{number:x}" for number in numbers)]) if self.content else _UNKNOWN

    @property
    def size(self) -> int | None:
        size, dash, _ = self.content.partition("-")
        return int(size) if dash else None

    @property
    def is_brief(self) -> bool:
        """Whether it is of an earlier kind, to be compared with `Inventory.brief_content`."""
        return bool(self.content) and (self.size is None or not (self.is_proof or self.content.endswith("-")))

    @property
    def identity(self) -> str:
        """A text that stays the same as long as the file's bytes do."""
        return self.content if self.is_proof else f"{self.content}@{self.modified}"

    def vouches_for(self, status: Status) -> bool:
        """Whether the file has not been written since it was stamped."""
        return bool(self.changed) and Status(self.size or 0, self.modified, self.inode, self.changed) == status


class Stamper:
    """Stamps files, and reads only those that neither it nor a model has seen as they are now."""

    def __init__(self) -> None:
        self._stored: dict[str, Stamp] = {}
        self._made: dict[tuple[str, Status], Stamp] = {}

    def recall(self, stored: Mapping[str, str]) -> None:
        self._stored |= {name: Stamp.parse(text) for name, text in stored.items()}

    def stamp(self, inventory: Inventory, names: Collection[str] | None = None) -> dict[str, Stamp]:
        """The stamps of some files, or of all."""
        settled = time.time_ns() - _TICK_NANOSECONDS
        statuses = inventory.statuses if names is None else {name: inventory.statuses[name] for name in names}
        for name, status in statuses.items():
            if name in self._stored and self._stored[name].vouches_for(status):
                self._made[name, status] = self._stored[name]._replace(taken=0, perhaps_taken=0)
        sizes = {name: status.size for name, status in statuses.items() if (name, status) not in self._made}
        for name, digest in inventory.digest(sizes).items():
            status = statuses[name]
            size, modified, inode, changed = status
            if changed >= settled:
                changed = 0
            self._made[name, status] = Stamp(f"{size}-{digest}", bool(digest), modified, inode, changed)
        return {name: self._made[name, status] for name, status in statuses.items()}


def contents_of(inventory: Inventory, name: str, stamp: Stamp, with_brief: bool) -> list[str]:
    """Each `content` that a model may have stored for a file with these bytes, the surest first."""
    brief = [inventory.brief_content(name, inventory.statuses[name].size)] if with_brief else []
    return [stamp.content, *brief, f"{stamp.size}-"]


def shares_a_file(stored: Mapping[str, str], inventory: Inventory) -> bool:
    """Whether any of the files is among the stored ones. Only files of a stored size are read."""
    stamps = [Stamp.parse(text) for text in stored.values()]
    contents = {stamp.content for stamp in stamps}
    sizes = {stamp.size for stamp in stamps}
    with_brief = any(stamp.is_brief for stamp in stamps)
    stamper = Stamper()
    stamper.recall(stored)
    for name, status in inventory.statuses.items():
        if status.size and status.size in sizes:
            stamp = stamper.stamp(inventory, [name])[name]
            if not contents.isdisjoint(contents_of(inventory, name, stamp, with_brief)):
                return True
    return False
