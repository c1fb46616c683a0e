"""Values whose being missing depends on themselves: the fit, what later commands do with it, and sensitivity."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.optimize import brentq, linprog

import bnspark
from tests.support.cases import network, table
from tests.support.missing import POLL, exit_poll

SILENT = table("Vote", (3_000, "Blue"), (2_000, "Red"), (5_000, "?"))
KNOWN = network(
    {"name": "X", "states": ["a", "b"], "table": [[0.5, 0.5]]},
    {"name": "Y", "states": ["u", "v"], "parents": ["X"], "table": [[0.75, 0.25], [0.25, 0.75]]},
    {"name": "X_missing", "states": ["no", "yes"], "parents": ["X"], "table": [[0.9, 0.1], [0.6, 0.4]]},
) | {"settings": {"indicators": {"X": "X_missing"}}}


def test_plain_em_is_biased_in_the_exit_poll_and_the_indicator_recovers_the_share():
    cases = exit_poll(200_000)
    plain, result = bnspark.fit(POLL, cases), bnspark.fit(POLL, cases, informative_missing="Vote", intervals=True)
    assert plain.model.probability("Vote", "Red") < 0.37
    assert result.model.probability("Vote", "Red") == pytest.approx(0.45, abs=0.005)
    assert result.model.table("Vote_missing")[:, 1] == pytest.approx([0.1, 0.5], abs=0.01)
    assert result.run["informative_missing"] == {"Vote": {"indicator": "Vote_missing", "identified": True}}
    assert f"Vote=Blue is {cases['Vote'].to_pylist().count('Blue') / len(cases['Vote'].drop_null()):.1%} of" in str(
        result
    )
    assert 0.44 < result.model["Vote"].lower[0, 1] < 0.45 < result.model["Vote"].upper[0, 1] < 0.46
    assert f"{cases['Vote'].null_count / 600_000:.1%} of cells missing" in str(result)


@pytest.mark.parametrize("options", [{}, {"restarts": 1}, {"estimate": "ml"}])
def test_a_vote_alone_gets_manskis_bounds(options, tmp_path):
    result = bnspark.fit("[Vote]", SILENT, informative_missing="Vote", intervals=True, out=tmp_path, **options)
    assert result.run["informative_missing"]["Vote"]["range"]["Red"] == pytest.approx([0.2, 0.7], abs=0.01)
    assert "Vote" in result.run["unidentified"]
    assert "cannot tell" in str(result)
    answer = bnspark.query(tmp_path, "Vote")
    assert answer["range"]["Vote"]["Red"] == pytest.approx([0.2, 0.7], abs=0.01)
    assert answer["interval"]["Vote"]["Red"][0] < 0.21 < 0.69 < answer["interval"]["Vote"]["Red"][1]
    with pytest.raises(bnspark.InputError, match="not identified"):
        bnspark.update(result, SILENT, batch_id="more")


@pytest.mark.parametrize("seed", range(6))
def test_a_partly_identified_range_is_that_of_a_linear_programme(seed):
    """Three states and one binary child: the missing cases are any mixture that gives the child's share."""
    random = np.random.default_rng(seed)
    child, seen, unseen = random.permutation([0.15, 0.5, 0.9]), random.dirichlet([9] * 3), random.dirichlet([5] * 3)
    rows = [(x, y, 0.6 * seen[x] * (child[x] if y else 1 - child[x])) for x in range(3) for y in (0, 1)]
    rows += [(None, 1, 0.4 * unseen @ child), (None, 0, 0.4 * (1 - unseen @ child))]
    x, y, shares = zip(*rows, strict=True)
    cases = pa.table({"X": x, "Y": y, "n": np.array(shares) * 10 ** (5 + seed % 3)})
    found = bnspark.fit("[X][Y|X]", cases, informative_missing="X", frequency_weight="n").run["informative_missing"]
    for state, goal in enumerate(np.eye(3)):
        ends = [linprog(sign * goal, A_eq=[child, [1] * 3], b_eq=[unseen @ child, 1]).x[state] for sign in (1, -1)]
        assert found["X"]["range"][str(state)] == pytest.approx(0.6 * seen[state] + 0.4 * np.array(ends), abs=0.015)


def test_the_range_holds_for_other_questions_than_a_variables_own_share():
    cases = table(
        "Z X", *((count, f"{z} {x}") for z in "uv" for count, x in ((3_000, "a"), (3_000, "b"), (4_000, "?")))
    )
    result = bnspark.fit("[Z][X|Z]", cases, informative_missing="X=X:Z")
    assert bnspark.query(result, "Z", given="X=a")["range"]["Z"]["u"] == pytest.approx([0.3, 0.7], abs=0.01)


