"""Known right answers, with their literal figures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import PREGNANCY, PREGNANCY_CASES, network, table
from tests.support.public import public


def latent_classes(name, classes, items=None, **options):
    cases = pd.read_csv(public(f"cases/{name}.csv")).iloc[:, :items].dropna()
    graph = "[class]" + "".join(f"[{item}|class]" for item in cases)
    return bnspark.fit(graph, cases, hidden={"class": classes}, **options)


def test_thumbtack():
    result = bnspark.fit("[T]", table("T", (80, "up"), (20, "down")), estimate="ml")
    assert result.model.probability("T", "up") == pytest.approx(0.8)
    assert result.log_likelihood == pytest.approx(80 * np.log(0.8) + 20 * np.log(0.2))
    assert (result.status, result.iterations, result.run["fragments"]) == ("converged", 1, 0)


def test_letter_pairs():
    cases = table("T1 T2", (32, "a a"), (20, "a b"), (17, "b a"), (31, "b b"))
    for options in ({"textbook": True}, {"virtual_count": 1}, {"ess": 4}):
        model = bnspark.fit("[T1][T2|T1]", cases, **options).model
        assert_allclose(model.table("T2"), [[33 / 54, 21 / 54], [18 / 50, 32 / 50]])
    assert_allclose(model["T1"].prior, [[2, 2]])


@pytest.mark.parametrize(("estimate", "expected"), [("smoothed", 0.3), ("mode", 0.25), ("ml", 0.4)])
def test_beta_prior(estimate, expected):
    coin = network({"name": "X", "states": ["true", "false"], "prior": [[1, 4]]})
    variable = bnspark.fit(coin, table("X", (2, "true"), (3, "false")), estimate=estimate).model["X"]
    assert variable.table[0, 0] == pytest.approx(expected)
    assert_allclose(variable.counts + variable.prior, [[2, 3]] if estimate == "ml" else [[3, 7]])


def test_beta_prior_on_one_row():
    graph = network(
        {"name": "A", "states": ["a", "b"]},
        {"name": "X", "states": ["true", "false"], "parents": ["A"], "prior": [[2, 3], [1, 1]]},
    )
    variable = bnspark.fit(graph, table("A X", "a true", "a false", "b true")).model["X"]
    assert_allclose((variable.counts + variable.prior)[0], [3, 4])


def test_pregnancy_tests():
    result = bnspark.fit(PREGNANCY, PREGNANCY_CASES, textbook=True, estimate="ml", init="uniform", max_iter=1)
    model = result.model
    assert (model["Pr"].counts[0, 0], model.table("Pr")[0, 0]) == pytest.approx((4, 0.8))
    assert (model["Ut"].counts[0, 0], model.table("Ut")[0, 0]) == pytest.approx((2.25, 0.5625))
    assert (result.status, result.iterations) == ("max_iterations", 1)


def test_dropping_incomplete_cases_would_be_biased():
    cases = table("A B", (10, "a1 b1"), (5, "a2 b1"), (5, "a2 ?"))
    assert bnspark.fit("[A][B|A]", cases, estimate="ml").model.probability("A", "a1") == pytest.approx(0.5)
    assert bnspark.fit("[A][B|A]", cases.drop_null(), estimate="ml").model.table("A")[0, 0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("textbook", [False, True])
@pytest.mark.parametrize("start", [{}, {"init": "uniform"}, *({"init": "random", "seed": seed} for seed in range(3))])
def test_no_early_stop(start, textbook):
    cases = table("A B", (2, "a x"), (2, "a y"), "b x", "b y", (6, "b ?"))
    model = bnspark.fit("[A][B|A]", cases, estimate="ml", textbook=textbook, **start).model
    assert model.probability("A", "a") == pytest.approx(1 / 3)
    assert model.probability("B", "x", {"A": "b"}) == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "items", "classes", "published"),
    [  # poLCA 1.6, by Linzer and Lewis.
        ("carcinoma", None, 2, "-317.2568"),
        ("carcinoma", None, 3, "-293.705"),
        ("carcinoma", None, 4, "-289.2858"),
        ("values", None, 1, "-543.6498"),
        ("values", None, 2, "-504.4677"),
        ("values", None, 3, "-503.3011"),
        ("election", 12, 1, "-18647.31"),
        ("election", 12, 2, "-17344.92"),
        ("election", 12, 3, "-16714.66"),
    ],
)
def test_published_latent_class_optima(name, items, classes, published):
    result = latent_classes(name, classes, items, estimate="ml")
    assert f"{result.log_likelihood:.{len(published.split('.')[1])}f}" == published
    assert result.converged
    assert result.run["starts"]["agreed"] >= 3
    assert (np.diff(result.model.table("class")[0]) <= 0).all()


@pytest.mark.parametrize("seed", range(1, 9))
def test_restarts_go_on_until_the_best_recurs(seed):
    result = latent_classes("carcinoma", 4, estimate="ml", seed=seed)
    assert result.log_likelihood == pytest.approx(-289.2858, abs=1e-4)
    assert 3 <= result.run["starts"]["agreed"] < result.run["starts"]["tried"]


@pytest.mark.parametrize("estimate", ["smoothed", "ml"])
@pytest.mark.parametrize("seed", range(4))
def test_no_false_convergence_on_election(seed, estimate):
    result = latent_classes("election", 3, 12, estimate=estimate, seed=seed, restarts=1)
    cases = pd.read_csv(public("cases/election.csv")).iloc[:, :12].dropna()
    held = replace(result.model, settings=result.model.settings | {"learned_priors": []})
    precise = bnspark.fit(held, cases, textbook=True, init="network", tol=1e-11, max_iter=20_000)
    assert precise.converged
    for variable in result.model:
        assert_allclose(variable.table, precise.model.table(variable.name), atol=1e-3)


def test_sizes_are_compared_at_their_maximum_likelihood():
    def bic(classes, **options):
        return latent_classes("carcinoma", classes, **options).log_likelihood - (8 * classes - 1) / 2 * np.log(118)

    assert max((2, 3, 4), key=lambda classes: bic(classes, estimate="ml")) == 3
    assert max((2, 3, 4), key=lambda classes: bic(classes, virtual_count=1)) == 2


@pytest.mark.parametrize("estimate", ["smoothed", "ml"])
def test_a_prior_does_not_hide_what_the_cases_cannot_tell(estimate):
    assert latent_classes("values", 3, estimate=estimate).run["unidentified"]
    assert latent_classes("values", 2, estimate=estimate).run["unidentified"] == []


@pytest.mark.parametrize("limit", [1, 2, 4])
def test_going_on_after_the_iteration_limit_still_restarts(tmp_path, limit):
    graph = "[class]" + "".join(f"[{item}|class]" for item in "ABCDEFG")
    options = {"hidden": "class=4", "estimate": "ml", "engine": "local", "out": tmp_path}
    assert not bnspark.fit(graph, public("cases/carcinoma.csv"), max_iter=limit, **options).converged
    result = bnspark.fit(graph, public("cases/carcinoma.csv"), **options)
    assert (result.run["resumed"], result.log_likelihood) == (True, pytest.approx(-289.2858, abs=1e-4))
