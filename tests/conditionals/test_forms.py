"""Logistic and noisy-MAX variables, against closed forms, the enumerated likelihood, and R's glm."""

import json
from dataclasses import replace

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import bnspark
from tests.support.cases import assert_same_tables, network, table
from tests.support.oracle import as_table, enumerated, random_codes
from tests.support.public import public

BINARY = {"states": ["no", "yes"]}
FORMS = ["logistic", "noisy-max"]
GLM = (
    [-1.548072, 0.295176, -0.685948, 0.191681, 0.136111, 0.666726],
    [0.164238, 0.139384, 0.131179, 0.181636, 0.188373, 0.185271],
)  # The estimates, and their standard errors.


def causes(form, numbers):
    """A -> B, and Y of A, B and C. `numbers` are those of A, B and C, and then Y's four."""
    a, b0, b1, c = expit(numbers[:4])
    if form == "logistic":
        terms = {"intercept": [0, numbers[4]], "coefficients": [[0, own] for x in numbers[5:] for own in (0, x)]}
    else:
        leak, *effects = expit(numbers[4:])
        terms = {"leak": [1 - leak, leak], "effects": [[1 - own, own] for p in effects for own in (0, p)]}
    return bnspark.load(
        network(
            {"name": "A", "table": [1 - a, a], **BINARY},
            {"name": "B", "parents": ["A"], "table": [[1 - b0, b0], [1 - b1, b1]], **BINARY},
            {"name": "C", "table": [1 - c, c], **BINARY},
            {"name": "Y", "parents": ["A", "B", "C"], "form": form, **terms, **BINARY},
        )
    )


TRUE = np.array([-0.5, -1, 0.5, 0, -1.5, 1.0, 0.5, -0.3])


def bare(model):
    return model.with_variables(variable.with_table(None) for variable in model)


def test_parameters_give_the_textbook_tables():
    assert causes("logistic", TRUE).probability("Y", "yes", {"A": "yes", "B": "no", "C": "yes"}) == pytest.approx(
        expit(-0.8)
    )
    spared = expit(1.5) * expit(-1.0) * expit(0.3)
    assert causes("noisy-max", TRUE).table("Y")[5] == pytest.approx([spared, 1 - spared])


@pytest.mark.parametrize("missing", [0.0, 0.3])
@pytest.mark.parametrize("form", FORMS)
def test_the_fit_and_its_intervals_are_those_of_the_enumerated_likelihood(form, missing):
    truth = causes(form, TRUE)
    codes = random_codes(truth, np.random.default_rng(0), 5_000, missing)
    distinct, weights = np.unique(codes, axis=1, return_counts=True)

    def loss(numbers):
        return -enumerated(causes(form, numbers), distinct, weights)[1]

    best = minimize(loss, TRUE, tol=1e-3).x
    result = bnspark.fit(bare(truth), as_table(truth, codes), estimate="ml", tol=1e-7, intervals=True)
    assert result.converged
    assert (np.diff(result.trace) > -1e-9).all()
    assert_same_tables(result.model, causes(form, best), 1e-4)
    fitted = result.model["Y"]
    assert_allclose(fitted.terms, causes(form, best)["Y"].terms, atol=1e-3)

    steps = 1e-3 * np.eye(len(best))
    singles = np.array([loss(best + step) for step in steps])
    pairs = np.array([[loss(best + one + other) for other in steps] for one in steps])
    errors = np.sqrt(np.linalg.inv((pairs - singles - singles[:, None] + loss(best)) / 1e-6).diagonal())[4:]
    if form == "noisy-max":
        errors *= expit(best[4:]) * expit(-best[4:])
    assert (fitted.terms_upper - fitted.terms_lower)[::2, 1] == pytest.approx(2 * 1.96 * errors, rel=0.03)
    assert fitted.upper[0, 1] - fitted.lower[0, 1] == pytest.approx(
        2 * 1.96 * errors[0] * (fitted.table[0].prod() if form == "logistic" else 1), rel=0.03
    )


