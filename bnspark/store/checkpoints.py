"""A journal of the results of E-steps, from which a run is resumed.

The rest of EM is deterministic, so a run that is given the same results again reaches the very same state. That holds
for restarts and acceleration too, whose own state would be forty times the size of the journal's entry.
"""

import io
import logging
import re
import time
from collections.abc import Iterator
from zipfile import BadZipFile

import numpy as np

from bnspark import uris
from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.learning.steps import EStep, Expectation, Pass

log = logging.getLogger(__name__)

_FILE = re.compile(r"\.?(?P<run>[0-9a-f]{24})-(?P<first>[0-9]{9})\.npz(\.[0-9a-f]{32})?")  # Or its draft.
_WORK_TO_WRITING = 40  # After a write, the run works for this many times as long before it writes again.
_MOST_WAITING_BYTES = 32 << 20


class Checkpoints:
    """As a context, it writes what is waiting when the run ends, however it does.

    A file holds passes in order. A pass is an array with a row for each start: its `Expectation`, end to end.
    """

    def __init__(self, folder: str, fingerprint: str) -> None:
        self._folder = folder
        self._fingerprint = fingerprint
        self._stored = self._read()
        self._waiting: list[Floats] = []
        self._passes = self.replayed = 0
        self._due = time.perf_counter() + 0.05
        self.seconds = 0.0

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, *_: object) -> None:
        self._write()

    def wrap(self, e_step: EStep, statistic_count: int) -> EStep:
        """The E-step, answered from the journal while that lasts, and then added to it."""

        def run_or_replay(parameters: Floats, request: Pass) -> list[Expectation]:
            if replayed := self._replay(parameters, statistic_count):
                return replayed
            expectations = e_step(parameters, request)
            self._waiting.append(np.array([np.hstack(expected) for expected in expectations]))
            self._passes += 1
            waiting_bytes = sum(rows.nbytes for rows in self._waiting)
            if time.perf_counter() > self._due or waiting_bytes > _MOST_WAITING_BYTES:
                self._write()
            return expectations

        return run_or_replay

    def forget(self) -> None:
        """The run has its model, so nothing more is to be written."""
        self._waiting = []

    def _replay(self, parameters: Floats, statistic_count: int) -> list[Expectation]:
        """The stored parameters are taken with their counts, so that differences in rounding do not build up."""
        size = parameters.shape[1]
        rows = next(self._stored, None)
        if rows is None or not _are_near(rows[:, :size], parameters):
            if self._passes == self.replayed > 0:
                log.info("Going on from iteration %d.", self.replayed)
            self._stored = iter(())
            return []
        self._passes += 1
        self.replayed = self._passes
        parts = zip(*np.split(rows, [size, size + statistic_count, size + statistic_count + 1], axis=1), strict=True)
        return [Expectation(stored, counts, score.item(), memory) for stored, counts, score, memory in parts]

    def _read(self) -> Iterator[Floats]:
        """Passes from the first on, until one is absent or damaged."""
        names = set(uris.names_in(self._folder) or ())
        number = 0
        while (name := self._name(number)) in names:
            try:
                with np.load(io.BytesIO(uris.read_bytes(uris.child(self._folder, name)))) as archive:
                    passes = list(archive.values())
            except (InputError, BadZipFile, ValueError, EOFError):
                return
            yield from passes
            number += len(passes) or len(names)  # An empty file must not be read for ever.

    def _write(self) -> None:
        if not self._waiting:
            return
        started = time.perf_counter()
        data = io.BytesIO()
        np.savez(data, *self._waiting)
        try:
            uris.write_bytes(uris.child(self._folder, self._name(self._passes - len(self._waiting))), data.getvalue())
        except InputError as error:  # The run itself may still succeed.
            log.warning("No checkpoint: %s", error)
        self._waiting = []
        now = time.perf_counter()
        self.seconds += now - started
        self._due = now + _WORK_TO_WRITING * (now - started)

    def _name(self, first: int) -> str:
        return f"{self._fingerprint}-{first:09d}.npz"


def has_checkpoints(folder: str, fingerprint: str) -> bool:
    return any(name.startswith(fingerprint) for name in uris.names_in(folder) or ())


def clear_checkpoints(folder: str, keep: str | None) -> set[str]:
    """Delete the journals of all runs but one, and nothing else. Return those runs' fingerprints."""
    matches = map(_FILE.fullmatch, uris.names_in(folder) or ())
    stale = [match for match in matches if match and match["run"] != keep]
    for match in stale:
        uris.delete(uris.child(folder, match[0]))
    if stale and uris.names_in(folder) == []:
        uris.delete(folder)
    return {match["run"] for match in stale}


def _are_near(stored: Floats, parameters: Floats) -> bool:
    return stored.shape == parameters.shape and np.allclose(stored, parameters, rtol=1e-6, atol=1e-12)
