"""A folder in which a run keeps what its passes over the cases give, for its iterations and for a resume."""

import uuid
from collections import Counter
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from bnspark import uris
from bnspark.entries import Sums
from bnspark.errors import InputError
from bnspark.wording import flag

_LAYOUT = 2  # Of entries, records and blocks. A release that changes them does not find the folders of earlier ones.
_ENTRIES = b"bnspark.entries"


class Scratch:
    """A job has a folder of entries, which Spark writes, and then a file of their sums, which marks it as done."""

    def __init__(self, location: str, cases: str | None) -> None:
        self._location = uris.absolute(location)
        self._jobs: Counter[str] = Counter()
        self._take_folder(uuid.uuid4().hex)  # No other run will find it.
        self.is_claimed = False
        if cases and uris.holds(cases, self._folder):
            raise InputError(
                f"{flag('scratch', uris.shown(location))} lies among the cases. Choose a folder of its own."
            )
        uris.write_bytes(uris.child(self._folder, "probe"), b"")
        self.clear()

    def claim(self, fingerprint: str) -> None:
        """Take the folder of the run with this fingerprint, which a later attempt can find again."""
        self._take_folder(fingerprint)
        self.is_claimed = True

    def release(self) -> None:
        """No later attempt will need it."""
        self.is_claimed = False

    def name_job(self, key: str) -> str:
        """A run does its jobs in the same order each time, so the name is the same in every attempt."""
        self._jobs[key] += 1
        return f"{key}-{self._jobs[key]}"

    def find(self, job: str) -> tuple[str, Sums] | None:
        """If an earlier attempt finished the job: the location of its entries, and their sums."""
        with suppress(InputError, pa.ArrowException):
            table = pq.read_table(pa.BufferReader(uris.read_bytes(uris.child(self._folder, f"{job}.parquet"))))
            entries = uris.child(self._folder, table.schema.metadata[_ENTRIES].decode())
            if uris.is_folder(entries):
                return entries, Sums(table)
        return None

    def make_place(self, job: str) -> str:
        """A new location for the job's entries."""
        return uris.child(self._folder, f"{job}-{uuid.uuid4().hex}")

    def finish(self, job: str, entries: str, sums: Sums) -> None:
        name = uris.shown(entries).rpartition("/")[2]
        data = pa.BufferOutputStream()
        pq.write_table(sums.table.replace_schema_metadata({_ENTRIES: name}), data)
        uris.write_bytes(uris.child(self._folder, f"{job}.parquet"), data.getvalue().to_pybytes())

    def clear(self) -> None:
        clear_scratch(self._location, self._fingerprint)

    def _take_folder(self, fingerprint: str) -> None:
        self._fingerprint = fingerprint
        self._folder = _name_folder(self._location, _LAYOUT, fingerprint)


def clear_scratch(location: str, fingerprint: str) -> None:
    """Delete what a run has kept, whichever release it was begun with."""
    for layout in range(1, _LAYOUT + 1):
        uris.delete(_name_folder(location, layout, fingerprint))


def _name_folder(location: str, layout: int, fingerprint: str) -> str:
    return uris.child(location, f"bnspark-{layout}-{fingerprint}")
