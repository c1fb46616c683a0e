"""EM for a network with wide variables: the tables and the forms' parameters climb together."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from bnspark.arrays import Floats, Ints
from bnspark.cases.specification import Specification
from bnspark.conditionals.base import Cells, Parameters
from bnspark.conditionals.kinds import make_wide_form
from bnspark.conditionals.space import ParameterSpace
from bnspark.conditionals.wide import WidePart, WideSpace
from bnspark.errors import InputError, RunError
from bnspark.learning.relabelling import order_by_prevalence
from bnspark.learning.restarts import MultiStart
from bnspark.learning.steps import EStep, Expectation, ImpossibleStartError, Pass, Progress, Step
from bnspark.lowering.wide import Completer
from bnspark.metadata import Settings
from bnspark.network import Variable
from bnspark.records import SamplingRecord, StartsRecord
from bnspark.training.data import TrainingData
from bnspark.training.fitting import EmOutcome, EmSpec, Fit, make_fit, with_last_objective
from bnspark.training.starts import find_rarely_observed, generate_starts
from bnspark.training.wide import WideStep, WideSums

_CELLS_A_COMPLETION = 20_000  # So --max-cells sets how many completions of a case are listed: by default 1,000.
_DRAWS = 128
_DRAWS_OF_THE_CHECK = 4 * _DRAWS
_ERRORS_IN_A_CHECK = 3.0
_STARTS_A_ROUND = 8
_RUNS_AT_ONCE = 8


def fit_wide(
    data: TrainingData,
    tables: ParameterSpace,
    em: EmSpec,
    spec: Specification,
    wrap_e_step: Callable[[EStep, int], EStep],
    progress: Progress,
    counted: Cells | None,
) -> Fit:
    if data.sampling:
        raise InputError(
            "some cases are too dense for exact inference, which so wide a --form needs. Raise --max-cells."
        )
    space = make_wide_space(tables, spec.settings)
    step = make_wide_step(data, space, em.seed, counted)
    e_step = wrap_e_step(partial(_e_step, data, space, step), space.statistic_count)
    exact = MultiStart(e_step, space, em.tolerance, em.max_passes, _RUNS_AT_ONCE, not em.textbook, progress)
    starts = _generate_starts(data, space, em, counted)
    is_start_given = em.textbook or em.init == "network"
    is_rare = find_rarely_observed(data, tables.prior).any()
    try:
        if em.restarts is None and not is_start_given and is_rare:
            runs = exact.run_until_agreed(starts, _STARTS_A_ROUND)
        else:
            runs = exact.run(islice(starts, em.restarts or 1))
    except ImpossibleStartError:
        raise InputError(
            "some cases are impossible under the tables and parameters that are fixed, or that --init network starts "
            "from. Correct them or the data, or pass --learn for those variables."
        ) from None
    tied = exact.find_best(runs)
    record: StartsRecord = {
        "tried": len(runs),
        "agreed": len(tied),
        "objectives": [float(run.trace[-1]) for run in runs],
    }
    outcome = EmOutcome(tied[0].best.statistics[space.counts], exact.trace, tied[0].converged, record)
    return _finish(outcome, tied[0].best, data, space, step, em, spec.numbered)


def make_wide_space(tables: ParameterSpace, settings: Settings) -> WideSpace:
    network = tables.network
    forms = [make_wide_form(network, network[name], has_prior=settings.estimate != "ml") for name in network.wide]
    return WideSpace(tables, forms, settings.fixed)


def make_wide_step(data: TrainingData, space: WideSpace, seed: int, counted: Cells | None) -> WideStep:
    lowered, tables = data.split.lowered, space.tables
    completer = Completer(
        lowered.wide, lowered.layout.states, data.split.most_cells // _CELLS_A_COMPLETION or 1, _DRAWS, seed
    )
    proposal = tables.to_cells(tables.estimate(data.observed + tables.prior.is_allowed)) if counted is None else counted
    return WideStep(lowered, [part.form for part in space.parts], completer, proposal)


def sum_wide(data: TrainingData, step: WideStep, sets: Floats, title: str) -> list[WideSums]:
    """`sets` hold the cells, and then the parameters of each form."""
    assert data.cases is not None
    rows = data.summary.scale * data.cases.reduce(title, step.run, sets, len(sets) * step.width).reshape(len(sets), -1)
    if not math.isclose(rows[0, 0], data.summary.weight, rel_tol=1e-9):
        raise RunError("the cases changed during the run. Run again on cases that stay as they are.")
    return [step.read(row) for row in rows]


def _e_step(data: TrainingData, space: WideSpace, step: WideStep, sets: Floats, request: Pass) -> list[Expectation]:
    title = f"EM iteration {request.number}"
    return [expected for expected, _ in _expect(data, space, step, sets, title)]


def _expect(
    data: TrainingData, space: WideSpace, step: WideStep, sets: Floats, title: str
) -> Iterator[tuple[Expectation, float]]:
    """Each with the weight of the cases whose completions were drawn."""
    cells = np.stack([space.tables.to_cells(own[space.of_tables]) for own in sets])
    of_cases = sum_wide(data, step, np.hstack([cells, sets[:, space.of_tables.stop :]]), title)
    for parameters, plain, wide in zip(sets, data.expect_each(cells, title), of_cases, strict=True):
        counts = np.maximum(plain.statistics + wide.counts, data.observed)  # What is taken away may leave rounding.
        statistics = np.concatenate([counts, wide.derivatives])
        yield Expectation(parameters, statistics, plain.log_likelihood + wide.log_likelihood), wide.drawn


def _generate_starts(data: TrainingData, space: WideSpace, em: EmSpec, counted: Cells | None) -> Iterator[Parameters]:
    """Only the terms of a parent that is never observed start at random."""
    network = space.tables.network
    random = np.random.default_rng([em.seed, 4])
    observed = space.tables.rows.split(data.observed)
    for number, of_tables in enumerate(generate_starts(em.init, data, space.tables, em.seed, counted, em.textbook)):
        parts = [of_tables]
        for variable, form, _, _, is_learned in space.parts:
            is_hidden = data.summary.is_never_observed[[network.index[name] for name in variable.parents]]
            is_random = np.repeat([False, *is_hidden], [1, *network.count_parent_states(variable)])
            wants_given = number == 0 and (em.init == "network" or (em.init == "auto" and is_hidden.any()))
            if variable.terms is not None and (wants_given or not is_learned):
                parts.append(form.from_terms(variable.terms))
            else:
                noise = random.standard_normal(len(is_random)) * is_random
                parts.append(form.start(observed[network.index[variable.name]][0], noise))
        yield np.concatenate(parts)


def _finish(
    outcome: EmOutcome,
    best: Step,
    data: TrainingData,
    space: WideSpace,
    step: WideStep,
    em: EmSpec,
    numbered: Sequence[str],
) -> Fit:
    """The tables are the estimates from their counts. A Newton step might overshoot, so the forms make no more."""
    tables = space.tables
    parameters = best.parameters.copy()
    parameters[space.of_tables] = best.update[space.of_tables]
    ((scored, drawn),) = _expect(data, space, step, parameters[None], "Scoring the model")
    log_likelihood = None
    if drawn:
        sampling = _measure_error(data, space, step, parameters, scored)
        outcome = replace(outcome, trace=[None] * len(outcome.trace), sampling=sampling, drawn_weight=drawn)
    else:
        log_likelihood = float(scored.log_likelihood)
        outcome = with_last_objective(outcome, log_likelihood + space.log_prior(parameters), em.tolerance)
    counts = outcome.counts[order_by_prevalence(tables, outcome.counts, numbered)]
    fitted = make_fit(tables, tables.estimate(counts), counts, log_likelihood, outcome)
    formed = (_write(part, parameters, tables, outcome.counts, numbered) for part in space.parts if part.is_learned)
    return replace(fitted, network=fitted.network.with_variables(formed))


def _write(
    part: WidePart, parameters: Parameters, tables: ParameterSpace, counts: Floats, numbered: Sequence[str]
) -> Variable:
    """With the states of numbered variables in order of their shares, as `order_by_prevalence` puts those of tables."""
    network, variable = tables.network, part.variable
    terms = part.form.to_terms(parameters[part.parameters])

    def find_order(name: str) -> Ints:
        shares = tables.rows.split(counts)[network.index[name]].sum(axis=0)
        return np.argsort(-shares if name in numbered else 0 * shares, kind="stable")

    orders = [find_order(name) for name in variable.parents]
    firsts = np.cumsum([1, *map(len, orders)])
    terms = terms[np.concatenate([[0], *(first + order for first, order in zip(firsts, orders, strict=False))])]
    terms = terms[:, find_order(variable.name)]
    return variable.with_table(None).with_terms(part.form.to_terms(part.form.from_terms(terms)))


def _measure_error(
    data: TrainingData, space: WideSpace, step: WideStep, parameters: Parameters, scored: Expectation
) -> SamplingRecord:
    """From how far a step with many more, fresh draws would go elsewhere. That shows bias as well as noise."""
    fresh = step.completer._replace(draws=_DRAWS_OF_THE_CHECK, seed=step.completer.seed + 1)
    ((checked, _),) = _expect(data, space, replace(step, completer=fresh), parameters[None], "Checking the draws")
    moves = space.m_step(checked.statistics, parameters) - space.m_step(scored.statistics, parameters)
    moves = np.abs(moves) * space.weigh_changes(scored.statistics, parameters)
    noise = float(np.sqrt(np.mean(moves**2)))
    return {"sweeps": _DRAWS, "noise": noise, "error": float(_ERRORS_IN_A_CHECK * moves.max())}
