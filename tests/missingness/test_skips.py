"""A question that is asked only of smokers: the pattern is named, answers are ranged, and nothing is made up."""

import itertools
import logging
from dataclasses import replace

import numpy as np
import pandas
import pyarrow.parquet as pq
import pytest

import bnspark
from bnspark.reporting import answers, diagnoses

AS_CHILD = "[Age][Smoked|Age][Now|Smoked][Ill|Smoked]"
GRAPHS = {
    AS_CHILD: "rows",
    "[Age][Smoked|Age][Now|Smoked:Age][Ill|Smoked]": "rows",
    "[Age][Now][Smoked|Age:Now][Ill|Smoked]": "values",
    "[Age][Smoked|Age][Now|Smoked][Ill|Smoked:Now]": "values",
    "[Age][Smoked|Age][Now|Smoked][Ill|Now]": None,  # The graph lets Ill tell it.
}


def survey(rows=2_000, seed=0, strays=0, blanked=0.0):
    random = np.random.default_rng(seed)
    age = random.integers(0, 3, rows)
    smoked = random.random(rows) < 0.35 + 0.1 * age
    now = random.random(rows) < 0.6 - 0.1 * age
    is_asked = smoked.copy()
    is_asked[np.flatnonzero(~smoked)[:strays]] = True
    columns = {
        "Age": age,
        "Smoked": np.where(random.random(rows) < blanked, None, np.where(smoked, "yes", "no")),
        "Now": np.where(is_asked, np.where(now, "yes", "no"), None),
        "Ill": random.random(rows) < 0.1 + 0.3 * (smoked & now),
    }
    return pandas.DataFrame(columns)


def named(record):
    return [(skip["variable"], skip["where"], skip["states"]) for skip in record["skip_patterns"]]


SKIP = [("Now", "Smoked", ["no"])]


@pytest.mark.parametrize("strays", [0, 3])
def test_diagnose_names_it_with_the_remedy(strays):
    cases = survey(strays=strays)
    found = bnspark.diagnose(cases)
    assert named(found) == SKIP
    assert (found["skip_patterns"][0]["cases"], found["skip_patterns"][0]["seen"]) == (
        sum(cases.Smoked == "no"),
        strays,
    )
    assert "--null-state 'Now=not asked'" in diagnoses.diagnosis(found)


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("mess", [{}, {"strays": 3, "blanked": 0.2}])
def test_fit_names_it_and_an_update_keeps_it(graph, mess):
    result = bnspark.fit(graph, survey(**mess))
    assert "--null-state" in repr(result)
    for each in (result, bnspark.update(result, survey(300, 1), fade=0.9, batch_id="1")):
        assert named(each.run) == SKIP
        assert each.run["skip_patterns"][0]["untold"] == GRAPHS[graph]


def test_an_indicator_is_no_skip_pattern():
    assert named(bnspark.fit("[Ill][Now|Ill]", survey(), informative_missing="Now").run) == []


def test_an_update_that_sees_the_values_ends_it():
    assert named(bnspark.update(bnspark.fit(AS_CHILD, survey()), survey(400, 1, strays=400), batch_id="1").run) == []


@pytest.mark.parametrize(("rows", "rate"), [(40, 0.5), (300, 0.3), (300, 0.9), (3_000, 0.97)])
def test_no_false_alarm_where_values_are_missing_at_random(rows, rate):
    random = np.random.default_rng(rows)
    cases = pandas.DataFrame({name: random.geometric(0.4, rows).clip(max=8) for name in "ABCD"})
    cases = cases.mask(random.random(cases.shape) < [0, rate / 2, rate, rate])
    assert named(bnspark.diagnose(cases)) == []
    assert named(bnspark.fit("[A][B|A][C|A:B][D|A:C]", cases, restarts=1, max_iter=20).run) == []


@pytest.mark.parametrize("graph", [graph for graph, untold in GRAPHS.items() if untold])
def test_the_range_runs_from_none_of_the_skipped_to_all(graph, caplog):
    cases = survey()
    model = bnspark.fit(graph, cases).model
    found = bnspark.query(model, "Now")
    least = (cases.Now == "yes").mean()
    assert next(iter(found)) == "range"
    assert found["range"]["Now"]["yes"] == pytest.approx([least, least + cases.Now.isna().mean()], abs=0.005)
    assert answers.answer(found).startswith("The answer can be anywhere in its range")
    assert "range" not in bnspark.query(model, "Now", given={"Smoked": "yes"})
    assert "range" not in bnspark.query(model, "Ill")
    with caplog.at_level(logging.WARNING):
        model.query("Ill")
        assert not caplog.messages
        model.query("Now")
    assert "one guess" in caplog.text


