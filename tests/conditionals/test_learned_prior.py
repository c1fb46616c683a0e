"""The default prior: its parts against direct computation, and what it promises of fits, updates and folds."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import bnspark
from bnspark.conditionals import empirical, regression
from bnspark.conditionals.regression import Regression
from tests.support.cases import assert_same_tables, network, table
from tests.support.oracle import as_table, random_codes, random_network
from tests.support.public import ROOT, public

GRASS = bnspark.load(ROOT / "conf" / "wet-grass.toml")
SIZES = (3, 2, 4)
DESIGN = np.hstack(
    [np.eye(size)[codes] for size, codes in zip((1, *SIZES), np.indices((1, *SIZES)).reshape(4, -1), strict=True)]
)


def bare(model):
    return bnspark.Network(tuple(replace(variable, table=None) for variable in model))


def draw_counts(seed, cases):
    random = np.random.default_rng(seed)
    truth = softmax(DESIGN @ random.normal(0, 0.6, (DESIGN.shape[1], 3)), axis=1)
    return random.multinomial(cases, truth.ravel() / len(truth)).reshape(truth.shape).astype(float)


def fit_ridge(counts):
    ridges = np.array([0.05] + [1.5] * sum(SIZES))[:, None]

    def loss(flat):
        coefficients = flat.reshape(-1, 3)
        logs = log_softmax(DESIGN @ coefficients, axis=1)
        gradient = ridges * coefficients - DESIGN.T @ (counts - counts.sum(axis=1, keepdims=True) * np.exp(logs))
        return (ridges * coefficients**2).sum() / 2 - (counts * logs).sum(), gradient.ravel()

    return softmax(DESIGN @ minimize(loss, np.zeros(30), jac=True, tol=1e-9).x.reshape(-1, 3), axis=1)


@pytest.fixture
def _with_usual_ridges(monkeypatch):
    sweep = regression._sweep
    monkeypatch.setattr(regression, "_sweep", lambda design, state, observed, _: sweep(design, state, observed, False))


@pytest.mark.usefixtures("_with_usual_ridges")
@pytest.mark.parametrize("cases", [20, 150, 5_000])
def test_the_regression_is_the_penalised_optimum_and_leaves_cases_out_much_as_a_refit_does(cases):
    counts = draw_counts(cases, cases)
    fitted = Regression(counts, SIZES, counts >= 0)
    assert_allclose(fitted.predict(), fit_ridge(counts), atol=2e-3)
    left_out = np.zeros_like(counts)
    left_out[fitted.rows] = fitted.predict_left_out()
    is_seen = counts > 0
    refits = np.zeros_like(counts)
    for cell in map(tuple, np.argwhere(is_seen)):
        fewer = counts.copy()
        fewer[cell] -= 1
        refits[cell] = fit_ridge(fewer)[cell]
    inside, approximate, exact = (counts[is_seen] @ np.log(p[is_seen]) for p in (fitted.predict(), left_out, refits))
    assert inside - approximate == pytest.approx(inside - exact, rel=0.25)


@pytest.mark.parametrize("counts", [[50, 0], [3, 1, 0, 0, 0, 0], [40, 41, 39, 40], [1e7, 2, 0]])
def test_the_strength_of_a_root_maximises_its_leave_one_out_score(counts):
    counts = np.array(counts, dtype=float)
    states = len(counts)
    usual = np.array([-1, -2.5, 0.15]) + np.log(states / 2) / 2

    def loss(logs):
        strength = np.exp(logs).sum()
        seen = counts[counts > 0]
        score = seen @ np.log((seen - 1 + strength / states) / (counts.sum() - 1 + strength))
        return (((logs - usual) / [2, 2, 0.65]) ** 2).sum() / 2 - score

    best = np.exp(minimize(loss, usual, method="Nelder-Mead", tol=1e-7).x).sum()
    (virtual,) = empirical.learn_virtual_counts(
        [empirical.Family((), counts[None], counts[None], counts[None] >= 0, 1)]
    )
    assert_allclose(virtual, best / states, rtol=2e-3)


def test_many_cases_overrule_the_regression_where_parents_interact():
    cases = table("A B C", (200, "0 0 0"), (200, "0 1 1"), (200, "1 0 1"), (200, "1 1 0"))
    model = bnspark.fit("[A][B][C|A:B]", cases).model
    assert_allclose(model.table("C"), np.eye(2)[[0, 1, 1, 0]], atol=0.01)


@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize("name", ["insurance", "hepar2"])
def test_it_is_nearer_to_the_truth_than_adding_one(name, missing):
    truth = bnspark.load(public(f"networks/{name}.bif"))
    cases, fresh = bnspark.sample(truth, 300, missing_rate=missing), bnspark.sample(truth, 5_000, seed=1)
    models = [truth, bnspark.fit(bare(truth), cases), bnspark.fit(bare(truth), cases, virtual_count=1)]
    best, learned, added = (scores["log_likelihood"] for scores in bnspark.evaluate(models, fresh)["models"])
    assert best - learned < 0.8 * (best - added)


@pytest.mark.parametrize("seed", range(8))
def test_it_depends_on_neither_the_start_nor_the_order_of_the_rows(seed):
    random = np.random.default_rng(seed)
    truth = random_network(random, zeros=False, sizes=(2, 3, 4))
    cases = as_table(truth, random_codes(truth, random, 200))
    first = bnspark.fit(bare(truth), cases, restarts=1)
    shuffled = cases.take(random.permutation(200))
    for other in (bnspark.fit(truth, shuffled, init="random", seed=3, restarts=2), bnspark.fit(first, cases)):
        for variable in first.model:
            assert_allclose(other.model[variable.name].prior, variable.prior, rtol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_on_complete_cases_an_update_equals_a_fit_on_all(seed, tmp_path):
    random = np.random.default_rng(seed)
    truth = random_network(random)
    cases = as_table(truth, random_codes(truth, random, 300, missing=0))
    bnspark.fit(truth, cases[:10], out=tmp_path)
    updated = bnspark.update(tmp_path, cases[10:], batch_id="more").model
    whole = bnspark.fit(truth, cases).model
    for variable in whole:
        assert_allclose(updated[variable.name].prior, variable.prior, rtol=1e-7)
        has_cases = variable.counts.any(axis=1)
        assert_allclose(updated.table(variable.name)[has_cases], variable.table[has_cases], atol=1e-9)


def test_no_fold_sees_its_own_cases():
    """The variables are independent, so a prior that knew the cases would make the model look better than it is."""
    cases = pa.table(dict(zip("ABCDEY", np.random.default_rng(0).integers(0, 3, (6, 60)), strict=True)))
    fitted = bnspark.fit("[A][B][C][D][E][Y|A:B:C:D:E]", cases).model
    graph = bnspark.Network(tuple(bnspark.Variable(own.name, own.states, own.parents) for own in fitted))
    of_model, of_graph = (bnspark.evaluate(model, cases, folds=5)["models"][0] for model in (fitted, graph))
    assert of_model["log_likelihood"] == pytest.approx(of_graph["log_likelihood"], rel=1e-12)


def test_a_prior_that_was_given_is_kept_and_only_a_learned_one_is_marked():
    graph = network({"name": "A", "states": ["a", "b"], "prior": [3, 1]}, {"name": "B", "parents": ["A"]})
    cases = table("A B", (5, "a x"), (2, "b y"))
    first = bnspark.fit(graph, cases)
    for result in (first, bnspark.fit(first, cases), bnspark.update(first, cases, batch_id=1)):
        assert result.model.settings["learned_priors"] == ["B"]
        assert result.model["A"].prior.tolist() == [[3, 1]]
    counted = bnspark.fit(first, cases, virtual_count=2)
    assert counted.model.settings["learned_priors"] == []
    assert (bnspark.update(counted, cases, batch_id=1).model["B"].prior == 2).all()


def test_the_mode_alone_keeps_a_virtual_count_of_one():
    cases = bnspark.sample(GRASS, 100, missing_rate=0.1)
    mode = bnspark.fit(bnspark.fit(bare(GRASS), cases), cases, estimate="mode", tol=1e-9).model
    assert all((variable.prior == 1).all() for variable in mode)
    assert_same_tables(mode, bnspark.fit(bare(GRASS), cases, estimate="ml", tol=1e-9).model, 1e-6)
