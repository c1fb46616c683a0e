"""Read cases and fit a network to them: the two steps that every command that learns goes through."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bnspark.cases.encode import Encoding
from bnspark.cases.folds import Fold
from bnspark.cases.preparation import make_encoding, with_states
from bnspark.cases.specification import ReadSpec, Specification
from bnspark.conditionals.prior import PriorSpec, make_prior
from bnspark.conditionals.space import ParameterSpace
from bnspark.engine import Engine, Header
from bnspark.errors import InputError
from bnspark.learning.steps import EStep, ImpossibleStartError, Progress, report_nothing
from bnspark.lowering.lower import lower
from bnspark.training.data import SplitSpec, TrainingData, prepare
from bnspark.training.fitting import EmSpec, Fit, fit_parameters
from bnspark.training.form_checks import check_forms
from bnspark.training.impossible import explain_impossible_cases
from bnspark.training.prior_rounds import learn_prior
from bnspark.training.wide_fitting import fit_wide
from bnspark.training.zeros import free_zeros
from bnspark.wording import flag, quoted

log = logging.getLogger(__name__)

_PRIOR_NOISES_IN_THE_ERROR = 5  # A prior from sampled counts is noisy, and EM magnifies that.


@dataclass(frozen=True)
class Trainer:
    engine: Engine
    reading: ReadSpec
    prior: PriorSpec
    em: EmSpec

    def with_em(self, em: EmSpec) -> "Trainer":
        return replace(self, em=em)

    def read(self, spec: Specification, fold: Fold | None = None) -> tuple[Specification, TrainingData]:
        """The specification with all its states and only the zeros that the cases allow, and the data."""
        if not spec.settings.find_columns(spec.network):
            raise InputError("every variable is hidden, so the cases tell nothing.")
        encoding = make_encoding(self.engine.headers, spec, self.reading)
        _announce(encoding, spec, self.engine.headers)
        stated = with_states(self.engine, spec, self.reading)
        if stated is not spec:
            encoding = make_encoding(self.engine.headers, stated, self.reading)
        check_forms(stated)
        encoding = replace(encoding, notes_moments=True)
        lowered = lower(stated.network, stated.settings)
        split = SplitSpec(lowered, encoding.with_fold(fold), self.em.textbook, self.em.most_cells)
        data = prepare(self.engine, split, self.em.sweeps, self.em.seed)
        log.info("Read %s cases: %s distinct fragments.", f"{data.summary.cases:,.0f}", f"{data.fragments.count:,}")
        return free_zeros(stated, data), data

    def make_space(self, spec: Specification) -> ParameterSpace:
        network = spec.network
        virtual = [self.prior.choose_virtual_counts(network, variable, spec.settings) for variable in network]
        return ParameterSpace(network, make_prior(network, virtual, spec.settings))

    def fit(
        self,
        data: TrainingData,
        space: ParameterSpace,
        spec: Specification,
        wrap_e_step: Callable[[EStep, int], EStep] = lambda e_step, statistic_count: e_step,
        progress: Progress = report_nothing,
    ) -> Fit:
        space, counted, rounds, noise = learn_prior(data, space)
        try:
            if space.network.wide:
                fitted = fit_wide(data, space, self.em, spec, wrap_e_step, progress, counted)
            else:
                e_step = wrap_e_step(partial(data.e_step, space), len(data.observed))
                fitted = fit_parameters(data, space, self.em, spec.numbered, e_step, progress, counted)
        except ImpossibleStartError as error:
            raise explain_impossible_cases(self.engine, data, space.prior, space.to_cells(error.parameters)) from None
        if data.sampling and (record := fitted.outcome.sampling) and record["error"] is not None:
            record["error"] = min(1.0, record["error"] + _PRIOR_NOISES_IN_THE_ERROR * noise)
        return replace(fitted, prior_rounds=rounds)

    def read_and_fit(self, spec: Specification, fold: Fold | None = None) -> tuple[Fit, TrainingData]:
        """For a fit that is not published. The caller closes the data."""
        spec, data = self.read(spec, fold)
        fitted = self.fit(data, self.make_space(spec), spec)
        if not fitted.converged:
            log.warning("A fit stopped at the iteration limit, so its score may be too low.")
        return fitted, data


def _announce(encoding: Encoding, spec: Specification, headers: Sequence[Header]) -> None:
    if weight := encoding.weighting.frequency:
        log.info("Reading the cases, each row weighted by its %s.", quoted(weight))
        return
    log.info("Reading the cases.")
    if usual := spec.settings.frequency_weight:
        log.warning("These cases lack the model's weight column %s: each row is one.", quoted(usual))
    names = {name for header in headers for name, _ in header.columns} - {column.name for column in encoding.columns}
    if unused := sorted(name for name in names if name.casefold() == "numcases"):
        log.warning("Each row counts as one case. If it stands for more, pass %s.", flag("frequency_weight", unused[0]))
