"""Incremental EM (Neal and Hinton, 1998): old cases stay as the counts that were expected of them.

Only the new cases are inferred, so the objective is their log-likelihood, plus the sum of old count x log(cell).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats
from bnspark.cases.specification import Specification
from bnspark.cases.summary import find_weight_scale
from bnspark.conditionals.geometry import TableRows
from bnspark.conditionals.prior import PriorSpec, make_prior, weighted_log
from bnspark.conditionals.space import ParameterSpace
from bnspark.errors import RefusedError
from bnspark.lowering.lower import lower_tables
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit
from bnspark.wording import listing, quoted

_GUESSED_BELOW = 0.5  # The share of a family's old counts that was observed whole.
_BETTER_SEEN = 2  # How many times that share the new cases must have.
_NOTICEABLE = 0.02  # As a share of the new cases.


class History(NamedTuple):
    """Sums over the cases behind a model."""

    weight: float  # before sampling weights are rescaled
    squared_weight: float
    whole: Mapping[str, float]  # by variable: how much of its counts was observed, and not inferred
    seen: Floats  # [variable]: the cases with a value


def make_update_space(spec: Specification, prior: PriorSpec) -> ParameterSpace:
    """A fitted table has the prior that it was fitted with, and no other. One that was learned is learned again."""
    network, settings = spec.network, spec.settings
    virtual: list[Floats | None] = []
    for variable in network:
        if variable.prior is not None and variable.name not in settings.learned_priors:
            virtual.append(variable.prior)
        else:
            own = prior if variable.counts is None else PriorSpec()
            virtual.append(own.choose_virtual_counts(network, variable, settings))
    return ParameterSpace(network, make_prior(network, virtual, settings))


@dataclass(frozen=True)
class Increment:
    """New cases, on top of the counts of old ones."""

    data: TrainingData  # whose observed counts hold the old counts too
    history: History  # of old and new cases together
    old_counts: Floats  # [cell]
    old_whole: Floats  # [variable]
    new_whole: Floats

    @staticmethod
    def of(new: TrainingData, space: ParameterSpace, old: History, fade: float) -> "Increment":
        """Sampling weights are rescaled for all cases together, so old counts move from their scale to the new one."""
        network, rows = space.network, space.rows
        weight = fade * old.weight + new.summary.raw_weight
        squared_weight = fade * old.squared_weight + new.summary.raw_squared_weight
        scale = find_weight_scale(weight, squared_weight)
        carried = fade * scale * (old.squared_weight / old.weight if old.weight else 1 / scale)
        old_counts = carried * rows.join(variable.counts for variable in network)
        totals = zip(network.names, rows.by_table(old_counts), strict=True)
        old_whole = np.array([carried * old.whole[name] if name in old.whole else total for name, total in totals])
        observed = old_counts + new.observed * (scale / new.summary.scale)
        data = replace(new, observed=observed, summary=replace(new.summary, scale=scale), earlier_seen=fade * old.seen)
        new_whole = rows.by_table(observed - old_counts)
        whole = dict(zip(network.names, (old_whole + new_whole).tolist(), strict=True))
        history = History(weight, squared_weight, whole, fade * old.seen + new.summary.seen_cases)
        return Increment(data, history, old_counts, old_whole, new_whole)

    @property
    def effective_cases(self) -> float:
        return self.history.weight * self.data.summary.scale

    def finish(self, fitted: Fit, space: ParameterSpace) -> Fit:
        """The fit, with the log-likelihood of the new cases alone. It is refused if they contradict old guesses."""
        rows, network = space.rows, fitted.network
        cells = lower_tables(network)
        new_counts = (rows.join(variable.counts for variable in network) - self.old_counts).clip(0)
        contradicted = self._find_contradicted(rows, cells, new_counts)
        learned = [place for place in contradicted if space.prior.is_learned[rows.table_starts[place]]]
        if learned:
            raise RefusedError(
                f"the old counts of {listing(quoted(network.names[place]) for place in learned)} were mostly inferred, "
                "and the new cases contradict them. "
                "An update would keep those guesses, so the earlier model stays. Fit again on all the cases."
            )
        if fitted.log_likelihood is None:
            return fitted
        return replace(fitted, log_likelihood=fitted.log_likelihood - weighted_log(self.old_counts, cells))

    def _find_contradicted(self, rows: TableRows, cells: Floats, new: Floats) -> list[int]:
        """The families whose old counts were mostly guessed, and which the new cases see far better, and otherwise.

        A refit would guess again in their light, and an update cannot. The test is of the deviance G^2 of the new
        counts from the table. By chance it is chi-squared: its mean is its degrees of freedom, its variance twice that.
        """
        old_share = _divide(self.old_whole, rows.by_table(self.old_counts))
        new_share = _divide(self.new_whole, rows.by_table(new))
        was_guessed = (old_share < _GUESSED_BELOW) & (new_share > _BETTER_SEEN * old_share)
        expected = rows.totals(new) * cells
        deviance = 2 * rows.by_table(new * np.log(_divide(new, expected * (new > 0))))
        freedom = rows.by_table((expected > 0) * (1 - rows.uniform))
        is_beyond_chance = deviance > freedom + 4 * np.sqrt(2 * freedom) + 4
        is_noticeable = rows.by_table(np.abs(new - expected)) / 2 > _NOTICEABLE * rows.by_table(new)
        return np.flatnonzero(was_guessed & is_beyond_chance & is_noticeable).tolist()


def _divide(part: Floats, total: Floats) -> Floats:
    """1 where there is no total."""
    return np.divide(part, total, out=np.ones_like(total), where=total > 0)