def test_coefficients_on_a_real_cohort_are_those_of_glm():
    """R 4: glm(death ~ qsmk + sex + race + factor(exercise), binomial, nhefs)."""
    parents = ["qsmk", "sex", "race", "exercise"]
    graph = network(*({"name": name} for name in parents), {"name": "death", "parents": parents, "form": "logistic"})
    result = bnspark.fit(graph, pandas.read_csv(public("real/nhefs.csv.gz")), estimate="ml", intervals=True)
    death, places = result.model["death"], [0, 2, 4, 6, 8, 9]
    assert_allclose(death.terms[places, 1], GLM[0], atol=1e-5)
    assert_allclose((death.terms_upper - death.terms)[places, 1] / 1.959964, GLM[1], rtol=1e-3)
    assert "qsmk=1" in bnspark.show(result)


@pytest.mark.parametrize("form", FORMS)
def test_a_hidden_parent_is_recovered(form):
    items = [{"name": name, "parents": ["A"], "table": [[0.9, 0.1], [0.15, 0.85]], **BINARY} for name in "PQR"]
    document = json.loads(bnspark.formats.encode(causes(form, TRUE), ".json"))
    truth = bnspark.load(network(*document["variables"], *items))
    cases = bnspark.sample(truth, 30_000, missing_rate=0.1).drop(["A"])
    start = truth.with_variables([truth["Y"].with_table(None)])
    result = bnspark.fit(start, cases, hidden="A", restarts=4)
    assert result.converged
    assert_same_tables(result.model, truth, 0.03)


def test_three_levels_in_either_order_and_a_protective_parent():
    effects = np.array([[0.8, 0.15, 0.05], [0.3, 0.4, 0.3], [1, 0, 0], [1, 0, 0], [0.6, 0.3, 0.1], [0.2, 0.2, 0.6]])
    for states, order in ((["none", "mild", "bad"], [0, 1, 2]), (["bad", "mild", "none"], [2, 1, 0])):
        terms = {"leak": effects[0, order].tolist(), "effects": effects[1:, order].tolist()}
        truth = bnspark.load(
            network(
                {"name": "Vaccine", "table": [0.5, 0.5], **BINARY},
                {"name": "Dose", "states": [0, 1, 2], "table": [0.4, 0.3, 0.3]},
                {"name": "Y", "states": states, "parents": ["Vaccine", "Dose"], "form": "noisy-max", **terms},
            )
        )
        assert truth.probability("Y", "none", {"Vaccine": "no", "Dose": 2}) == pytest.approx(0.8 * 0.3 * 0.2)
        fitted = bnspark.fit(bare(truth), bnspark.sample(truth, 100_000)).model
        assert_allclose(fitted["Y"].terms, effects[:, order], atol=0.015)
        assert bnspark.evaluate(fitted, bnspark.sample(truth, 10))["models"][0]["parameters"] == 1 + 2 + 8


@pytest.mark.parametrize("form", FORMS)
def test_an_update_equals_a_fit_on_all_and_a_file_holds_it_whole(form, tmp_path):
    truth = causes(form, TRUE)
    cases = bnspark.sample(truth, 600)
    bnspark.fit(bare(truth), cases[:100], out=tmp_path, intervals=True)
    stored = json.loads((tmp_path / "model.json").read_text())
    assert (stored["format_version"], stored["variables"][3]["form"]) == (2, form)
    assert "with 95% intervals" in bnspark.show(tmp_path, "Y").splitlines()[0]
    assert "C=yes" in (tmp_path / bnspark.report(tmp_path)).read_text()
    updated = bnspark.update(tmp_path, cases[100:], batch_id=1).model
    assert_allclose(updated["Y"].terms, bnspark.fit(bare(truth), cases).model["Y"].terms, atol=1e-7)
    fixed = bnspark.fit(truth, cases, fixed="Y").model
    assert (fixed["Y"].terms == truth["Y"].terms).all()


