"""Tell which of the files given are files that a model has taken in, and refuse where that cannot be told."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from bnspark.engine import Inventory
from bnspark.errors import InputError
from bnspark.store.stamps import Stamp, contents_of
from bnspark.wording import listing


class UpdateClaims(NamedTuple):
    """What the user has said of the input."""

    batch: Literal["none", "old", "new"] = "none"
    where: str | None = None
    has_expired: bool = False
    doubtful: Literal["auto", "old", "new"] = "auto"


class Known(NamedTuple):
    """The files that a model has taken in."""

    stamps: Mapping[str, Stamp]
    expired: Collection[str]  # the names of those that are known to have gone
    root: str | None  # where the last ones were found


class Matching:
    """Pairs each given file with the known file that it is. Those left over are new, unless they may hold old cases."""

    def __init__(
        self,
        known: Known,
        inventory: Inventory,
        stamps: Mapping[str, Stamp],
        holds_cases: Callable[[str], bool],
        claims: UpdateClaims,
    ) -> None:
        self._known = known
        self._inventory = inventory
        self._stamps = stamps
        self._holds_cases = holds_cases
        self._claims = claims
        self._with_brief = any(stamp.is_brief for stamp in known.stamps.values())
        self._by_content = defaultdict(list)
        for name, stamp in known.stamps.items():
            self._by_content[stamp.content].append(name)
        self._roots = {root for root in (inventory.root, known.root) if root is not None}

        self.same: dict[str, str] = {}  # by name: the name that the model knows the file by
        self.has_moved = False
        self._matched: set[str] = set()  # the values of `same`
        self._twins: dict[str, list[str]] = {}  # by name: known files with the same content
        self._twinned: set[str] = set()  # the known files whose content a new one has
        self._pair_by_name()
        is_in_place = bool(self.same)
        self._pair_renamed()
        if not is_in_place and claims.doubtful != "new":
            self._pair_moved()
        self._settle_twins()
        self.new = [name for name in stamps if name not in self.same]

    def find_lost(self) -> tuple[list[str], list[str]]:
        """The known files that have just been rewritten, and those that have just gone."""
        left = [name for name in self._known.stamps if name not in self._matched and name not in self._known.expired]
        unlisted = [name for name in left if name not in self._stamps and _is_under(name, self._roots)]
        elsewhere = self._roots - {self._inventory.root, self._known.root}
        gone = self._inventory.find_gone(unlisted) | {name for name in unlisted if _is_under(name, elsewhere)}
        gone.update(name for name in left if name in self.same)  # Another known file has been renamed over it.
        return sorted(name for name in left if name in self._stamps and name not in gone), sorted(gone)

    def find_grown(self, rewritten: Collection[str]) -> list[str]:
        """The rewritten files that still start with the bytes that they held."""
        olds = {name: self._known.stamps[name] for name in rewritten}
        sizes = {name: old.size for name, old in olds.items() if old.size and old.size < (self._stamps[name].size or 0)}
        digests = self._inventory.digest({name: size for name, size in sizes.items() if olds[name].is_proof})
        starts = {name: f"{sizes[name]}-{digest}" for name, digest in digests.items()}
        starts |= {name: self._inventory.brief_content(name, sizes[name]) for name in sizes if olds[name].is_brief}
        return sorted(name for name, start in starts.items() if start == olds[name].content)

    def has_twin(self, old: str) -> bool:
        """Whether a new file has the content of this known one, whose cases then are in no other."""
        return old in self._twinned

    def _pair_by_name(self) -> None:
        for name in self._stamps:
            old = self._known.stamps.get(name)
            if old and (not old.content or (old.is_proof and old.content == self._stamps[name].content)):
                self._pair(name, name)
                continue
            contents = contents_of(self._inventory, name, self._stamps[name], self._with_brief)
            if old and old.content in contents and self._is_equal(name, name):
                self._pair(name, name)
            elif twins := next(
                (self._by_content[content] for content in contents if content in self._by_content), None
            ):
                self._twins[name] = twins

    def _pair_renamed(self) -> None:
        """A rename keeps the inode and the time. An inode alone is no proof: that of a deleted file is reused."""
        for name, twins in self._twins.items():
            new = self._stamps[name]
            for old in twins:
                stamp = self._known.stamps[old]
                # Without inodes the time must do, unless two files can have got it in one tick.
                may_be_one = (stamp.inode == new.inode) if stamp.inode else (bool(stamp.changed) or stamp.is_brief)
                has_same_time = stamp.modified == new.modified or stamp.size is None
                if may_be_one and has_same_time and old not in self._matched:
                    self._pair(name, old)
                    break

    def _pair_moved(self) -> None:
        """Where no file has a known path, known files that lay together show a table that has moved or been copied."""
        root = self._inventory.root
        claims = self._claims
        by_former: dict[str, dict[str, str]] = defaultdict(dict)
        for name, twins in self._twins.items():
            inside = name[len(root) :]
            old = self.same.get(name) or next((twin for twin in twins if twin.endswith(inside)), twins[0])
            former = old.rsplit("/", inside.count("/"))[0]
            if inside and not _is_under(old, [root]) and self._stamps[name].size:
                by_former[former][name] = old
        if not by_former:
            return
        former = max(by_former, key=lambda folder: len(by_former[folder]))
        pairs = by_former[former]
        if self.same.keys().isdisjoint(pairs):
            pairs = {name: old for name, old in pairs.items() if self._holds_cases(name)}
            if not pairs or not self._show_a_move(former, pairs):
                return
            if claims.batch == "new" and claims.doubtful == "auto" and len(pairs) == len(self._stamps):
                raise _explain_doubt("--batch-id is new, but all these files equal files that were taken in", pairs)
        self.has_moved = True
        self._roots.add(former)
        for name, old in pairs.items():
            if name not in self.same and old not in self._matched and self._is_equal(name, old):
                self._pair(name, old)

    def _show_a_move(self, former: str, pairs: Mapping[str, str]) -> bool:
        """One day's file may equal another's, so a single file shows a move only where nothing speaks against it."""
        if len(set(pairs.values())) > 1:
            return True
        is_gone = bool(self._inventory.find_gone(list(pairs.values())))
        if len(self._stamps) > len(pairs):
            return is_gone or sum(_is_under(name, [former]) for name in self._known.stamps) == 1
        is_partition = "=" in posixpath.basename(former)
        return is_gone and not (is_partition or self._claims.batch == "new" or self._claims.has_expired)

    def _settle_twins(self) -> None:
        """Decide on the files that have known content, but that nothing has shown to be old.

        A file without cases does no harm either way, and is left as new.
        """
        claims = self._claims
        doubts = {}
        left = {name: twins for name, twins in self._twins.items() if name not in self.same and self._holds_cases(name)}
        gone = self._find_gone_among(left.values()) if claims.has_expired else set()
        for name, twins in left.items():
            old = name if name in twins else next((twin for twin in twins if twin not in self._matched), twins[0])
            if claims.doubtful == "old":
                self._pair(name, old)
            elif claims.doubtful == "auto":
                is_vouched_for = claims.batch == "new" or old in gone
                # Where the content is no proof, the file may be the old one, touched or moved with its table.
                is_unproved = not self._is_equal(name, old) and (old == name or self.has_moved)
                if is_unproved or not is_vouched_for:
                    doubts[name] = old
        if any(not self._is_equal(name, old) for name, old in doubts.items()):
            raise _explain_doubt("these files look like files that were taken in without a full digest", doubts)
        if doubts:
            remedy = "a new --batch-id" + (" or --expired" if self._find_gone_among([doubts.values()]) else "")
            raise _explain_doubt("these files have the very bytes of files that were taken in", doubts, remedy)
        self._twinned = {old for name, twins in left.items() if name not in self.same for old in twins}

    def _find_gone_among(self, groups: Iterable[Iterable[str]]) -> set[str]:
        names = {name for group in groups for name in group} - self._matched
        expired = {name for name in names if name in self._known.expired}
        return expired | self._inventory.find_gone(names - expired - self._stamps.keys())

    def _is_equal(self, name: str, old: str) -> bool:
        """Whether two files with the same `content` surely have the same bytes.

        A digest of the end is enough for Parquet and ORC, which end in the sizes and statistics of all their parts.
        """
        stamp = self._known.stamps[old]
        has_same_footer = stamp.is_brief and stamp.size is not None and name.endswith((".parquet", ".orc"))
        return stamp.is_proof or has_same_footer or stamp.modified == self._stamps[name].modified

    def _pair(self, name: str, old: str) -> None:
        self.same[name] = old
        self._matched.add(old)


def _is_under(name: str, roots: Iterable[str]) -> bool:
    return any(name == root or name.startswith(f"{root}/") for root in roots)


def _explain_doubt(what: str, pairs: Mapping[str, str], remedy: str = "--doubtful new") -> InputError:
    shown = (name if name == old else f"{name} (as {old})" for name, old in pairs.items())
    return InputError(
        f"{what}, so old cases cannot be told from new: {listing(shown, 3)}.\n"
        f"If they are those files, or copies of them, pass --doubtful old. If their cases are new, pass {remedy}."
    )
