"""The sampled fit is within its stated error of the exact fit.

Moves are made small, and conditioning is turned off. Otherwise these fragments would all be exact.
"""

import numpy as np
import pytest

import bnspark
from tests.support.cases import assert_same_tables
from tests.support.dense import CHAIN, DIAMOND, LONG_CHAIN, TWO_CLASSES, at_random, block_missing, built, nearly_a_sum
from tests.support.oracle import grid
from tests.support.public import public


def blocked(graph, states, table, rows, names, rate):
    truth = built(graph, states, table)
    return truth, block_missing(truth, rows, names, rate)


def scattered(truth, rows, rate):
    return truth, bnspark.sample(truth, rows, missing_rate=rate)


def weighted(truth, cases):
    return truth, cases.append_column("w", [np.random.default_rng(0).uniform(1_000, 3_000, len(cases))])


def with_zeros():
    truth = built(DIAMOND, 3, at_random)
    truth = truth.with_variables([truth["D"].with_table(nearly_a_sum(0)(None, 3, 2))])
    return truth, block_missing(truth, 1_000, "ABCD", 0.5)


# The problem, the options of both fits, and the most cells of an exact elimination and of a move's clique.
PROBLEMS = {
    "merged, 30 states": (lambda: blocked(CHAIN, 30, nearly_a_sum(0.3), 5_000, "AB", 0.7), {}, 100, 1),
    "merged, 8 states": (lambda: blocked(CHAIN, 8, nearly_a_sum(0.3), 5_000, "AB", 0.7), {}, 10, 1),
    "survey weights": (
        lambda: weighted(*blocked(CHAIN, 4, nearly_a_sum(0.3), 2_000, "AB", 0.5)),
        {"sampling_weight": "w"},
        3,
        1,
    ),
    "block missing": (lambda: blocked(DIAMOND, 3, at_random, 2_000, "ABCD", 0.8), {}, 3, 1),
    "copies with 10% noise": (lambda: blocked(LONG_CHAIN, 2, nearly_a_sum(0.1), 1_000, "ABCD", 0.6), {}, 3, 1),
    "copies with 2% noise": (lambda: blocked(LONG_CHAIN, 2, nearly_a_sum(0.02), 1_000, "ABCD", 0.6), {}, 3, 1),
    "a logical table": (with_zeros, {}, 3, 1),
    "hidden": (lambda: blocked(TWO_CLASSES, 2, nearly_a_sum(0.3), 2_000, "", 0), {"hidden": ["H", "G"]}, 3, 1),
    "ml": (lambda: blocked(CHAIN, 3, nearly_a_sum(0.4), 1_000, "AB", 0.5), {"estimate": "ml"}, 3, 1),
    "grid": (lambda: scattered(grid(5), 150, 0.6), {"sweeps": 4}, 200, 9),
    "asia": (lambda: scattered(bnspark.load(public("networks/asia.bif")), 1_000, 0.5), {"sweeps": 8}, 12, 4),
    "alarm": (lambda: scattered(bnspark.load(public("networks/alarm.bif")), 300, 0.5), {"sweeps": 4}, 220, 81),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_sampled_fit_is_within_its_stated_error(name, monkeypatch):
    problem, options, max_cells, widest = PROBLEMS[name]
    monkeypatch.setattr("bnspark.inference.gibbs.WIDEST", widest)
    monkeypatch.setattr("bnspark.training.blocks._MOST_CONDITIONED_CELLS", 0)
    truth, cases = problem()
    exact = bnspark.fit(truth, cases, restarts=1, tol=1e-6, **options)
    sampled = bnspark.fit(truth, cases, max_cells=max_cells, **options)
    assert (sampled.converged, exact.run["sampled_share"]) == (True, 0)
    assert sampled.run["sampled_share"] > 0.05
    assert sampled.run["sampling"]["error"] < 0.25
    assert_same_tables(sampled.model, exact.model, sampled.run["sampling"]["error"])
