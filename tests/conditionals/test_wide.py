"""Variables with too many parents for a table. Small ones are made wide too, so that enumeration can check them."""

import json
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import bnspark
from tests.conditionals.test_forms import BINARY, FORMS, TRUE, bare, causes
from tests.support.cases import network
from tests.support.oracle import as_table, conditioned, enumerated, random_codes, random_network


@contextmanager
def all_forms_wide():
    with patch("bnspark.network.WIDE_CELLS", 0):
        yield


def reload(model):
    return bnspark.load(json.loads(bnspark.formats.encode(model, ".json")))


def with_random_forms(seed):
    """Any variable with parents may have one, so wide variables have children and are each other's parents."""
    random = np.random.default_rng(seed)
    networks = (random_network(random, 6, False, (2, 2, 3)) for _ in range(100))
    plain = next(own for own in networks if any(variable.parents for variable in own))
    changed = []
    for number, variable in enumerate(own for own in plain if own.parents):
        if number == 0 or random.random() < 0.5:
            shape = 1 + sum(plain.count_parent_states(variable)), len(variable.states)
            form = FORMS[(seed + number) % 2]
            weights = [5] + [1] * (shape[1] - 1)
            terms = random.normal(size=shape) if form == "logistic" else random.dirichlet(weights, shape[0])
            changed.append(variable.with_table(None).with_form(form).with_terms(terms))
    return bnspark.load(plain.with_variables(changed)), random


@pytest.mark.parametrize("seed", range(12))
def test_answers_equal_enumeration(seed):
    truth, random = with_random_forms(seed)
    codes = random_codes(truth, random, 40, missing=0.4)
    target = truth.names[0]
    with all_forms_wide():
        wide = reload(truth)
        assert wide.wide
        found = bnspark.predict(wide, as_table(truth, codes), target=target, impute=True, log_likelihood=True)
        marginals = wide.query()
        drawn = bnspark.sample(wide, 20_000)
    for case, row in zip(codes.T, found.to_pylist(), strict=True):
        posterior, chance = conditioned(truth, case)
        assert row["log_likelihood"] == pytest.approx(np.log(chance))
        assert posterior[tuple(own.states.index(row[own.name]) for own in truth)] == pytest.approx(posterior.max())
        expected = np.einsum(conditioned(truth, [-1, *case[1:]])[0], range(len(case)), [0])
        assert_allclose([p for _, p in row[f"{target}_probability"]], expected)
    joint = conditioned(truth, [-1] * len(truth))[0]
    for place, variable in enumerate(truth):
        expected = np.einsum(joint, range(len(truth)), [place])
        assert_allclose(list(marginals[variable.name].values()), expected)
        shares = np.bincount(drawn[variable.name].combine_chunks().indices, minlength=len(expected)) / 20_000
        assert_allclose(shares, expected, atol=0.015)


