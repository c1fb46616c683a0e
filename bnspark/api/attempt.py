"""One attempt at a model: what every command that learns goes through, from its first record to its publication."""

import json
import logging
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from bnspark.analysis.drift import drift
from bnspark.api.engines import engine_for, inventory_without_spark, is_spark_frame
from bnspark.api.load import file_of
from bnspark.api.options import FitOptions, Options
from bnspark.api.reading import origin_of, read_cases
from bnspark.api.record import describe
from bnspark.api.settings import Settings
from bnspark.cases.origin import Choice
from bnspark.engine import Engine, Inventory
from bnspark.errors import InputError, NoCasesError, RefusedError, counted, quoted
from bnspark.formats.document import to_document
from bnspark.learning.evidence import Evidence, Expect
from bnspark.learning.fitting import Fit, Strategy, fit_tables
from bnspark.learning.prior import Prior
from bnspark.model import Model, Result
from bnspark.network import Network
from bnspark.reporting.progress import progress_bar
from bnspark.reporting.text import movement
from bnspark.store import uris
from bnspark.store.checkpoints import Checkpoints, clear_checkpoints, has_checkpoints
from bnspark.store.conditions import EVERY_ROW, normalise, varies
from bnspark.store.intake import Intake
from bnspark.store.listing import digest
from bnspark.store.output import Output
from bnspark.store.record import Stopwatch, versions
from bnspark.store.scratch import Scratch
from bnspark.store.stamps import Stamper
from bnspark.version import VERSION

log = logging.getLogger(__name__)

_WAYS = ("engine", "scan", "iterate")
_NOT_OF_THE_MODEL = {"out", "overwrite", "max_iter", "scratch", "min_cases", "max_drift", *_WAYS}
_MOVES_RECORDED = 10


