"""Choose the files, and the rows of them, that a model has yet to take in."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from operator import and_, or_

from bnspark.engine import Inventory
from bnspark.errors import InputError
from bnspark.store.conditions import EVERY_ROW, narrow, varies
from bnspark.store.matching import Known, Matching, UpdateClaims
from bnspark.store.provenance import Provenance
from bnspark.store.stamps import Stamp, Stamper
from bnspark.wording import counted, flag, listing

log = logging.getLogger(__name__)


class NothingNewError(Exception):
    """The model has taken in all that it was given."""


class Admission:
    """After `choose`, `provenance` is that of the model once it has read what was chosen."""

    def __init__(self, provenance: Provenance, claims: UpdateClaims, stamper: Stamper) -> None:
        self.provenance = self._before = provenance
        self._claims = claims
        self._stamper = stamper
        stamper.recall(provenance.files)
        self._known = {name: Stamp.parse(text) for name, text in (provenance.expired | provenance.files).items()}
        self._conditions = list(provenance.conditions)
        self._bit = 0  # The bit of this run's condition, or 0 if the run takes every row.
        if claims.where is not None and claims.where != EVERY_ROW:
            self._conditions = list(dict.fromkeys([*provenance.conditions, claims.where]))
            self._bit = 1 << self._conditions.index(claims.where)
        # The bits of the conditions that may choose other rows on another day.
        self._varying = sum(1 << place for place, condition in enumerate(self._conditions) if varies(condition))

    def choose(self, inventory: Inventory, holds_cases: Callable[[str], bool]) -> dict[str, str | None]:
        """Map each file to read to the condition that replaces the user's --where, or to None if that stands."""
        before = self._before
        stamps = self._stamper.stamp(inventory)
        known = Known(self._known, before.expired.keys() - before.files.keys(), before.root)
        matching = Matching(known, inventory, stamps, holds_cases, self._claims)
        olds = {name: self._known[old] for name, old in matching.same.items()}
        unrepeatable = [name for name, old in olds.items() if not old.content or old.taken & self._varying]
        reopened = self._reopen(unrepeatable)
        read_in_part = [name for name in olds.keys() - unrepeatable if olds[name].taken]
        again = sorted(name for name in read_in_part if not olds[name].taken & self._bit)
        if not (matching.new or again or reopened):
            raise NothingNewError
        if again and self._claims.where is None:
            remedy = f" To take more of their rows, pass --where; for all the rest, {flag('where', EVERY_ROW)}."
            raise _explain_ambiguity("these files were read in part, under --where", again, remedy)
        if renamed := [name for name, old in matching.same.items() if name != old]:
            log.info("Passing over %s taken in under another name.", counted(len(renamed), "file"))
        is_alone = not any(map(holds_cases, matching.same))  # No old cases lie beside the new ones.
        self._check_unfiled(inventory.root, matching.has_moved)
        rewritten, gone = matching.find_lost() if matching.new else ([], [])
        inherited = self._check_lost(matching, rewritten, gone, is_alone)

        chosen: dict[str, str | None] = dict.fromkeys(reopened)
        chosen.update(dict.fromkeys(matching.new, self._narrow([inherited])))
        chosen.update(dict.fromkeys(again, self._narrow([olds[name] for name in again])))
        files = {name: _carry(stamps[name], old) for name, old in olds.items()}
        files |= {name: self._mark(stamps[name], inherited) for name in matching.new}
        files |= {name: self._mark(stamps[name], olds[name]) for name in again}
        if self._claims.doubtful == "old" or (reopened and not self._bit):  # They have no more to give.
            files |= {name: stamps[name] for name in unrepeatable}
        grows = not is_alone and (before.grows or self._claims.batch != "old")
        self._record(inventory.root, files, matching.same.values(), [*rewritten, *gone], grows)
        return chosen

    def _reopen(self, unrepeatable: list[str]) -> list[str]:
        """Only the user can say whether to read again the files that were read in a way that cannot be repeated."""
        claims = self._claims
        is_retry = claims.batch == "old" and claims.where is not None
        if not unrepeatable or is_retry or claims.doubtful == "old":
            return []
        if claims.doubtful == "new" and claims.batch == "new":
            return unrepeatable
        raise _explain_ambiguity(
            "these files were read in part, through a DataFrame or under a --where that cannot be repeated",
            unrepeatable,
            " If they have no more to give, pass --doubtful old. If all that this run takes from them is new, "
            "pass --doubtful new with a new --batch-id.",
        )

    def _check_unfiled(self, root: str, has_moved: bool) -> None:
        before = self._before
        claims = self._claims
        is_beside_the_last = before.root is not None and (f"{root}/".startswith(f"{before.root}/") or has_moved)
        if before.has_unfiled and not (is_beside_the_last or claims.batch == "new" or claims.doubtful == "new"):
            raise InputError(
                "the model holds cases that were not given as files, and these files may hold them too.\n"
                "Give only files whose cases are new, and say so with a new --batch-id; or fit again on the files."
            )

    def _check_lost(self, matching: Matching, rewritten: list[str], gone: list[str], is_alone: bool) -> Stamp:
        """New files may hold the cases of lost ones. Refuse them, or return a stamp with those cases' conditions."""
        claims = self._claims
        rewritten = [name for name in rewritten if self._known[name].size != 0]
        gone = [name for name in gone if self._known[name].size != 0 and not matching.has_twin(name)]
        grown = matching.find_grown(rewritten)
        is_new_batch_alone = is_alone and claims.batch == "new"
        if claims.has_expired and not grown and (is_new_batch_alone or not rewritten):
            return Stamp("")
        lost = [self._known[name] for name in (*rewritten, *gone)]
        inherited = reduce(or_, (stamp.taken | stamp.perhaps_taken for stamp in lost), 0)
        if self._bit and all(stamp.taken for stamp in lost) and not inherited & (self._bit | self._varying):
            return Stamp("", perhaps_taken=inherited)
        if is_new_batch_alone and not (grown or self._before.grows):  # A folder that holds one batch at a time.
            return Stamp("")
        if grown:
            raise _explain_ambiguity("these files have grown since they were taken in", grown, "")
        if rewritten:
            flags = "a new --batch-id" + (" and --expired" if self._before.grows else "")
            raise _explain_ambiguity(
                "these files were rewritten", rewritten, f" If all the input is new, pass {flags}."
            )
        if gone:
            remedy = " If their cases are in none of the new files, pass --expired."
            raise _explain_ambiguity("these files have given way to others", gone, remedy)
        return Stamp("")

    def _narrow(self, olds: Collection[Stamp]) -> str | None:
        """One condition for all these files, which Spark can then read together."""
        of_any = reduce(or_, (old.taken | old.perhaps_taken for old in olds), 0)
        if not of_any:
            return None
        of_all = reduce(and_, (old.taken for old in olds))
        return narrow(self._claims.where or EVERY_ROW, self._spell(of_all), self._spell(of_any & ~of_all))

    def _spell(self, bits: int) -> list[str]:
        return [condition for place, condition in enumerate(self._conditions) if bits >> place & 1]

    def _mark(self, stamp: Stamp, old: Stamp) -> Stamp:
        """The stamp to record for a file that this run reads."""
        return stamp._replace(taken=old.taken | self._bit, perhaps_taken=old.perhaps_taken) if self._bit else stamp

    def _record(
        self, root: str, files: Mapping[str, Stamp], matched: Iterable[str], lost: Collection[str], grows: bool
    ) -> None:
        before = self._before
        lost = set(lost)
        moved = lost.union(matched)
        # The bytes of a file that was replaced may turn up again, so they stay known under a name that no file has.
        displaced = {name: text for name, text in (before.expired | before.files).items() if name in lost}
        expired = {name: text for name, text in before.expired.items() if name not in moved} | displaced
        expired = {f"{name}@{text}" if name in files else name: text for name, text in expired.items()}
        kept = {name: text for name, text in before.files.items() if name not in moved}
        changes = {
            "files": kept | {name: str(stamp) for name, stamp in files.items()},
            "expired": expired,
            "root": root,
            "grows": grows,
            "conditions": self._conditions,
        }
        self.provenance = before.model_copy(update=changes)


def _carry(stamp: Stamp, old: Stamp) -> Stamp:
    """The stamp to record for a file that this run passes over."""
    return stamp._replace(taken=old.taken, perhaps_taken=old.perhaps_taken) if old.content else old


def _explain_ambiguity(what: str, names: list[str], remedy: str) -> InputError:
    return InputError(
        f"{what}, so old cases cannot be told from new: {listing(names, 3)}.\n"
        f"Fit again on everything, or give only files that hold new cases.{remedy}"
    )
