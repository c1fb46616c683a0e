"""EM's guarantees, and the traps that its defaults avoid."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import bnspark
from bnspark.training.data import TrainingData
from tests.support.cases import assert_same_tables, network, table
from tests.support.oracle import as_table, conditioned, enumerated, random_codes, random_network


def star(prior=(0.6, 0.4), rows=((0.9, 0.1), (0.2, 0.8)), children="ABC"):
    kids = [{"name": name, "states": ["y", "n"], "parents": ["X"], "table": rows} for name in children]
    return bnspark.load(network({"name": "X", "states": ["sick", "well"], "table": [prior]}, *kids))


def without_tables(model):
    return bnspark.Network(tuple(replace(variable, table=None) for variable in model))


def blanked(cases, name, where):
    values = [None if blank else value for value, blank in zip(cases[name].to_pylist(), where, strict=True)]
    return cases.set_column(cases.column_names.index(name), name, pa.array(values, pa.string()))


@pytest.mark.parametrize("seed", range(25))
def test_one_textbook_iteration_equals_enumeration(seed):
    random = np.random.default_rng(seed)
    truth = random_network(random)
    codes = random_codes(truth, random, 30)
    result = bnspark.fit(truth, as_table(truth, codes), textbook=True, init="network", max_iter=1, virtual_count=0.5)
    for name, counts in enumerated(truth, codes)[0].items():
        assert_allclose(result.model[name].counts, counts, atol=1e-10)
        assert_allclose(result.model.table(name), (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True))
    assert result.log_likelihood == pytest.approx(enumerated(result.model, codes)[1], abs=1e-10)


@pytest.mark.parametrize("options", [{}, {"estimate": "ml"}, {"estimate": "mode", "ess": 300}, {"textbook": True}])
@pytest.mark.parametrize("seed", range(15))
def test_the_objective_never_falls_and_the_end_is_a_fixed_point(seed, options):
    random = np.random.default_rng(seed)
    truth = random_network(random, most=5)
    codes = random_codes(truth, random, 60)
    result = bnspark.fit(without_tables(truth), as_table(truth, codes), **options)
    assert result.converged
    assert (np.diff(result.trace) >= -1e-10).all()
    counts, log_likelihood = enumerated(result.model, codes, keep_barren="textbook" in options)
    assert result.log_likelihood == pytest.approx(log_likelihood, abs=1e-9)
    for variable in result.model:
        added = variable.prior - (options.get("estimate") == "mode")
        for own, tolerance in ((variable.counts, 1e-12), (counts[variable.name], 1e-4)):
            totals = (own + added).sum(axis=1, keepdims=True)
            assert_allclose(variable.table * totals, own + added, atol=tolerance * 60)


@pytest.mark.parametrize("options", [{"textbook": True}, {"restarts": 1}, {"restarts": 5, "init": "random"}])
@pytest.mark.parametrize("seed", range(10))
def test_the_raw_steps_never_fall_and_the_model_is_the_best_of_them(seed, options, monkeypatch):
    """Each objective is enumerated from the tables that an E-step was given, whatever the trace says."""
    random = np.random.default_rng(seed)
    truth = random_network(random, most=4, zeros=False, sizes=(2, 3))
    codes, asked, expect = random_codes(truth, random, 12, 0.5), [], TrainingData.expect
    monkeypatch.setattr(
        TrainingData, "expect", lambda self, tables, *more: (asked.extend(tables), expect(self, tables, *more))[1]
    )
    bnspark.fit(without_tables(truth), as_table(truth, codes), virtual_count=0.1, max_iter=40, **options)

    def objective(cells):
        parts = np.split(cells, np.cumsum([each.table.size for each in truth])[:-1])
        model = truth.with_variables(
            v.with_table(part.reshape(v.table.shape)) for v, part in zip(truth, parts, strict=True)
        )
        return sum(np.log(conditioned(model, case)[1]) for case in codes.T) + 0.1 * np.log(cells).sum()

    objectives = np.array([objective(each) for each in asked])
    has_fallen = objectives < np.maximum.accumulate(objectives) - 1e-9
    assert objectives[-1] >= objectives.max() - 2e-4  # The last E-step scores the model.
    if "textbook" in options:
        assert not has_fallen.any()
    elif options["restarts"] == 1:  # A quasi-Newton step may fall, and then a plain one from the best point follows.
        assert not (has_fallen[1:] & has_fallen[:-1]).any()


@pytest.mark.parametrize("seed", range(6))
def test_row_order_does_not_choose_among_tied_restarts(seed):
    cases = bnspark.sample(star(children="ABCD"), 300, seed=seed, missing_rate=0.1).drop(["X"])
    shuffled = cases.take(np.random.default_rng(seed).permutation(300))
    one, other = (
        bnspark.fit("[X][A|X][B|X][C|X][D|X]", each, hidden="X=3", estimate="ml") for each in (cases, shuffled)
    )
    assert_same_tables(one.model, other.model)


def test_a_saddle_without_any_hidden_variable():
    cases, odd = bnspark.sample(star((0.3, 0.7)), 20_000), np.arange(20_000) % 2 == 1
    cases = blanked(cases, "X", odd)
    for name in "ABC":
        cases = blanked(cases, name, ~odd)
    assert_same_tables(bnspark.fit(without_tables(star()), cases).model, star((0.3, 0.7)), 0.03)


@pytest.mark.parametrize("options", [{"estimate": "ml"}, {"prior_strength": 0.01}])
@pytest.mark.parametrize("start", [0, 1e-9, 1e-4])
def test_a_zero_in_the_start_does_not_stick(start, options):
    cases = bnspark.sample(star(), 20_000).drop(["X"])
    given = star(rows=((1 - start, start), (0.2, 0.8)))
    result = bnspark.fit(given, cases, hidden="X", init="network", learn=list("ABC"), **options)
    assert result.converged
    assert_same_tables(result.model, star(), 0.03)


@pytest.mark.parametrize("estimate", ["smoothed", "ml"])
def test_nine_tenths_of_a_column_missing_reaches_the_closed_form(estimate):
    """With X missing and its one child always there, the likelihood factors as P(A) P(X | A)."""
    cases = table("X A", (5e3, "sick y"), (1e3, "sick n"), (1e3, "well y"), (3e3, "well n"), (2e4, "? y"), (7e4, "? n"))
    result = bnspark.fit("[X][A|X]", cases, estimate=estimate)
    sick_and_y, sick_and_n = 0.26 * 5 / 6, 0.74 * 1 / 4
    assert result.model.probability("X", "sick") == pytest.approx(sick_and_y + sick_and_n, abs=1e-3)
    given_sick = result.model.probability("A", "y", {"X": "sick"})
    assert given_sick == pytest.approx(sick_and_y / (sick_and_y + sick_and_n), abs=1e-3)


def test_acceleration_at_least_halves_the_passes():
    cases = bnspark.sample(star(rows=((0.7, 0.3), (0.3, 0.7)), children="ABCDE"), 5_000).drop(["X"])
    options = {"hidden": "X", "init": "random", "restarts": 1, "virtual_count": 1}
    fast, plain = (
        bnspark.fit(without_tables(star(children="ABCDE")), cases, textbook=t, **options) for t in (False, True)
    )
    assert fast.trace[-1] == pytest.approx(plain.trace[-1], abs=1e-3)
    assert 2 * fast.iterations <= plain.iterations


@pytest.mark.parametrize("seed", range(5))
def test_a_hidden_parent_of_three_children_gets_distinct_classes(seed):
    cases = bnspark.sample(star(), 100, seed=seed).drop(["X"])
    rows = bnspark.fit("[X][A|X][B|X][C|X]", cases, hidden="X=2").model.table("A")
    assert abs(rows[0, 0] - rows[1, 0]) > 0.4


@pytest.mark.parametrize("anchor", [{"fixed": "A"}, {"prior_strength": 2}, {}])
@pytest.mark.parametrize("seed", range(4))
def test_hidden_states_stay_attached_to_their_names(seed, anchor):
    truth = star((0.2, 0.8))
    cases = bnspark.sample(truth, 5_000, seed=seed).drop(["X"])
    result = bnspark.fit(truth, cases, hidden="X", init="random", restarts=1, seed=seed, **anchor)
    assert_same_tables(result.model, truth, 0.06)


def test_a_column_of_nulls_is_like_a_hidden_variable_and_said_so():
    cases = bnspark.sample(star(), 500).drop(["X"])
    hidden = bnspark.fit(star(), cases, hidden="X")
    for nulls in (pa.nulls(500), pa.nulls(500, pa.string()), pa.array([float("nan")] * 500)):
        result = bnspark.fit(star(), cases.append_column("X", nulls))
        assert_same_tables(result.model, hidden.model)
        assert "Treated as hidden, since no case has a value: X" in str(result)


def test_a_case_with_a_missing_parent_has_its_childs_marginal():
    model = star(children="A")
    result = bnspark.fit(model, table("X A", "? y"), fixed=["X", "A"])
    assert np.exp(result.log_likelihood) == pytest.approx(0.6 * 0.9 + 0.4 * 0.2)


def test_two_fits_in_one_process_do_not_affect_each_other():
    cases = bnspark.sample(star(), 300, missing_rate=0.4)
    first, second, again = (bnspark.fit(star(), cases, init="random", seed=seed, max_iter=2) for seed in (1, 2, 1))
    assert first.trace == again.trace != second.trace
    assert_same_tables(first.model, again.model, 0)


GATE = network(
    {"name": "A", "states": ["off", "on"], "table": [[0.5, 0.5]]},
    {"name": "B", "states": ["off", "on"], "table": [[0.5, 0.5]]},
    {"name": "Or", "states": ["off", "on"], "parents": ["A", "B"], "table": [[1, 0], [0, 1], [0, 1], [0, 1]]},
    {"name": "Copy", "states": ["off", "on"], "parents": ["A"], "table": [[1, 0], [0, 1]]},
)


def test_a_logical_table_is_fixed_unless_learned():
    cases = table("A B Or Copy", "on off on on", "off ? on ?")
    assert_allclose(bnspark.fit(GATE, cases).model.table("Or"), GATE["variables"][2]["table"])
    assert bnspark.fit(GATE, cases, learn="Or", virtual_count=1).model.table("Or")[2, 1] == pytest.approx(2 / 3)
    assert bnspark.fit(GATE, cases, textbook=True).model.settings["fixed"] == []


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(3, "on off off on")], '3 cases are impossible under the fixed table of "Or" given A, B.*learn="Or"'),
        ([(2, "on ? off on")], '2 cases are impossible under the fixed table of "Or" given A, B\\. '),
        (["on ? off off"], "1 case is impossible"),
        ([(2, "? ? off on"), (5, "off off on off")], "7 cases are impossible"),
    ],
)
def test_impossible_cases_are_counted_and_explained(rows, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.fit(GATE, table("A B Or Copy", (4, "on ? on on"), *rows))


@pytest.mark.parametrize("labelled", [0.04, 0.5, 1.0])
def test_classes_that_are_never_labelled_are_still_told_apart(labelled):
    chances = np.array([[0.9, 0.9, 0.9, 0.1, 0.1, 0.1], [0.1, 0.1, 0.9, 0.9, 0.9, 0.1], [0.1, 0.9, 0.1, 0.1, 0.9, 0.9]])
    items = [
        {"name": f"I{n}", "states": ["y", "n"], "parents": ["H"], "table": [[p, 1 - p] for p in column]}
        for n, column in enumerate(chances.T.tolist())
    ]
    truth = bnspark.load(network({"name": "H", "states": list("abc"), "table": [[0.8, 0.1, 0.1]]}, *items))
    cases = bnspark.sample(truth, 5_000)
    unlabelled = (np.array(cases["H"].to_pylist()) != "a") | (np.arange(5_000) >= 5_000 * labelled)
    rows = bnspark.fit(without_tables(truth), blanked(cases, "H", unlabelled)).model.table("I3")
    assert abs(rows[1, 0] - rows[2, 0]) > 0.6


def test_a_symmetric_network_is_no_trap_as_a_start():
    cases = bnspark.sample(star(), 2_000).drop(["X"])
    rows = bnspark.fit(star((0.5, 0.5), ((0.5, 0.5), (0.5, 0.5))), cases, hidden="X", init="network").model.table("A")
    assert abs(rows[0, 0] - rows[1, 0]) > 0.6