class Attempt(ExitStack):
    """Call `start`, `read`, `learn` and `publish` in turn, inside the context."""

    engine: Engine

    def __init__(self, cases: Any, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.clock = Stopwatch()
        self.output = Output(None if options.get("dry_run") else file_of(options.get("out")), file_of(cases))
        self.stamper = Stamper()
        self._cases = cases
        self._fingerprint: str | None = None
        self._scratch: Scratch | None = None
        self._checkpoints: Checkpoints | None = None
        self._is_resumable = False

    def __enter__(self) -> "Attempt":
        self.enter_context(self.output)
        return self

    def start(
        self,
        network: Network | None,
        settings: Settings,
        given: Options,
        unread: Choice | None = None,
        is_in_place: bool = False,
    ) -> Result | None:
        """Open the cases. Return the result if the same command has reached it before."""
        self._network, self._settings, self._given, self._is_in_place = network, settings, given, is_in_place
        self._options = options = given.for_fit()
        self._origin = origin = replace(origin_of(network, settings, options), unread=unread)
        if self.output.model:
            with suppress(InputError):  # A damaged model may be replaced.
                self.stamper.recall(Intake.of(self.output.model).files)
        if self.output.model or unread:  # There may be nothing to do, and then no JVM need start.
            inventory = inventory_without_spark(self._cases, origin, options)
            if inventory and (done := self._finished(inventory)):
                return done
        if options.scratch:
            self._scratch = Scratch(options.scratch, file_of(self._cases))
            self.push(self._clear_scratch)
        self.engine = self.enter_context(engine_for(self._cases, origin, options, self._scratch))
        self.clock.lap("start")
        if self.engine.inventory and not options.dry_run:  # Before the cases are read, so that a later change shows.
            self.stamper.stamp(self.engine.inventory)
            self.clock.lap("digest")
        if done := self._finished(self.engine.inventory):
            return done
        if not (options.overwrite or is_in_place or self.output.model_of(self._fingerprint)):
            self.output.refuse_to_lose_a_model()
        self._is_resumable = bool(self._fingerprint) and self.engine.inventory is not None and not origin.where
        if self._scratch and self._is_resumable:
            self._scratch.claim(self._fingerprint)
        return None

    def read(self, network: Network, settings: Settings, options: FitOptions) -> tuple[Network, Evidence]:
        """The network with all its states, and the evidence."""
        self._settings = settings
        try:
            network, evidence = read_cases(self.engine, network, settings, options)
        except NoCasesError:
            self._check_cases(0)
            raise
        self._check_cases(evidence.findings.cases - evidence.findings.empty_cases)
        self.clock.lap("read")
        return network, evidence

    def learn(self, network: Network, evidence: Evidence, prior: Prior, strategy: Strategy) -> Fit:
        expect: Expect = evidence.expect
        if self.output.folder and self._fingerprint and self._is_resumable:
            self._checkpoints = self.enter_context(Checkpoints(self._checkpoint_folder, self._fingerprint))
            expect = self._checkpoints.around(expect)
        if earlier := self.output.model_of(self._fingerprint):  # It stopped at its limit, and gets as many again.
            strategy = replace(strategy, max_passes=strategy.max_passes + earlier.run.get("total_iterations", 0))
        with progress_bar() as progress:

            def live(passes: int, objective: float | None, distance: float) -> None:
                if passes > self._replayed:
                    progress(passes, objective, distance)

            fitted = fit_tables(network, evidence, prior, strategy, expect, live)
        self.clock.lap("iterate")
        return fitted

    def identify_query(self) -> str | None:
        """A digest that two runs share if they take the same rows from any file that both read. None: unknown."""
        if self._origin.read_options or not (self.engine.inventory or self.engine.behind):
            return None
        steps = ""
        if self._origin.table or is_spark_frame(self._cases):
            from bnspark.spark.frames import describe_choice

            steps = describe_choice(self._origin.table or self._cases)
        where = normalise(self._origin.where) or EVERY_ROW
        if varies(steps) or varies(where) or "Join" in steps:  # A join may read a file each day only to look up in it.
            return None
        return digest(steps, where)

    def with_input(self, intake: Intake) -> Intake:
        """The intake of a fit, with the files that it has read."""
        intake = intake.with_query(self.identify_query())
        inventory, where = self.engine.inventory, intake.where
        if inventory is None:
            return intake.with_frame(self.engine.behind)
        stamps = self.stamper.stamp(inventory)
        files = {name: str(stamp._replace(taken=1) if where else stamp) for name, stamp in stamps.items()}
        return intake.model_copy(
            update={"files": files, "root": inventory.root, "conditions": [where] if where else []}
        )

    def publish(self, fitted: Fit, evidence: Evidence, intake: Intake, before: Network | None, **more: Any) -> Result:
        """Write the model, unless it has moved too far from the one before."""
        options, reading = self._options, evidence.cutting.reading
        weights = {"frequency_weight": reading.frequency_weight, "sampling_weight": reading.sampling_weight}
        settings = self._settings.model_copy(update={name: column for name, column in weights.items() if column})
        if before is not None and not fitted.converged:
            intake = intake.model_copy(update={"before": to_document(before)})
        # Read options may hold passwords, so only their keys are recorded.
        shown = {"read_option": list(self._origin.read_options), "scratch": uris.shown(options.scratch or "") or None}
        seconds = {"merge": evidence.merge_seconds, "checkpoint": self._checkpoints.seconds if self._checkpoints else 0}
        self._check_drift(before, fitted.network)
        run = self.output.record | describe(fitted, evidence, self._replayed) | more
        run |= {
            "path": self.engine.path,
            "input": uris.shown(file_of(self._cases) or options.table or options.format or type(self._cases).__name__),
            "fingerprint": self._fingerprint,
            "settings": self._given.model_dump(exclude={"out"}) | {"estimate": settings.estimate} | weights | shown,
            "versions": versions(),
            "seconds": self.clock.seconds() | seconds,
        }
        stored = {"settings": settings.model_dump(), "intake": intake.model_dump(exclude_defaults=True), "run": run}
        model = Model.of(replace(fitted.network, **stored))  # type: ignore[arg-type]
        self.output.publish(model, run, replaces_older=options.overwrite and not self._is_in_place)
        self._tidy(is_finished=fitted.converged)
        return Result(model, run)

    def confirm(self, model: Network, **changes: Any) -> Result:
        """End with a model that an earlier run made."""
        run = {**model.run, **self.output.record, "status": "converged", "reused": model.run["run_id"], **changes}
        run["seconds"] = self.clock.seconds()
        is_here = self.output.model is not None and self.output.model.run.get("run_id") == run["reused"]
        self.output.publish(None if is_here else model, run)
        self._tidy(is_finished=True)
        return Result(Model.of(model), run)

    @property
    def _replayed(self) -> int:
        return self._checkpoints.replayed if self._checkpoints else 0

    @property
    def _checkpoint_folder(self) -> str:
        return uris.child(self.output.folder or "", "checkpoints")

    def _finished(self, inventory: Inventory | None) -> Result | None:
        """Take the fingerprint, equal for two runs that would learn the same model, and look for that model."""
        if not (self._options.out or self._scratch) or self._options.dry_run:
            return None
        self._fingerprint = self._take_fingerprint(inventory)
        model = self.output.model_of(self._fingerprint)
        if model is None or model.run["status"] != "converged":
            return None
        is_another_way = any(model.run["settings"][way] != getattr(self._options, way) for way in _WAYS)
        if self._options.overwrite and (is_another_way or model.run["versions"]["bnspark"] != VERSION):
            self.output.model = replace(model, run={**model.run, "fingerprint": None})
            return None
        if self._options.min_cases and "empty_cases" not in model.run:  # Only reading the cases again can tell.
            return None
        self._check_cases(model.run["cases"] - model.run.get("empty_cases", 0))
        if "updates" in model.run:
            self._check_drift(self._network, model)
        log.info("The model there was learned from the same cases with the same settings.")
        return self.confirm(model)

    def _take_fingerprint(self, inventory: Inventory | None) -> str | None:
        batch = getattr(self._given, "batch_id", None)
        if inventory is None or (self._origin.where and batch is None):  # A condition may depend on the day.
            return None if batch is None else self._digest(batch)
        stamps = self.stamper.stamp(inventory)
        own = self._digest({name: stamp.identity for name, stamp in stamps.items()})
        may_hold_another = self._has_left_traces("") or (self.output.model is not None and not self._is_in_place)
        if self._has_left_traces(own) or not may_hold_another:
            return own
        # What lies in the folder may be this very run's, from when files were stamped without a full digest.
        brief = self._digest({name: inventory.brief_stamp(name) for name in stamps})
        return brief if self._has_left_traces(brief) else own

    def _digest(self, identity: object) -> str:
        # Options at their defaults are left out, so that a release which adds one still finds its checkpoints.
        options = self._given.model_dump(exclude=_NOT_OF_THE_MODEL, exclude_defaults=True)
        described = [self._network and to_document(self._network), options, self._settings.estimate, identity]
        return digest(json.dumps(described, sort_keys=True))

    def _has_left_traces(self, fingerprint: str) -> bool:
        """Whether the folder holds a model or checkpoints whose fingerprint starts so."""
        if self.output.model_of(fingerprint):
            return True
        return self.output.folder is not None and has_checkpoints(self._checkpoint_folder, fingerprint)

    def _check_cases(self, cases: float) -> None:
        if cases < self._options.min_cases:
            raise RefusedError(
                f"the input holds {counted(cases, 'case')} with any value, and --min-cases is "
                f"{self._options.min_cases:,}. No model was written. Check the feed."
            )

    def _check_drift(self, before: Network | None, after: Network) -> None:
        if before is None:
            return
        moves = self.output.record["drift"] = drift(before, after, self._settings.hidden)[:_MOVES_RECORDED]
        if moves and self._options.max_drift is not None and moves[0]["drift"] > self._options.max_drift:
            raise RefusedError(
                f"the table of {quoted(moves[0]['variable'])} moved by {moves[0]['drift']:.3g}, and --max-drift is "
                f"{self._options.max_drift:g}: {movement(moves[0])}.\n"
                "The earlier model stays. Check the feed or, if the change is real, raise --max-drift."
            )

    def _tidy(self, is_finished: bool) -> None:
        self._is_resumable &= not is_finished
        if self._checkpoints and is_finished:
            self._checkpoints.forget()
        if self.output.folder:
            for stale in clear_checkpoints(self._checkpoint_folder, keep=None if is_finished else self._fingerprint):
                if self._scratch:
                    self._scratch.clear(stale)

    def _clear_scratch(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Scratch stays only for a run that the same command can go on with."""
        is_refused = isinstance(error, InputError | RefusedError)
        if self._scratch and (not self._is_resumable or self._options.dry_run or is_refused):
            self._scratch.clear()
