"""The optimiser alone, on E-steps that have nothing to do with networks."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bnspark.conditionals.base import Space
from bnspark.learning.em import EmRun, iterate
from bnspark.learning.restarts import MultiStart
from bnspark.learning.steps import Expectation, ImpossibleStartError


class Ratio(Space):
    """One parameter, which is the ratio of two statistics."""

    def __init__(self, least=-np.inf, most=np.inf):
        self.bounds = least, most

    def m_step(self, statistics, current):
        return statistics[:1] / statistics[1]

    def log_prior(self, parameters):
        return 0.0

    def move_to(self, position, slope, update):
        return position.clip(*self.bounds)


def linkage(sets, request):
    """Dempster, Laird and Rubin's example: 125, 18, 20 and 34 animals, with chances of 2 + t, 1 - t, 1 - t and t."""
    expectations = []
    for (t,) in sets:
        recombined = 125 * t / (2 + t) + 34
        with np.errstate(divide="ignore"):
            log_likelihood = 125 * np.log(2 + t) + 38 * np.log(1 - t) + 34 * np.log(t)
        expectations.append(Expectation(np.array([t]), np.array([recombined, recombined + 38]), log_likelihood))
    return expectations


def censored(share):
    """Exponential lives with a mean of 1 / (1 - share), of which so great a share is only known to pass 1."""

    def e_step(sets, request):
        return [
            Expectation(mean, np.array([1 + share * mean[0], 1]), -(1 - share) * np.log(mean[0]) - 1 / mean[0])
            for mean in sets
        ]

    return e_step


POINTS = np.array([-20.0, 1, 2, 3])


def heavy_tailed(centre):
    """Of a t distribution with 0.05 degrees of freedom. It has a peak at each point."""
    return -0.525 * np.log(0.05 + (POINTS - centre) ** 2).sum(axis=-1)


def location(sets, request):
    weights = 1.05 / (0.05 + (POINTS - sets) ** 2)
    return [
        Expectation(centre, np.array([own @ POINTS, own.sum()]), heavy_tailed(centre))
        for centre, own in zip(sets, weights, strict=True)
    ]


def test_plain_steps_are_the_published_ones():
    space = Ratio(1e-9, 1 - 1e-9)
    run = EmRun(np.array([0.5]), space, tolerance=1e-9, accelerates=False)
    steps = [run.best.update[0] for _ in islice(iterate([run], linkage, space), 4)]
    assert_allclose(steps, [0.608247423, 0.624321051, 0.626488879, 0.626777323], atol=1e-9)


@pytest.mark.parametrize("accelerates", [False, True])
def test_starts_share_passes_and_reach_the_root_of_the_score(accelerates):
    em = MultiStart(linkage, Ratio(1e-9, 1 - 1e-9), 1e-8, 100, runs_at_once=3, accelerates=accelerates)
    runs = em.run(np.array([[0.01], [0.5], [0.99]]))
    assert em.passes == max(len(run.trace) for run in runs)
    for run in runs:
        assert run.converged
        assert (np.diff(run.trace) >= -1e-12).all()
        assert run.best.update[0] == pytest.approx((15 + 53809**0.5) / 394, abs=1e-8)


def test_small_steps_are_not_taken_for_convergence_and_acceleration_saves_most_of_them():
    passes = {}
    for accelerates in (False, True):
        em = MultiStart(censored(0.99), Ratio(least=1), 1e-3, 10_000, runs_at_once=1, accelerates=accelerates)
        (run,) = em.run([np.array([50.0])])
        assert run.converged
        assert run.best.update[0] == pytest.approx(100, abs=2e-3)  # A rule on the step alone would stop 0.1 short.
        passes[accelerates] = em.passes
    assert passes[True] < passes[False] / 20


def test_restarts_find_the_highest_of_several_peaks():
    grid = np.linspace(-25, 5, 300_001)
    em = MultiStart(location, Ratio(), 1e-6, 500, runs_at_once=4)
    runs = em.run(POINTS[:, None] + 0.1)
    (best,) = em.find_best(runs)
    assert best.best.update[0] == pytest.approx(grid[heavy_tailed(grid[:, None]).argmax()], abs=1e-4)


def test_the_budget_of_passes_ends_a_run_that_has_not_converged():
    em = MultiStart(censored(0.99), Ratio(least=1), 1e-6, 5, runs_at_once=1, accelerates=False)
    (run,) = em.run([np.array([1.0])])
    assert (em.passes, run.converged) == (5, False)


def test_a_start_that_makes_the_data_impossible_is_named():
    with pytest.raises(ImpossibleStartError) as refusal:
        MultiStart(linkage, Ratio(), 1e-6, 5, runs_at_once=2).run(np.array([[0.5], [0.0]]))
    assert refusal.value.parameters == [0.0]
