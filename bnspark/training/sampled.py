"""The E-step of fragments that are too dense for exact inference, by Gibbs sampling."""

import math
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats, Ints
from bnspark.errors import RunError
from bnspark.inference.gibbs import Chains, NoPossibleStateError, Sampler
from bnspark.inference.lanes import LANES
from bnspark.inference.layout import Layout
from bnspark.inference.records import Records, key_of_record
from bnspark.inference.run import Runner
from bnspark.learning.monte_carlo import IS_HASTY
from bnspark.learning.steps import Pass

_MOST_CHAINS = 1 << 14  # Of one fragment under one set of tables.
_STATES_AT_ONCE = 1 << 19  # Variables x chains.


class Sampling(NamedTuple):
    sweeps: int  # that are counted, after as many that are not
    seed: int
    cases_a_weight: float  # how many cases a weight of 1 stands for
    iteration: int = 0  # Each has its own random numbers, or EM would fit its tables to them.
    is_trial: bool = False

    def for_pass(self, request: Pass | None) -> "Sampling":
        if request is None:
            return self
        return self._replace(sweeps=request.sweeps or self.sweeps, iteration=request.number, is_trial=request.is_trial)


class SampledCounter:
    """Adds sampled counts to a runner's, and measures how much the chains remember of their starts.

    A chain that has forgotten its start agrees with it no more often than with another chain's start. `memory` is, for
    each variable, the weight of the cases in which it does agree more; `variance` bounds what chance adds to that.
    """

    def __init__(self, layout: Layout, tables: Floats, runner: Runner, sampling: Sampling) -> None:
        self._sampler = Sampler(layout, tables.mean(axis=0))  # So no start favours one set.
        self._runner = runner
        self._sampling = sampling
        self._sets = len(tables)
        self.has_failed = False  # whether a trial has found no possible state for some case
        self.memory = np.zeros(len(layout.states))
        self.variance = np.zeros(len(layout.states))

    def count(self, record: Records) -> None:
        """Each case that the fragment stands for gets a chain under each set of tables, as if it had not merged."""
        sampling, weight = self._sampling, record.weights[0]
        variables, cells = key_of_record(record, 0)
        random = np.random.default_rng([sampling.seed, sampling.iteration, *record.units[1:].tolist()])
        fewest = math.ceil(LANES / self._sets)
        wanted = int(np.clip(round(weight * sampling.cases_a_weight), fewest, _MOST_CHAINS))
        groups = math.ceil(wanted * self._sets * len(self.memory) / _STATES_AT_ONCE)
        chains = math.ceil(wanted / groups)
        for _ in range(groups):
            self._run_chains(variables, cells, chains, weight / groups, random)

    def _run_chains(self, variables: Ints, cells: Ints, count: int, weight: float, random: np.random.Generator) -> None:
        """`count` chains under each set of tables share the weight."""
        sweeps, total = self._sampling.sweeps, count * self._sets
        is_hasty = np.resize(IS_HASTY, total)
        try:
            chains = Chains(self._sampler, variables, cells, is_hasty, random)
        except NoPossibleStateError:
            if self._sampling.is_trial:
                self.has_failed = True
                return
            raise RunError(
                "the sampler found no possible state for a case: either the zeros of the tables rule it out, or they "
                "tie too many variables together. Check the data, or learn those tables with --learn."
            ) from None
        own_start = chains.states[variables]
        other_start = own_start[:, (np.arange(total) ^ 1) % total]  # A chain that started in the same way.
        for number in range(sweeps):
            if number == sweeps // 2:
                chains.states[variables] = np.where(is_hasty, own_start, chains.states[variables])
            chains.sweep(self._runner)
        excess = np.zeros(len(variables))
        for _ in range(sweeps):
            chains.sweep(self._runner, weight / (count * sweeps))
            states = chains.states[variables]
            excess += (states == own_start).sum(axis=1) - (states == other_start).sum(axis=1)
        self.memory[variables] += weight * excess / (total * sweeps)
        self.variance[variables] += weight**2 / total
