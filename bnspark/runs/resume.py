"""What earlier attempts at the same command have left: its model, its checkpoints, and its scratch folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from bnspark import uris
from bnspark.engine import Inventory
from bnspark.errors import InputError, RefusedError
from bnspark.learning.steps import EStep
from bnspark.network import Network
from bnspark.runs.command import WAYS, Command
from bnspark.store.admission import NothingNewError
from bnspark.store.checkpoints import Checkpoints, clear_checkpoints, has_checkpoints
from bnspark.store.output import Output
from bnspark.store.scratch import Scratch, clear_scratch
from bnspark.store.stamps import Stamper
from bnspark.version import VERSION


class Resume:
    """For a command whose cases have been listed. A command can be resumed if its cases cannot change unnoticed."""

    def __init__(self, command: Command, output: Output, stamper: Stamper, inventory: Inventory | None) -> None:
        self._command = command
        self._output = output
        is_kept = bool(output.folder or command.access.scratch) and not command.is_dry_run
        self.fingerprint: str | None = None
        self.has_early_defaults = False  # whether release 0.1.0 began the run, which then ends as it would have there
        if is_kept:
            self._take_fingerprint(stamper, inventory)
        self.is_possible = bool(self.fingerprint) and inventory is not None and not command.access.source.where
        self._checkpoints: Checkpoints | None = None

    @property
    def earlier_model(self) -> Network | None:
        return self._output.model_of(self.fingerprint)

    @property
    def replayed(self) -> int:
        """How many passes have come from the checkpoints."""
        return self._checkpoints.replayed if self._checkpoints else 0

    @property
    def checkpoint_seconds(self) -> float:
        return self._checkpoints.seconds if self._checkpoints else 0

    def find_finished_model(self) -> Network | None:
        """The model of an earlier attempt, if nothing is left to do."""
        command, model = self._command, self.earlier_model
        if model is None or model.run["status"] != "converged":
            return None
        is_another_way = any(model.run["settings"][way] != getattr(command.access, way) for way in WAYS)
        if command.overwrite and (is_another_way or model.run["versions"]["bnspark"] != VERSION):
            # The user wants it done again, so from here on it counts as the model of another run.
            self._output.model = replace(model, run={**model.run, "fingerprint": None})
            return None
        if command.guards.min_cases and "empty_cases" not in model.run:  # Only reading the cases again can tell.
            return None
        return model

    @contextmanager
    def keeping_checkpoints(self, scratch: Scratch | None) -> Iterator[None]:
        if not (self.is_possible and self.fingerprint):
            yield
            return
        if scratch:
            scratch.claim(self.fingerprint)
        if not self._output.folder:
            yield
            return
        with Checkpoints(_name_checkpoint_folder(self._output.folder), self.fingerprint) as self._checkpoints:
            yield

    def journal(self, e_step: EStep, statistic_count: int) -> EStep:
        return self._checkpoints.wrap(e_step, statistic_count) if self._checkpoints else e_step

    def tidy(self, is_finished: bool) -> None:
        """Once a model is published, only an unfinished run's own checkpoints are still of use."""
        if self._checkpoints and is_finished:
            self._checkpoints.forget()
        clear_leftovers(self._output, self._command.access.scratch, keep=None if is_finished else self.fingerprint)

    def _take_fingerprint(self, stamper: Stamper, inventory: Inventory | None) -> None:
        command = self._command
        if command.batch_id is None and (inventory is None or command.access.source.where):
            return  # Such cases may change unnoticed: a condition may depend on the day.
        cases: object = command.batch_id
        if inventory is not None:
            cases = {name: stamp.identity for name, stamp in stamper.stamp(inventory).items()}
        self.fingerprint = command.fingerprint(cases)
        may_hold_another = self._has_traces("") or (self._output.model is not None and not command.is_in_place)
        if self._has_traces(self.fingerprint) or not may_hold_another:
            return
        # What lies in the folder may be this very run's from release 0.1.0, which stamped files more briefly.
        if inventory is not None:
            cases = {name: inventory.brief_stamp(name) for name in stamper.stamp(inventory)}
        early = command.fingerprint(cases, has_early_defaults=True)
        model = self._output.model_of(early)
        is_to_be_redone = command.overwrite and model is not None and model.run["status"] == "converged"
        if self._has_traces(early) and not is_to_be_redone:
            self.fingerprint = early
            self.has_early_defaults = True

    def _has_traces(self, fingerprint: str) -> bool:
        """Whether the folder holds a model with this fingerprint, or checkpoints whose fingerprint starts so."""
        folder = self._output.folder
        if self._output.model_of(fingerprint):
            return True
        return folder is not None and has_checkpoints(_name_checkpoint_folder(folder), fingerprint)


@contextmanager
def keeping_scratch(command: Command) -> Iterator[Scratch | None]:
    """It is cleared at the end, unless a resumable run has claimed it and can go on."""
    if not command.access.scratch:
        yield None
        return
    inside = uris.child(command.access.scratch, "bnspark-")
    around = (path for path in uris.files_of(command.cases) if uris.holds(path, inside))
    scratch = Scratch(command.access.scratch, next(around, None))
    try:
        yield scratch
    except (InputError, RefusedError, NothingNewError):
        scratch.release()
        raise
    finally:
        if not scratch.is_claimed:
            scratch.clear()


def clear_leftovers(output: Output, scratch: str | None, keep: str | None = None) -> None:
    """Delete the checkpoints and the scratch folders of all runs into this output but one."""
    if not output.folder:
        return
    for stale in clear_checkpoints(_name_checkpoint_folder(output.folder), keep):
        if scratch:
            clear_scratch(scratch, stale)


def _name_checkpoint_folder(output_folder: str) -> str:
    return uris.child(output_folder, "checkpoints")