@pytest.mark.parametrize(("target", "given"), [("Age", {"Now": "yes"}), ("Ill", {"Now": "no", "Too": "no"})])
def test_the_range_equals_enumeration_of_the_rows(target, given):
    cases = survey()
    cases["Too"] = cases.Now.where(cases.Age > 0, cases.Now.map({"yes": "no", "no": "yes"}))
    model = bnspark.fit("[Age][Smoked|Age][Now|Smoked:Age][Too|Smoked][Ill|Smoked]", cases).model
    posteriors = []
    for *now, too in itertools.product([1e-12, 1 - 1e-12], repeat=4):
        tables = {"Now": model.table("Now").copy(), "Too": model.table("Too").copy()}
        tables["Now"][:3] = [[p, 1 - p] for p in now]
        tables["Too"][0] = [too, 1 - too]
        other = model.with_variables(model[name].with_table(table) for name, table in tables.items())
        posteriors.append(list(other.query(target, given).values()))
    found = list(bnspark.query(model, target, given=given)["range"][target].values())
    np.testing.assert_allclose(found, np.transpose([np.min(posteriors, 0), np.max(posteriors, 0)]), atol=1e-7)


def test_a_model_without_a_record_of_it_is_ranged_from_its_counts():
    model = bnspark.fit(AS_CHILD, survey(), virtual_count=1).model
    earlier = replace(model, run={key: value for key, value in model.run.items() if key != "skip_patterns"})
    assert bnspark.query(earlier, "Now")["range"] == bnspark.query(model, "Now")["range"]


def test_an_experts_zeros_tell_the_row():
    model = bnspark.fit(AS_CHILD, survey()).model
    expert = bnspark.Network(tuple(replace(each.with_table(None), prior=None) for each in model))
    expert = expert.with_variables([expert["Now"].with_table([[1, 0], [0.5, 0.5]])])
    result = bnspark.fit(expert, survey())
    assert "range" not in bnspark.query(result, "Now")
    assert "cannot tell" not in repr(result)


@pytest.mark.parametrize("graph", [graph for graph, untold in GRAPHS.items() if untold])
@pytest.mark.parametrize("draws", [None, 2])
def test_nothing_is_imputed_from_it(graph, draws, tmp_path):
    model = bnspark.fit(graph, survey())
    cases = pandas.DataFrame({"Age": [0, 0, None, 1], "Smoked": ["no", "yes", "no", None], "Now": None, "Ill": False})
    counts = bnspark.predict(model, cases, impute=True, draws=draws, out=tmp_path / "out")
    found = pq.read_table(tmp_path / "out").to_pandas()
    assert counts["untold_cases"] == 3
    assert found.Now.isna().tolist() == [True, False, True, True] * (draws or 1)
    assert found[["Age", "Smoked"]].notna().all(axis=None)


def test_the_guess_does_not_choose_the_value_of_a_neighbour():
    """Most have never smoked. But summed out, and not at its best, the question cannot turn that round."""
    cases = survey()
    cases["Now"] = cases.Now.where(cases.Now.isna() | (cases.index % 20 == 0), "yes")
    model = bnspark.fit("[Smoked][Now|Smoked]", cases, virtual_count=1)
    assert bnspark.predict(model, {}, impute=True) == {"Smoked": "no"}


def test_predict_counts_the_rows_whose_answer_rests_on_it(caplog):
    cases = survey()
    bnspark.predict(bnspark.fit(AS_CHILD, cases), cases, target="Now")
    assert f"In {sum(cases.Smoked == 'no'):,} of 2,000 rows" in caplog.text


def test_a_uniform_row_is_only_the_middle_of_the_range():
    cases = pandas.DataFrame(
        {"Smoked": ["yes"] * 444 + ["no"] * 556, "Now": ["yes"] * 208 + ["no"] * 236 + [None] * 556}
    )
    found = bnspark.query(bnspark.fit("[Smoked][Now|Smoked]", cases, estimate="ml", intervals=True), "Now")
    assert found["posterior"]["Now"]["yes"] == pytest.approx(0.208 + 0.556 / 2)
    assert found["range"]["Now"]["yes"] == pytest.approx([0.208, 0.208 + 0.556])
    lower, upper = found["interval"]["Now"]["yes"]
    assert lower <= 0.208 < 0.208 + 0.556 - 1e-9 <= upper


@pytest.mark.parametrize("draws", [None, 3])
def test_a_learned_graph_makes_up_nothing_though_no_arc_joins_the_two(draws):
    cases = survey()
    learned = bnspark.structure(cases, forbid=["Smoked:Now", "Now:Smoked", "Smoked:Ill"], require=["Now:Ill"])
    updated = bnspark.update(learned, survey(seed=1), batch_id="more")
    gaps = cases.assign(Now=cases["Now"].mask(cases.index < 100), Ill=cases["Ill"].mask(cases.index >= 1_900))
    for result in (learned, updated):
        assert named(result.run) == SKIP
        filled = bnspark.predict(result, gaps, impute=True, draws=draws)
        assert filled["Now"].isna().tolist() == (filled["Smoked"] == "no").tolist()
        assert filled["Ill"].notna().all()