@pytest.mark.parametrize("estimate", ["smoothed", "ml"])
@pytest.mark.parametrize("form", FORMS)
def test_separated_cases_and_unseen_states_give_finite_parameters(form, estimate):
    graph = bare(causes(form, TRUE))
    cases = table("A B C Y", (20, "no no no no"), (5, "yes no no yes"), (3, "? no no yes"))
    result = bnspark.fit(graph, cases, estimate=estimate, intervals=True)
    assert result.converged
    least, most = (0.6, 0.99) if estimate == "smoothed" else (0.999, 1.0)
    assert least < result.model.table("Y")[4, 1] <= most


@pytest.mark.parametrize("name", ["kabada_channels_noisymax", "hospitals_noisymax"])
def test_genies_nodes_keep_their_form_and_their_zeros_through_fit_and_convert(name, tmp_path):
    truth = bnspark.load(public(f"formats/{name}.xdsl"))
    noisy = [variable.name for variable in truth if variable.form == "noisy-max"]
    assert len(noisy) == public(f"formats/{name}.xdsl").read_text(errors="replace").count("<noisymax")
    fitted = bnspark.fit(truth, bnspark.sample(truth, 20_000, missing_rate=0.1)).model
    bnspark.convert(fitted, tmp_path / "fitted.xdsl")
    again = bnspark.load(tmp_path / "fitted.xdsl")
    for own in noisy:
        assert (again[own].form, again[own].absent) == ("noisy-max", truth[own].absent)
        assert_allclose(again[own].terms, fitted[own].terms, atol=1e-15)
        assert (again.table(own)[truth.table(own) == 0] < 1e-15).all()
        often = fitted[own].counts.sum(axis=1) > 500
        assert_allclose(again.table(own)[often], truth.table(own)[often], atol=0.06)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"form": None}, 'The form "logistic" takes'),
        ({"coefficients": np.zeros((5, 2))}, "must be 6 x 2"),
        ({"table": np.full((8, 2), 0.5)}, "is not the one that its intercept, coefficients give"),
        ({"absent": ("no",)}, "must name a state of each parent"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(change, message):
    model = causes("logistic", TRUE)
    with pytest.raises(bnspark.InputError, match=message):
        model.with_variables([replace(model["Y"], **change)])


@pytest.mark.parametrize("form", ["table", "noisy-max"])
def test_a_model_with_intervals_takes_another_form(form):
    truth = causes("logistic", TRUE)
    cases = bnspark.sample(truth, 500)
    changed = bnspark.fit(bnspark.fit(bare(truth), cases, intervals=True), cases, form={"Y": form}).model
    assert_same_tables(changed, bnspark.fit(bare(truth), cases, form={"Y": form}).model, 1e-6)


@pytest.mark.parametrize("words", [["none", "mild", "severe"], ["low", "medium", "high"]])
def test_the_alphabet_is_no_order_for_a_noisy_max(words):
    cases = pandas.DataFrame({"X": [0, 1] * 30, "Y": words * 20})
    with pytest.raises(bnspark.InputError, match="from the absent one upwards"):
        bnspark.fit("[X][Y|X]", cases, form="Y=noisy-max")
    declared = cases.assign(Y=pandas.Categorical(cases["Y"], words, ordered=True))
    assert bnspark.fit("[X][Y|X]", declared, form="Y=noisy-max").model["Y"].states == tuple(words)


def test_zeros_that_a_logistic_form_cannot_hold_are_named(caplog):
    graph = network({"name": "X", **BINARY}, {"name": "Y", "parents": ["X"], "table": [[1, 0], [0.5, 0.5]], **BINARY})
    bnspark.fit(graph, pandas.DataFrame({"X": ["no", "yes"], "Y": ["no", "yes"]}), form="Y=logistic")
    assert 'The zeros of "Y" cannot be kept' in caplog.text