def test_an_indicator_that_no_fit_has_examined_is_not_taken_for_identified():
    whole = bnspark.fit("[Vote]", SILENT.drop_null(), informative_missing="Vote")
    with pytest.raises(bnspark.InputError, match="no fit has shown"):
        bnspark.update(whole, SILENT, batch_id="more")
    polled = bnspark.fit(POLL, exit_poll(20_000), informative_missing="Vote")
    assert bnspark.fit(polled, exit_poll(500), hidden="Vote").run["informative_missing"]["Vote"]["identified"] is None
    for day in (1, 2):
        polled = bnspark.update(polled, exit_poll(5_000, day), batch_id=day)
    assert polled.model.probability("Vote", "Red") == pytest.approx(0.45, abs=0.02)


def test_children_that_tell_nothing_identify_nothing():
    cases = exit_poll(5_000).set_column(0, "Vote", exit_poll(5_000, seed=1)["Vote"])
    assert (
        bnspark.fit(POLL, cases, informative_missing="Vote").run["informative_missing"]["Vote"]["identified"] is False
    )


def test_being_missing_may_depend_on_other_variables():
    cases = table("A B", (10, "a1 b1"), (5, "a2 b1"), (15, "a2 ?"))
    model = bnspark.fit("[A][B|A]", cases, informative_missing="B=A", estimate="ml").model
    assert model.table("B_missing") == pytest.approx(np.array([[1, 0], [0.25, 0.75]]))


def test_a_missing_value_is_evidence_in_cases_and_in_a_query_only_when_given():
    cases = table("X Y", "? u", "a u")
    found = bnspark.predict(KNOWN, cases, target="X")["X_probability"].to_pylist()
    assert [dict(each)["a"] for each in found] == pytest.approx([0.075 / 0.175, 0.675 / 0.825])
    assert dict(bnspark.predict(KNOWN, cases.drop(["X"]), target="X")["X_probability"][0].as_py())["a"] == 0.75
    assert bnspark.predict(KNOWN, cases, impute=True).to_pydict() == {"X": ["b", "a"], "Y": ["u", "u"]}
    plain = network(*KNOWN["variables"][:2])
    scores = bnspark.evaluate([KNOWN, plain], cases)
    assert scores["models"][0]["log_likelihood"] == pytest.approx(np.log(0.175 / 2 * 0.675 / 2))
    assert scores["best_bic"] is None  # One also explains which values are missing.
    model = bnspark.load(KNOWN)
    assert model.query("X", {"Y": "u", "X": None})["a"] == pytest.approx(0.75)
    assert model.query("X", {"Y": "u", "X_missing": "yes"})["a"] == pytest.approx(0.075 / 0.175)


def test_simulated_cases_are_withheld_as_the_model_says():
    cases = bnspark.sample(KNOWN, 100_000).to_pandas()
    assert list(cases) == ["X", "Y"]
    assert dict(cases["X"].value_counts() / 100_000) == pytest.approx({"a": 0.45, "b": 0.3}, abs=0.006)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("[Vote]", {"informative_missing": "Vot"}, "Did you mean"),
        ("[Vote]", {"informative_missing": "Vote=Age"}, 'no variable "Age"'),
        ("[Vote][Vote_missing]", {"informative_missing": "Vote"}, "no and yes"),
        ("[H][Vote|H]", {"informative_missing": "H", "hidden": "H=2"}, "is hidden"),
    ],
)
def test_refusals(graph, options, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.fit(graph, SILENT, **options)


def test_sensitivity_has_its_closed_form():
    found = bnspark.sensitivity("[Vote]", SILENT, withheld="Vote=red", factor="0.5,2,5", estimate="ml")["answers"]
    assert [each["factor"] for each in found] == [0.5, 1, 2, 5]
    for each in found:  # Blue is withheld with the chance c, and Red with factor x c.
        factor = each["factor"]
        chance = brentq(lambda c, f=factor: 0.3 / (1 - c) + 0.2 / (1 - f * c) - 1, 0, 0.999 / max(factor, 1))
        assert each["posterior"]["Red"] == pytest.approx(0.2 / (1 - factor * chance), abs=2e-4)


def test_the_true_factor_gives_the_true_answer():
    options = {"withheld": "Vote=Red", "target": "Vote", "given": "Paper=true"}
    found = bnspark.sensitivity(POLL, exit_poll(200_000), **options)["answers"]
    assert found[2]["posterior"]["Red"] == pytest.approx(0.45 * 0.75 / (0.45 * 0.75 + 0.55 * 0.25), abs=0.005)
    with pytest.raises(bnspark.InputError, match="not a state"):
        bnspark.sensitivity("[Vote]", SILENT, withheld="Vote=Green")
