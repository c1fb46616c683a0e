"""Learning where some fragments are sampled."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import assert_same_tables, write
from tests.support.dense import CHAIN, block_missing, built, nearly_a_sum
from tests.support.faults import failing_at
from tests.support.oracle import as_table, enumerated, grid, random_codes, random_network

SMALL = grid(7)
SAMPLED = {"max_cells": 1_000, "sweeps": 4}


@pytest.fixture(autouse=True)
def small_moves(monkeypatch):
    """Or one move would free all of these fragments, and be exact."""
    monkeypatch.setattr("bnspark.inference.gibbs.WIDEST", 27)


@pytest.mark.parametrize("seed", range(10))
def test_sampled_counts_approach_enumeration(seed, monkeypatch):
    monkeypatch.setattr("bnspark.inference.gibbs.WIDEST", 1)
    monkeypatch.setattr("bnspark.training.blocks._MOST_CONDITIONED_CELLS", 0)
    random = np.random.default_rng(seed)
    truth = random_network(random, most=8)
    codes = random_codes(truth, random, 12, 0.6)
    options = {"textbook": True, "init": "network", "max_iter": 1, "max_cells": 3, "sweeps": 200}
    model, (expected, _) = bnspark.fit(truth, as_table(truth, codes), **options).model, enumerated(truth, codes)
    for variable in model:
        assert_allclose(variable.counts, expected[variable.name], atol=0.4)
        assert variable.counts.sum() == pytest.approx(12)


@pytest.mark.parametrize("seed", range(20))
def test_counts_by_conditioning_equal_enumeration(seed):
    random = np.random.default_rng(seed)
    truth = random_network(random, most=8)
    codes, weights = random_codes(truth, random, 12, 0.6), np.full(12, 1e6)
    cases = as_table(truth, codes).append_column("n", [weights])
    options = {"textbook": True, "init": "network", "max_iter": 1, "max_cells": 1 + seed, "frequency_weight": "n"}
    result = bnspark.fit(truth, cases, **options)
    for name, expected in enumerated(truth, codes, weights)[0].items():
        assert_allclose(result.model[name].counts, expected, atol=1e-6)
    assert result.log_likelihood == pytest.approx(enumerated(result.model, codes, weights)[1])


def test_few_heavy_fragments_are_exact_in_little_memory():
    truth = built(CHAIN, 30, nearly_a_sum(0.3))
    cases = block_missing(truth, 20_000, "AB", 0.7)
    small, exact = (bnspark.fit(truth, cases, restarts=3, **each) for each in ({"max_cells": 100}, {}))
    assert (small.converged, small.run["sampled_share"]) == (True, 0)
    assert_same_tables(small.model, exact.model, 1e-6)


def test_the_fit_is_within_its_stated_error_and_shows_no_likelihood():
    cases = bnspark.sample(SMALL, 120, missing_rate=0.7)
    exact, sampled = bnspark.fit(SMALL, cases, init="network"), bnspark.fit(SMALL, cases, init="network", **SAMPLED)
    assert (exact.run["sampled_share"], sampled.converged, sampled.log_likelihood) == (0, True, None)
    assert 0.1 < sampled.run["sampled_share"] < 1
    assert set(sampled.trace) == {None}
    assert "Log-likelihood: unknown" in str(sampled)
    assert "from the exact fit's" in str(sampled)
    assert sampled.run["sampling"]["error"] < 0.1
    assert_same_tables(sampled.model, exact.model, sampled.run["sampling"]["error"])


def test_chains_that_remember_their_starts_never_converge(monkeypatch):
    """One variable at a time, a chain can change A and B only by way of a state with a chance of 1e-6."""
    monkeypatch.setattr("bnspark.inference.gibbs.WIDEST", 1)
    monkeypatch.setattr("bnspark.training.blocks._MOST_CONDITIONED_CELLS", 0)
    truth = built(CHAIN, 2, nearly_a_sum(0.3))
    truth = truth.with_variables([truth["B"].with_table(np.array([[1 - 1e-6, 1e-6], [1e-6, 1 - 1e-6]]))])
    result = bnspark.fit(truth, block_missing(truth, 500, "AB", 0.7), max_cells=3, fixed="B")
    assert not result.converged
    assert (result.run["sampling"]["mixed"], result.run["sampling"]["error"]) == (False, None)
    assert "still remember their starts" in str(result)


def test_order_partitions_and_a_resume_change_nothing(tmp_path):
    cases = bnspark.sample(SMALL, 60, missing_rate=0.8)
    for part in range(3):
        write(tmp_path / "cases" / f"{part}.parquet", cases.take(list(range(59 - part, -1, -3))))
    options = {"max_iter": 4, **SAMPLED}
    with failing_at(3), pytest.raises(KeyboardInterrupt):
        bnspark.fit(SMALL, tmp_path / "cases", out=tmp_path / "out", engine="local", **options)
    resumed = bnspark.fit(SMALL, tmp_path / "cases", out=tmp_path / "out", engine="local", **options)
    assert resumed.run["resumed"]
    assert_same_tables(resumed.model, bnspark.fit(SMALL, cases, **options).model)


def test_a_grid_that_is_too_dense_for_exact_inference():
    truth = grid(25)
    cases = bnspark.sample(truth, 6, missing_rate=0.9)
    result = bnspark.fit(truth, cases, max_iter=2, sweeps=2)
    assert result.run["sampled_share"] > 0.5
    assert result.model["0,0"].counts.sum() == pytest.approx(6)
    with pytest.raises(bnspark.InputError, match="exact inference over them"):
        bnspark.predict(truth, cases, log_likelihood=True)
