"""Scores of models, against published figures and counts by hand."""

import numpy as np
import pyarrow as pa
import pytest

import bnspark
from bnspark.cases.folds import Fold
from tests.api.test_predict import COINS, PAIR
from tests.cases.test_public_cases import naive_bayes
from tests.support.cases import network, table, write
from tests.support.oracle import as_table, conditioned, random_codes, random_network
from tests.support.public import public


@pytest.mark.parametrize(
    ("prior", "flips", "posterior", "choices"),
    [
        (None, "H", [0.0667, 0.3333, 0.6], (2, 2)),
        ([0.05, 0.25, 0.7], "H", [0.0066, 0.1645, 0.8289], (2, 2)),
        ("0.05,0.25,0.70", "HT", [0.0346, 0.4808, 0.4846], (1, 2)),
    ],
)
def test_the_three_coins(prior, flips, posterior, choices):
    found = bnspark.evaluate(COINS, table("X", *flips), model_prior=prior)
    assert [each["posterior"] for each in found["models"]] == pytest.approx(posterior, abs=5e-5)
    assert (found["ml"], found["map"]) == choices


def test_criteria_and_an_impossible_case():
    sure = network({"name": "X", "states": ["H", "T"], "table": [[1, 0]]})
    fair, never = bnspark.evaluate([COINS[1], sure], table("X", (6, "H"), (2, "T"), "?"))["models"]
    log_likelihood = 8 * np.log(0.5)
    assert [fair[key] for key in ("log_likelihood", "bic", "aic", "parameters", "posterior")] == pytest.approx(
        [log_likelihood, log_likelihood - np.log(9) / 2, log_likelihood - 1, 1, 1]
    )
    assert (never["log_likelihood"], never["impossible_cases"], never["posterior"]) == (None, 2, 0)


@pytest.mark.parametrize("seed", range(12))
def test_the_scores_of_a_target_equal_those_from_enumeration(seed):
    random = np.random.default_rng(seed)
    model = random_network(random, zeros=False, sizes=[2, 3])
    codes, weights = random_codes(model, random, 120, 0.2), random.integers(1, 4, 120)
    cases = as_table(model, codes).append_column("n", [weights])
    (found,) = bnspark.evaluate(model, cases, target=model.names[0], frequency_weight="n")["models"]
    known = np.repeat(codes, weights * (codes[0] >= 0), axis=1).T
    posteriors = np.array([np.einsum(conditioned(model, [-1, *c[1:]])[0], range(len(model)), [0]) for c in known])
    truth, predicted = known[:, 0], posteriors.argmax(axis=1)
    assert found["accuracy"] == pytest.approx(np.mean(truth == predicted))
    assert found["log_loss"] == pytest.approx(-np.log(posteriors[np.arange(len(truth)), truth]).mean())
    assert found["confusion"]["s0"]["s1"] == np.sum((truth == 0) & (predicted == 1))
    assert sum(each["cases"] * each["confidence"] for each in found["calibration"]) == pytest.approx(
        posteriors.max(1).sum()
    )
    gaps = (np.subtract.outer(posteriors[truth == s, s], posteriors[truth != s, s]).round(12) for s in np.unique(truth))
    assert found["auc"] == pytest.approx(np.mean([np.mean(np.sign(each) + 1) / 2 for each in gaps]), abs=2e-3)


@pytest.mark.parametrize("in_memory", [False, True])
def test_training_cases_give_no_posterior(tmp_path, in_memory):
    cases = bnspark.sample(PAIR, 200, missing_rate=0.1)
    source = cases if in_memory else write(tmp_path / "cases.parquet", cases)
    models = [bnspark.fit(graph, source, engine="local") for graph in ("[A][B][C]", "[A][B|A][C|B]", "[A][B|A][C|A:B]")]
    found = bnspark.evaluate(models, source, engine="local")
    assert ([each["posterior"] for each in found["models"]], found["best_bic"]) == ([None] * 3, 1)
    assert "overfitting" in found["no_posterior"]
    assert bnspark.evaluate(models, bnspark.sample(PAIR, 200, seed=1))["models"][0]["posterior"] < 1e-6