@pytest.mark.parametrize("seed", range(12))
def test_em_reaches_the_likelihood_of_the_same_form_with_a_table(seed, threads):
    threads(1 + seed % 3)
    truth, random = with_random_forms(seed)
    codes = random_codes(truth, random, 2_000, missing=0.25)
    options = {"estimate": "ml", "tol": 1e-6, "restarts": 1}
    narrow = bnspark.fit(bare(truth), as_table(truth, codes), **options)
    with all_forms_wide():
        wide = bnspark.fit(reload(bare(truth)), as_table(truth, codes), **options)
        document = json.loads(bnspark.formats.encode(wide.model, ".json"))
    assert wide.converged
    assert (np.diff(wide.trace) > -1e-8).all()
    assert all("counts" not in entry and "table" not in entry for entry in document["variables"] if "form" in entry)
    exact = enumerated(bnspark.load(document), *np.unique(codes, axis=1, return_counts=True))[1]
    assert wide.log_likelihood == pytest.approx(exact, abs=1e-7)
    assert wide.log_likelihood == pytest.approx(narrow.log_likelihood, abs=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_intervals_allow_for_missing_values_as_those_of_a_narrow_form_do(form):
    truth = causes(form, TRUE)
    cases = bnspark.sample(truth, 5_000, missing_rate=0.3)
    narrow = bnspark.fit(bare(truth), cases, estimate="ml", intervals=True).model["Y"]
    with all_forms_wide():
        result = bnspark.fit(reload(bare(truth)), cases, estimate="ml", intervals=True)
        assert "interval" in bnspark.query(result, "B")
        assert "interval" not in bnspark.query(result, "Y")
    wide = result.model["Y"]
    assert_allclose(wide.terms_upper - wide.terms_lower, narrow.terms_upper - narrow.terms_lower, rtol=0.03, atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_the_error_of_drawn_completions_is_within_what_is_stated(form, monkeypatch):
    truth = causes(form, TRUE)
    cases = bnspark.sample(truth, 2_000, missing_rate=0.4)
    with all_forms_wide():
        graph = reload(bare(truth))
        exact = bnspark.fit(graph, cases).model
        monkeypatch.setattr("bnspark.training.wide_fitting._CELLS_A_COMPLETION", 10**7)
        for seed in range(3):
            result = bnspark.fit(graph, cases, seed=seed)
            assert (result.converged, result.log_likelihood, result.run["sampled_share"] > 0.1) == (True, None, True)
            errors = (
                reload(result.model).without_form(own).table - exact.without_form(exact[own.name]).table
                for own in result.model
            )
            assert max(np.abs(own).max() for own in errors) < result.run["sampling"]["error"] < 0.03


def make_many_parents(form, count=60):
    random = np.random.default_rng(0)
    parents = [{"name": f"P{number}", "table": [0.9, 0.1], **BINARY} for number in range(count)]
    if form == "logistic":
        values = random.normal(0, 1, count)
        terms = {"intercept": [0, -1], "coefficients": [[0, own] for value in values for own in (0, value)]}
    else:
        values = random.uniform(0, 0.3, count)
        terms = {"leak": [0.95, 0.05], "effects": [[1 - own, own] for value in values for own in (0, value)]}
    child = {"name": "Y", "parents": [own["name"] for own in parents], "form": form, **terms, **BINARY}
    return bnspark.load(network(*parents, child)), values


def name_graph(model):
    return "".join(f"[{name}]" for name in model["Y"].parents) + f"[Y|{':'.join(model['Y'].parents)}]"


def test_sixty_parents_get_the_coefficients_of_a_plain_regression():
    truth, _ = make_many_parents("logistic")
    cases = bnspark.sample(truth, 3_000)
    *parents, child = (np.array(column.to_pylist()) == "yes" for column in cases.columns)
    design = np.column_stack([np.ones(3_000), *parents])

    def loss(numbers):
        odds = design @ numbers
        return np.logaddexp(0, odds).sum() - odds[child].sum(), design.T @ (expit(odds) - child)

    expected = minimize(loss, np.zeros(61), jac=True, tol=1e-6).x
    fitted = bnspark.fit(name_graph(truth), cases, form="Y=logistic", estimate="ml").model["Y"]
    assert_allclose(fitted.terms[::2, 1], expected, atol=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_sixty_parents_with_gaps_through_every_command(form, tmp_path):
    truth, values = make_many_parents(form)
    cases = bnspark.sample(truth, 4_000, missing_rate=0.02)
    result = bnspark.fit(name_graph(truth), cases, form={"Y": form}, intervals=True, out=tmp_path)
    assert result.converged
    fitted = bnspark.load(tmp_path)["Y"]
    assert ((fitted.terms_lower[2::2, 1] <= values) & (values <= fitted.terms_upper[2::2, 1])).mean() > 0.85
    assert (tmp_path / "model.json").stat().st_size < 300_000
    assert "P59=yes" in bnspark.show(tmp_path, "Y")
    assert "P59=yes" in (tmp_path / bnspark.report(tmp_path)).read_text()
    fresh = bnspark.sample(truth, 2_000, seed=1)
    ours, best = (own["log_loss"] for own in bnspark.evaluate([tmp_path, truth], fresh, target="Y")["models"])
    assert ours < 1.03 * best
    with pytest.raises(bnspark.InputError, match="Fit again on all the cases"):
        bnspark.update(tmp_path, fresh, batch_id=1)
    with pytest.raises(bnspark.InputError, match="too many parents for a table"):
        bnspark.convert(tmp_path, tmp_path / "model.bif")


def test_a_question_that_leaves_many_parents_open_is_sampled_to_its_stated_error():
    truth, effects = make_many_parents("noisy-max")
    answer = bnspark.query(truth, "Y", given={"P0": "yes"})
    error = answer["standard_error"]["Y"]["no"]
    assert 0 < error < 0.003
    assert answer["posterior"]["Y"]["no"] == pytest.approx(
        0.95 * (1 - effects[0]) * (1 - 0.1 * effects[1:]).prod(), abs=3 * error
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_hidden_parent_that_is_only_numbered(form):
    items = [{"name": name, "parents": ["A"], "table": [[0.9, 0.1], [0.15, 0.85]], **BINARY} for name in "PQR"]
    truth = bnspark.load(network(*json.loads(bnspark.formats.encode(causes(form, TRUE), ".json"))["variables"], *items))
    cases = pa.table(bnspark.sample(truth, 3_000).drop(["A"]))
    graph, options = "[A][B|A][C][Y|A:B:C][P|A][Q|A][R|A]", {"hidden": "A=2", "form": {"Y": form}, "estimate": "ml"}
    narrow = bnspark.fit(graph, cases, restarts=2, **options).model
    with all_forms_wide():
        wide = bnspark.fit(graph, cases, restarts=2, **options).model
    assert_allclose(wide["Y"].terms, narrow["Y"].terms, atol=2e-3)
    assert_allclose(wide.table("A"), narrow.table("A"), atol=1e-3)


def test_intervals_under_sampling_weights_are_those_of_the_sandwich():
    truth, _ = make_many_parents("logistic", 20)
    cases = bnspark.sample(truth, 4_000)
    *parents, child = (np.array(column.to_pylist()) == "yes" for column in cases.columns)
    weights = np.where(parents[0], 1.0, 10.0)
    options = {"form": "Y=logistic", "estimate": "ml", "sampling_weight": "w", "intervals": True}
    fitted = bnspark.fit(name_graph(truth), cases.append_column("w", pa.array(weights)), **options).model["Y"]
    design = np.column_stack([np.ones(4_000), *parents])
    shares = expit(design @ fitted.terms[::2, 1])
    bread = np.linalg.inv((design.T * weights * shares * (1 - shares)) @ design)
    filling = (design.T * (weights * (child - shares)) ** 2) @ design
    errors = (fitted.terms_upper - fitted.terms_lower)[::2, 1] / 3.92
    assert_allclose(errors, np.sqrt(np.diag(bread @ filling @ bread)), rtol=0.15)


def test_what_cannot_be_checked_or_kept_is_said(caplog):
    truth, _ = make_many_parents("noisy-max", 30)
    cases = bnspark.sample(truth, 200)
    with pytest.raises(bnspark.InputError, match="cannot be checked whether"):
        bnspark.fit(truth, cases, informative_missing="P0")
    assert 'The zeros of "Y" cannot be kept' in caplog.text
