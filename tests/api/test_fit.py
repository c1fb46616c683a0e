"""Priors, weights, options and stored settings."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import PREGNANCY, PREGNANCY_CASES, assert_same_tables, network, table

ROWS = [[0.1, 0.9], [0.3, 0.7], [0.6, 0.4], [0.8, 0.2]]
EXPERT = network(
    {"name": "Z", "states": ["z1", "z0"], "table": [[0.5, 0.5]]},
    {"name": "A", "states": ["a1", "a0"], "table": [[0.5, 0.5]]},
    {"name": "C", "states": ["y", "n"], "parents": ["Z", "A"], "table": ROWS, "label": "Child", "position": [1, 2]},
)


def test_a_strong_prior_keeps_each_row_with_its_parents():
    variable = bnspark.fit(EXPERT, table("A C Z", "a1 y z0", "a0 n z1"), prior_strength=1e6).model["C"]
    assert_allclose(variable.table, ROWS, atol=1e-5)
    assert_allclose(variable.counts, [[0, 0], [0, 1], [1, 0], [0, 0]])
    assert (variable.label, variable.position) == ("Child", (1, 2))


def test_order_and_prior_stay_with_their_states():
    graph = network({"name": "X", "states": ["High", "Medium", "Low"], "prior": [100, 10, 1]})
    variable = bnspark.fit(graph, table("X", "Low")).model["X"]
    assert variable.states == ("High", "Medium", "Low")
    assert_allclose(variable.table, [[100 / 112, 10 / 112, 2 / 112]])


def test_a_priors_zero_does_not_forbid_a_state():
    graph = network({"name": "X", "states": ["a", "b", "c"], "table": [[0.5, 0.5, 0]]})
    assert_allclose(bnspark.fit(graph, table("X", "c"), prior_strength=4).model.table("X"), [[0.4, 0.4, 0.2]])


@pytest.mark.parametrize("estimate", ["smoothed", "mode", "ml"])
def test_rows_that_no_case_informs_are_kept_or_uniform_and_reported(estimate):
    cases = table("Z A C", "z1 a1 y")
    result = bnspark.fit(EXPERT, cases, estimate=estimate)
    assert_allclose(result.model.table("C")[1:], ROWS[1:])
    assert result.run["uninformed_rows"] == {"C": [1, 2, 3]}
    assert "Rows that no case supports: 3" in str(result)
    assert_allclose(bnspark.fit(EXPERT, cases, estimate=estimate, textbook=True).model.table("C")[1:], 0.5)
    bare = network({"name": "A", "states": list("abc")}, {"name": "B", "states": list("xyz"), "parents": ["A"]})
    assert_allclose(
        bnspark.fit(bare, table("A B", "a x"), estimate=estimate, virtual_count=1).model.table("B")[1:], 1 / 3
    )


def test_a_frequency_weight_is_so_many_copies():
    copies = [3, 1, 0, 2, 5]
    weighted = bnspark.fit(PREGNANCY, PREGNANCY_CASES.append_column("n", pa.array(copies)), frequency_weight="n")
    repeated = bnspark.fit(PREGNANCY, PREGNANCY_CASES.take(np.repeat(range(5), copies)))
    assert_same_tables(weighted.model, repeated.model)
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood)
    assert (weighted.run["cases"], weighted.run["missing"]) == (11, {"Pr": 8, "Bt": 0, "Ut": 5})


@pytest.mark.parametrize("unit", [1e-3, 1, 1e6])
def test_sampling_weights_are_rescaled_to_the_effective_sample_size(unit):
    cases = table("A B", "a x", "b x", "? x").append_column("w", pa.array(unit * np.array([1, 3, 4])))
    result = bnspark.fit("[A][B|A]", cases, sampling_weight="w", estimate="ml")
    assert_allclose(result.model["A"].counts, np.array([[0.25, 0.75]]) * 64 / 26, atol=1e-6)
    assert (result.run["cases"], result.run["effective_cases"]) == (3, pytest.approx(64 / 26))


@pytest.mark.parametrize("option", ["frequency_weight", "sampling_weight"])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2], r"negative \(-2\)"),
        ([1, None], "a null"),
        ([1, np.inf], "infinite"),
        (["1", "x"], "numbers"),
        ([0, 0], "no cases"),
        ([1, 1e200], "not from"),
        (["1", "?"], "a null"),
    ],
)
def test_bad_weights_are_refused(option, weights, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.fit("[X]", pa.table({"X": ["a", "b"], "w": weights}), **{option: "w"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"virtual_cuont": 1}, 'Did you mean "virtual_count"'),
        ({"virtual_count": -1}, "`virtual_count` cannot be -1"),
        ({"virtual_count": float("nan")}, "`virtual_count` cannot be nan"),
        ({"virtual_count": 1, "ess": 1}, "`virtual_count` and `ess`"),
        ({"estimate": "mode", "virtual_count": 0.5}, 'at least 1.*"Pr"'),
        ({"prior_strength": 1}, 'needs a table or a prior for "Pr"'),
        ({"init": "network"}, 'needs a table for "Pr"'),
        ({"fixed": "Bt"}, 'needs a table for "Bt"'),
        ({"fixed": "Bt", "learn": "Bt"}, "both name"),
        ({"hidden": "Prr"}, 'no variable "Prr". Did you mean "Pr"'),
        ({"hidden": "Pr=3"}, "lists 2 states"),
        ({"hidden": "Pr=two"}, "number of states"),
        ({"hidden": ["Pr", "Bt", "Ut"]}, "every variable is hidden"),
        ({"column": "Pr"}, "X=NAME"),
        ({"scan": "spark"}, "needs Spark"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.fit(PREGNANCY, PREGNANCY_CASES, **options)


def test_forty_binary_parents_are_refused_with_the_size():
    parents = [f"P{n}" for n in range(40)]
    graph = "".join(f"[{name}]" for name in parents) + f"[C|{':'.join(parents)}]"
    with pytest.raises(bnspark.InputError, match='"C" would have 2,199,023,255,552 cells'):
        bnspark.fit(graph, pa.table({name: [0, 1] for name in [*parents, "C"]}))


def test_a_model_carries_its_settings_to_the_next_fit(tmp_path):
    cases = pa.table({"first": [1, 2, 2, -9], "B": ["x", "y", "y", "x"]})
    options = {"hidden": "H=2", "column": "A=first", "map": ["A:1=one", "A:2=two"], "missing": -9, "estimate": "ml"}
    bnspark.fit("[H][A|H][B|A]", cases, out=tmp_path, **options)
    again = bnspark.fit(tmp_path, cases)
    assert (again.model["A"].states, again.run["missing"]["A"]) == (("one", "two"), 1)
    assert (again.model.settings["estimate"], again.model.settings["hidden"]) == ("ml", ["H"])
    assert bnspark.fit(tmp_path, cases, estimate="smoothed").model.settings["learned_priors"] == ["H", "A", "B"]


@pytest.mark.parametrize("name", ["model.json", "model.bif"])
def test_integer_states_are_names_also_after_saving(tmp_path, name):
    graph, cases = network({"name": "X", "states": [2, 0, 1]}), pa.table({"X": [2, 0, 0, 1, 1, 1]})
    bnspark.fit(graph, cases, estimate="ml").model.save(tmp_path / name)
    assert bnspark.load(tmp_path / name).probability("X", "2") == pytest.approx(1 / 6)
    assert_allclose(bnspark.fit(tmp_path / name, cases).model["X"].counts, [[1, 2, 3]])


def test_a_learned_table_of_zeros_and_ones_is_learned_again():
    model = bnspark.fit("[A][B|A]", table("A B", "a x", "b y"), estimate="ml").model
    assert_allclose(bnspark.fit(model, table("A B", "a x", "a y")).model.table("B")[0], 0.5)


def test_rows_of_no_weight_are_as_if_absent():
    cases = pa.table({"A": ["a", "b", "junk"], "n": [1, 1, 0]})
    assert bnspark.fit("[A]", cases, frequency_weight="n").model["A"].states == ("a", "b")
