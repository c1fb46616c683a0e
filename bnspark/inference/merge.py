"""Merge equal fragments by adding their weights, in a table of bounded size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark.arrays import Ints
from bnspark.inference.compiled import at, kernel, part, signed
from bnspark.inference.layout import Layout
from bnspark.inference.records import (
    Records,
    Units,
    key_hash,
    mixed,
    record_starts,
    record_units,
    records_in,
    variables_hash,
)

BUCKETS = 256
TABLE_BYTES = 96 << 20
_CROWD = 256  # Up to this many records with the same missing variables always share a bucket.
_FIRST_SLOTS = 1 << 12
_AHEAD = 16  # Records whose slots are read before any is needed, so that their cache misses overlap.
_LOW_BITS = np.uint64(0xFFFFFFFF)


class _Table(NamedTuple):
    kept: Records
    slots: Units  # The high half of a key's hash, and 1 + its record's start in the low half; 0 is empty.
    filled: Ints  # [2]: units and records in `kept`
    ahead: Units  # [_AHEAD + 1]: hashes, and a sink for the early reads


class Merger:
    """Takes records, and gives back distinct ones whenever its table is full, and at the end."""

    def __init__(self, layout: Layout, table_bytes: int = TABLE_BYTES) -> None:
        self._layout = layout
        longest_record = 3 + len(layout.states)
        self._units = max(table_bytes // 8, longest_record)
        self._table = self._make_table()

    def add(self, records: Records) -> Iterator[Records]:
        start = 0
        while (start := _insert(self._table, records, start)) < len(records.units):
            if 2 * self._table.filled[1] >= len(self._table.slots):
                slots = np.zeros(4 * len(self._table.slots), dtype=np.uint64)
                _rehash(self._table.slots, slots)
                self._table = self._table._replace(slots=slots)
            else:
                yield from self.flush()

    def flush(self) -> Iterator[Records]:
        table, self._table = self._table, self._make_table()
        if table.filled[0]:
            yield records_in(table.kept.units[: table.filled[0]], self._layout)

    def _make_table(self) -> _Table:
        return _Table(
            kept=records_in(np.empty(self._units, dtype=np.uint64), self._layout),  # Untouched pages cost nothing.
            slots=np.zeros(_FIRST_SLOTS, dtype=np.uint64),
            filled=np.zeros(2, dtype=np.int64),
            ahead=np.zeros(_AHEAD + 1, dtype=np.uint64),
        )


def by_bucket(records: Records) -> Iterator[tuple[int, Units]]:
    """Deal records into buckets, so that equal ones from different partitions can meet.

    A key has two possible buckets: that of its missing variables and, if these are crowded among the given records,
    that of its content. So a fragment that is crowded in only some partitions may be kept twice, each time with a
    part of its weight. Its expected counts add up to the same.
    """
    starts = record_starts(records)
    buckets = np.empty(len(starts), dtype=np.uint16)
    _choose_buckets(records, starts, np.zeros(1 << 16, dtype=np.int64), buckets)
    ends = np.zeros(BUCKETS + 1, dtype=np.int64)
    dealt = np.empty_like(records.units)
    _deal(records, starts, buckets, ends, dealt)
    for bucket, piece in enumerate(np.split(dealt, ends[: BUCKETS - 1])):
        if len(piece):
            yield bucket, piece


@kernel
def _insert(table: _Table, records: Records, start: int) -> int:
    """Add records from unit `start` on, until they end or the table is full. Return the first unit not added."""
    kept, slots = table.kept, table.slots
    while start < len(records.units):
        for place in range(_look_ahead(table, records, start)):
            units = record_units(records, start)
            slot = _find_slot(table, records, start, units, table.ahead[place])
            if slots[at(slot)]:
                kept.weights[(slots[at(slot)] & _LOW_BITS) - np.uint64(1)] += records.weights[at(start)]
            else:
                end = table.filled[0]
                if end + units > len(kept.units) or 2 * table.filled[1] >= len(slots):
                    return start
                _copy(records.units, start, kept.units, end, units)
                slots[at(slot)] = table.ahead[place] | np.uint64(end + 1)
                table.filled[0] += units
                table.filled[1] += 1
            start += units
    return start


@part
def _look_ahead(table: _Table, records: Records, start: int) -> int:
    """Hash the next few records into `table.ahead`, pull their slots into the cache, and return how many they are."""
    count = 0
    while count < _AHEAD and start < len(records.units):
        table.ahead[count] = key_hash(records, start) & ~_LOW_BITS
        start += record_units(records, start)
        count += 1
    sink = np.uint64(0)
    for place in range(count):
        sink += table.kept.units[table.slots[at(_find_home_slot(table.slots, table.ahead[place]))] & _LOW_BITS]
    table.ahead[_AHEAD] = sink
    return count


@part
def _find_home_slot(slots: Units, entry: np.uint64) -> int:
    return signed(entry >> np.uint64(32)) & (len(slots) - 1)


@part
def _find_slot(table: _Table, records: Records, start: int, units: int, high_hash: np.uint64) -> int:
    """The slot that holds this record's key, or else the empty one where it belongs."""
    slot = _find_home_slot(table.slots, high_hash)
    while True:
        entry = table.slots[at(slot)]
        if entry == 0 or (entry & ~_LOW_BITS == high_hash and _has_same_key(table.kept, entry, records, start, units)):
            return slot
        slot = (slot + 1) & (len(table.slots) - 1)


@part
def _has_same_key(kept: Records, entry: np.uint64, records: Records, start: int, units: int) -> bool:
    """A key starts with its length, so the comparison never runs past a shorter one."""
    for unit in range(units - 1):
        if kept.units[(entry & _LOW_BITS) + at(unit)] != records.units[at(start + 1 + unit)]:
            return False
    return True


@part
def _copy(source: Units, start: int, target: Units, place: int, units: int) -> None:
    for unit in range(units):
        target[at(place + unit)] = source[at(start + unit)]


@kernel
def _rehash(old: Units, new: Units) -> None:
    for entry in old:
        if entry:
            slot = _find_home_slot(new, entry)
            while new[slot]:
                slot = (slot + 1) & (len(new) - 1)
            new[slot] = entry


@kernel
def _choose_buckets(records: Records, starts: Ints, tally: Ints, buckets: NDArray[np.uint16]) -> None:
    """Records with the same missing variables go together, since they can share plans.

    Where that would crowd a bucket, as with hidden variables, they are spread by content.
    """
    for record, start in enumerate(starts):
        buckets[record] = mixed(variables_hash(records, start), np.uint64(0)) >> np.uint64(48)
        tally[buckets[record]] += 1
    for record, start in enumerate(starts):
        if tally[buckets[record]] > max(_CROWD, len(starts) // (4 * BUCKETS)):
            buckets[record] = key_hash(records, start) >> np.uint64(24)  # Bits that no slot uses.
        buckets[record] %= BUCKETS


@kernel
def _deal(records: Records, starts: Ints, buckets: NDArray[np.uint16], ends: Ints, dealt: Units) -> None:
    """A counting sort by bucket. `ends` begins as zeros, and ends as where each bucket stops in `dealt`."""
    for record, start in enumerate(starts):
        ends[buckets[record] + 1] += record_units(records, start)
    for bucket in range(BUCKETS):
        ends[bucket + 1] += ends[bucket]
    for record, start in enumerate(starts):
        units = record_units(records, start)
        _copy(records.units, start, dealt, ends[buckets[record]], units)
        ends[buckets[record]] += units
