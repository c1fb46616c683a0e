"""One attempt at a model: what every command that learns goes through, from opening the cases to publication."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from bnspark import uris
from bnspark.cases.specification import Specification
from bnspark.conditionals.space import ParameterSpace
from bnspark.engine import Engine
from bnspark.errors import InputError, NoCasesError
from bnspark.formats.document import to_document
from bnspark.model import Model, Result
from bnspark.network import Network
from bnspark.records import RunRecord
from bnspark.reporting.progress import progress_bar
from bnspark.runs.command import Command
from bnspark.runs.engines import list_without_spark, open_engine
from bnspark.runs.record import describe_fit, list_versions
from bnspark.runs.resume import Resume, clear_leftovers, keeping_scratch
from bnspark.store.output import Output
from bnspark.store.provenance import Provenance
from bnspark.store.stamps import Stamper
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit
from bnspark.training.trainer import Trainer

log = logging.getLogger(__name__)


def run_once(command: Command, output: Output, stamper: Stamper, work: "Callable[[Run], Result]") -> Result:
    """Open the cases and do the work, unless the same command has already reached its model."""
    if output.model:
        with suppress(InputError):  # A damaged model may be replaced.
            stamper.recall(Provenance.of(output.model).files)
    if output.model or command.access.source.unread:  # There may be nothing to do, and then no JVM need start.
        inventory = list_without_spark(command.cases, command.access)
        if inventory and (model := Resume(command, output, stamper, inventory).find_finished_model()):
            return _reuse(model, command, output)
    with keeping_scratch(command) as scratch, open_engine(command.cases, command.access, scratch) as engine:
        output.clock.lap("start")
        if engine.inventory and not command.is_dry_run:  # Before the cases are read, so that a later change shows.
            stamper.stamp(engine.inventory)
            output.clock.lap("digest")
        resume = Resume(command, output, stamper, engine.inventory)
        if model := resume.find_finished_model():
            return _reuse(model, command, output)
        if not (command.overwrite or command.is_in_place or resume.earlier_model):
            output.refuse_to_lose_a_model()
        with resume.keeping_checkpoints(scratch):
            result = work(Run(command, output, engine, stamper, resume))
        if scratch and result.converged:
            scratch.release()
        return result


def confirm(model: Network, command: Command, output: Output, changes: RunRecord) -> Result:
    """End with a model that an earlier run made."""
    earlier = cast(RunRecord, model.run)
    record: RunRecord = {**earlier, **output.record, "status": "converged", "reused": earlier["run_id"], **changes}
    record["seconds"] = output.clock.seconds()
    is_here = output.model is not None and output.model.run.get("run_id") == earlier["run_id"]
    output.publish(None if is_here else model, record)
    clear_leftovers(output, command.access.scratch)
    return Result(Model.of(model), record)


def _reuse(model: Network, command: Command, output: Output) -> Result:
    """The safety checks are no part of the fingerprint, so they may be stricter than they were."""
    command.guards.check_cases(model.run["cases"] - model.run.get("empty_cases", 0))
    if "updates" in model.run and command.network:
        command.guards.check_drift(command.network, model, command.settings.hidden, output.record)
    log.info("The model there was learned from the same cases with the same settings.")
    return confirm(model, command, output, {})


@dataclass(frozen=True)
class Run:
    """A command whose cases are open. It adds safety checks, checkpoints and a record to what a `Trainer` does."""

    command: Command
    output: Output
    engine: Engine
    stamper: Stamper
    resume: Resume

    def read(self, trainer: Trainer, spec: Specification) -> tuple[Specification, TrainingData]:
        try:
            spec, data = trainer.read(spec)
        except NoCasesError:
            self.command.guards.check_cases(0)
            raise
        self.command.guards.check_cases(data.summary.cases - data.summary.empty_cases)
        self.output.clock.lap("read")
        return spec, data

    def learn(self, trainer: Trainer, spec: Specification, data: TrainingData, space: ParameterSpace) -> Fit:
        if earlier := self.resume.earlier_model:  # It stopped at its limit, and gets as many passes again.
            passes = trainer.em.max_passes + earlier.run.get("total_iterations", 0)
            trainer = trainer.with_em(replace(trainer.em, max_passes=passes))
        with progress_bar() as progress:

            def show_new_passes(passes: int, objective: float | None, distance: float) -> None:
                if passes > self.resume.replayed:
                    progress(passes, objective, distance)

            fitted = trainer.fit(data, space, spec, self.resume.journal, show_new_passes)
        self.output.clock.lap("iterate")
        return fitted

    def publish(
        self,
        fitted: Fit,
        data: TrainingData,
        spec: Specification,
        provenance: Provenance,
        before: Network | None,
        more: RunRecord,
    ) -> Result:
        """Write the model, unless it has moved too far from the one `before`. `more` goes into its record."""
        command, output = self.command, self.output
        settings = spec.with_settings(learned_priors=fitted.learned_priors).settings
        if before is not None:
            command.guards.check_drift(before, fitted.network, settings.hidden, output.record)
            if not fitted.converged:
                provenance = provenance.model_copy(update={"before": to_document(before)})
        weighting = data.split.encoding.weighting
        weights = {"frequency_weight": weighting.frequency, "sampling_weight": weighting.sampling}
        settings = settings.model_copy(update={name: column for name, column in weights.items() if column})
        seconds = {"merge": data.fragments.merge_seconds, "checkpoint": self.resume.checkpoint_seconds}
        record: RunRecord = {
            **output.record,
            **describe_fit(fitted, data, self.resume.replayed, output.record.get("skip_patterns", [])),
            **more,
            "freed_zeros": list(spec.freed),
            "path": self.engine.path,
            "input": self._name_input(),
            "fingerprint": self.resume.fingerprint,
            "settings": self._show_options() | {"estimate": settings.estimate} | weights,
            "versions": list_versions(),
            "seconds": output.clock.seconds() | seconds,
        }
        intake = provenance.model_dump(exclude_defaults=True)
        model = Model.of(replace(fitted.network, settings=settings.model_dump(), intake=intake, run=record))
        output.publish(model, record, replaces_older=command.overwrite and not command.is_in_place)
        self.resume.tidy(is_finished=fitted.converged)
        return Result(model, record)

    def _name_input(self) -> str:
        cases, source = self.command.cases, self.command.access.source
        if paths := uris.files_of(cases):
            return uris.shown_together(paths)
        return uris.shown(source.table or source.format or type(cases).__name__)

    def _show_options(self) -> dict[str, Any]:
        """Read options may hold passwords, so only their keys are recorded."""
        access = self.command.access
        shown = {"read_option": list(access.source.read_options), "scratch": uris.shown(access.scratch or "") or None}
        return self.command.options.model_dump(exclude={"out"}) | shown