@pytest.mark.parametrize("weights", [np.ones(40), np.arange(40) / 3])
def test_folds_share_out_every_case_once(weights):
    shares = np.array([Fold(number, 4, 7, True).share(0, weights)[0] for number in range(4)])
    np.testing.assert_allclose(shares.sum(axis=0), weights)
    assert ((shares > 0).sum(axis=0) == 1)[weights % 1 > 0].all()
    rest = Fold(1, 4, 7, False)
    later, _ = rest.share(rest.share(0, weights[:13])[1], weights[13:])
    np.testing.assert_allclose(later, (weights - shares[1])[13:], atol=1e-12)


@pytest.mark.parametrize("weight", [1, 1.5])
def test_nothing_that_was_learned_from_noise_reaches_a_fold(tmp_path, weight):
    noise = dict(zip("YABCDEFGHI", np.random.default_rng(0).integers(0, 2, (10, 300)), strict=True))
    cases = pa.table(noise | {"w": [weight] * 300})
    bnspark.fit("[A][B][C][D][E][F][G][H][I][Y|A:B:C:D:E:F:G:H:I]", cases).model.save(tmp_path / "net.bif")
    (found,) = bnspark.evaluate(tmp_path / "net.bif", cases, target="Y", folds=5, frequency_weight="w")["models"]
    assert found["accuracy"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    "other", [{"network": "[X][Y]", "bins": "X=2"}, {"bins": "X=4"}, {"bins": "X=2", "frequency_weight": "Y"}]
)
def test_likelihoods_of_different_things_are_not_compared(other):
    cases = pa.table({"X": range(8), "Y": [1, 2] * 4})
    models = [bnspark.fit(cases=cases, **({"network": "[X]"} | each)) for each in ({"bins": "X=2"}, other)]
    found = bnspark.evaluate(models, cases[1:])
    assert (found["best_bic"], found["map"], "different things" in found["no_posterior"]) == (None, None, True)


def test_a_case_without_a_prediction_counts_as_wrong():
    (found,) = bnspark.evaluate(PAIR, table("A B C", (3, "1 y true"), "1 x false"), target="C")["models"]
    assert found["accuracy"] == 0.25


@pytest.mark.parametrize("cases", [table("X", (7, "H"), (3, "T")), pa.table({"X": ["H", "T"], "n": [7, 3]})])
def test_leaving_one_out_has_a_closed_form(cases):
    options = {"frequency_weight": "n"} if len(cases) == 2 else {}
    fitted = bnspark.fit("[X]", cases, **options)
    (found,) = bnspark.evaluate(fitted, cases, folds=10, virtual_count=1)["models"]
    assert found["log_likelihood"] == pytest.approx(7 * np.log(7 / 11) + 3 * np.log(3 / 11))


def test_cross_validated_naive_bayes_on_the_house_votes():
    path = public("cases/house-votes-84.data")
    graph = naive_bayes(path)
    (found,) = bnspark.evaluate(graph, path, target=graph["variables"][0]["name"], folds=10, engine="local")["models"]
    assert (found["cases"], found["accuracy"]) == (435, pytest.approx(0.90, abs=0.015))


def test_carcinoma_has_three_classes():
    graph, path = "[H]" + "".join(f"[{item}|H]" for item in "ABCDEFG"), public("cases/carcinoma.csv")
    found = bnspark.evaluate(graph, path, hidden="H=2..4", engine="local")
    assert [each["log_likelihood"] for each in found["models"]] == pytest.approx(
        [-317.2568, -293.705, -289.2858], abs=1e-3
    )
    assert found["models"][found["best_bic"]]["states"] == 3
    assert len(bnspark.fit(graph, path, hidden={"H": "2..6"}, engine="local").model["H"].states) == 3
