"""`diagnose`, on simulated kinds of missingness and on tables small enough to count by hand."""

import numpy as np
import pandas
import pyarrow as pa
import pytest
from scipy.stats import binom, chi2_contingency

import bnspark
from bnspark.reporting.diagnoses import diagnosis
from tests.support.cases import table
from tests.support.missing import backup_test, lossy_sensor
from tests.support.public import public


@pytest.mark.parametrize(("rows", "loss"), [(2_000, 0.2), (150, 0.03)])
def test_a_lossy_sensor_raises_false_alarms_at_the_stated_rate(rows, loss):
    found = [bnspark.diagnose(lossy_sensor(rows, loss, seed), false_alarm_rate=0.1) for seed in range(200)]
    alarms = sum(each["verdict"] == "depends on observed variables" for each in found)
    assert binom.ppf(0.001, 200, 0.1) * (rows > 1_000) <= alarms <= binom.ppf(0.99, 200, 0.1)
    assert all("never rule out" in each["caution"] for each in found)


def test_the_backup_test_depends_on_the_first_test_and_on_nothing_that_only_goes_with_it():
    found = bnspark.diagnose(backup_test(20_000))
    backup, first = found["variables"]["Backup"], found["variables"]["First"]
    assert (backup["depends_on"], backup["explained"], first["verdict"]) == (["First"], ["Disease"], "complete")
    assert backup["dependences"][0]["most"] == {"state": "pos", "missing": 1}
    assert backup["dependences"][0]["effect"] == pytest.approx(1, abs=1e-3)


def test_two_causes_come_strongest_first():
    random = np.random.default_rng(0)
    a, b, x = random.integers(0, 2, (3, 20_000))
    cases = pa.table({"A": a, "B": b, "X": pa.array(x, mask=random.random(20_000) < 0.1 + 0.1 * a + 0.4 * b)})
    assert bnspark.diagnose(cases)["variables"]["X"]["depends_on"] == ["B", "A"]


def test_values_that_are_lost_together_are_still_lost_at_random():
    random = np.random.default_rng(0)
    values, is_lost = random.integers(0, 2, (3, 5_000)), random.random(5_000) < 0.3
    cases = pa.table({"A": values[0], "X": pa.array(values[1], mask=is_lost), "Y": pa.array(values[2], mask=is_lost)})
    found = bnspark.diagnose(cases)
    assert (found["verdict"], found["patterns"][1]["missing"]) == ("consistent with completely at random", ["X", "Y"])


@pytest.mark.parametrize("is_merged", [False, True])
def test_the_figures_of_a_textbook_table(is_merged):
    cases, options = table("A B", (100, "a1 b1"), (50, "a2 b1"), (50, "a2 ?")), {}
    if is_merged:
        cases, options = cases.to_pandas().value_counts(dropna=False).reset_index(), {"frequency_weight": "count"}
    found = bnspark.diagnose(cases, **options)
    assert (found["incomplete_cases"], found["variables"]["B"]["missing"], found["tests"]) == (50, 0.25, 1)
    assert found["variables"]["A"]["dropping"] == pytest.approx(
        {"distance": 1 / 6, "state": "a1", "before": 0.5, "after": 2 / 3}
    )
    assert [(each["missing"], each["share"]) for each in found["patterns"]] == [([], 0.75), (["B"], 0.25)]
    pearson, test = chi2_contingency([[100, 0], [50, 50]], correction=False), found["variables"]["B"]["dependences"][0]
    assert test["p_value"] == pytest.approx(pearson.pvalue, rel=1e-9, abs=0)
    assert test["effect"] == pytest.approx(np.sqrt((pearson.statistic - 1) / 200))


def test_sampling_weights_move_the_shares_and_not_the_tests():
    cases = table("A B", (100, "a1 b1"), (50, "a2 b1"), (50, "a2 ?"))
    plain = bnspark.diagnose(cases)["variables"]
    found = bnspark.diagnose(cases.append_column("w", [[1.5] * 100 + [0.5] * 100]), sampling_weight="w")["variables"]
    assert found["B"]["dependences"] == plain["B"]["dependences"]
    assert [found["A"]["dropping"][key] for key in ("before", "after")] == pytest.approx([3 / 4, 6 / 7])


def test_a_raw_table_needs_no_preparation():
    path = public("cases/titanic_train.csv")
    found, cases = bnspark.diagnose(path, engine="local"), pandas.read_csv(path)
    assert {name: each["missing"] for name, each in found["variables"].items()} == pytest.approx(
        dict(cases.isna().mean())
    )
    assert (found["presence_only"], found["variables"]["Cabin"]["depends_on"][0]) == (["Name", "Ticket"], "Pclass")


def test_a_state_that_comes_late_counts_like_any_other():
    late = np.arange(1_200_000) >= 1_199_900
    found = bnspark.diagnose(pa.table({"A": late * 1, "B": pa.array(np.ones(len(late)), mask=late)}))
    assert found["variables"]["B"]["dependences"][0]["most"] == {"state": "1", "missing": 1}


def test_gaps_count_in_a_column_of_many_texts():
    cities = [f"city {number}" if number % 2 else [None, " ", "NA", " ?"][number // 2 % 4] for number in range(2_000)]
    found = bnspark.diagnose(pa.table({"City": cities, "Odd": np.arange(2_000) % 2}))["variables"]["City"]
    assert (found["missing"], found["depends_on"]) == (0.5, ["Odd"])


@pytest.mark.parametrize("top", ["", "Survey\n", "Survey;;\n;;\nMay;;\n", "Survey of May, 2020\n\n"])
def test_a_title_above_the_header_changes_nothing(top, tmp_path):
    (tmp_path / "cases.csv").write_text(f"{top}A;B;C\nx;y;z\n\nx;;w\nq;y;z\nq;y;z\n")
    found = bnspark.diagnose(tmp_path / "cases.csv", engine="local")
    assert {name: each["missing"] for name, each in found["variables"].items()} == {"A": 0, "B": 0.25, "C": 0}


@pytest.mark.parametrize("text", ["Survey;\n1;2\n3;4\n", "A,B\nx,y,z\nq,r,s\nx,y,z\n"])
def test_a_header_that_cannot_be_found_is_an_error(text, tmp_path):
    (tmp_path / "cases.csv").write_text(text)
    with pytest.raises(bnspark.InputError, match="header"):
        bnspark.diagnose(tmp_path / "cases.csv", engine="local")


def test_odd_columns():
    cases = pa.table({"A": [None, None, None], "B": [[1], [2], [3]], "C": ["x", "-1", "y"]})
    found = bnspark.diagnose(cases, missing="C=-1")
    assert ({name: each["missing"] for name, each in found["variables"].items()}, found["left_out"]) == (
        {"A": 1, "C": 1 / 3},
        ["B"],
    )
    assert (found["verdict"], found["variables"]["C"]["dropping"]) == ("cannot be tested", None)


def test_a_network_gives_the_variables_and_their_reading():
    model = bnspark.fit("[H][X|H]", pa.table({"x2": [1, 2, 9]}), hidden="H=2", column="X=x2", missing="9")
    found = bnspark.diagnose(pa.table({"x2": [1, 9], "other": [1, 2]}), network=model)
    assert {name: each["missing"] for name, each in found["variables"].items()} == {"X": 0.5}


def test_columns_of_pandas_that_hold_no_states_are_left_out():
    days = pandas.date_range("2020-01-01", periods=3)
    odd = {"when": days, "zoned": days.tz_localize("UTC"), "long": days - days[0], "month": days.to_period("M")}
    odd |= {"objects": pandas.Series([None, *days[1:]], dtype=object), "lists": [[1], [], None]}
    found = bnspark.diagnose(pandas.DataFrame({"A": ["x", None, "y"], **odd}))
    assert (list(found["variables"]), found["left_out"]) == (["A"], list(odd))


@pytest.mark.parametrize("row", [0, 299_999])
@pytest.mark.parametrize("distinct", [50, 5_000])
def test_a_stray_word_among_numbers_is_reported_wherever_it_is(row, distinct):
    numbers = np.arange(300_000) % distinct
    texts = pa.array(numbers, mask=np.arange(300_000) == row).cast(pa.string()).fill_null("kg")
    found = bnspark.diagnose(pa.table({"X": texts, "Y": pa.array(numbers % 2, mask=numbers < distinct // 5)}))
    assert (found["unknown_values"], found["presence_only"]) == ({"X": {"kg": 1}}, [])
    assert found["variables"]["Y"]["dependences"][0]["most"]["state"].startswith("(-inf, ")


def test_many_late_words_make_a_column_one_of_texts():
    texts = pa.chunked_array([pa.array(np.arange(300_000)).cast(pa.string()), [f"n{n}" for n in range(50)]])
    found = bnspark.diagnose(pa.table({"X": texts}))
    assert (found["presence_only"], found["verdict"]) == (["X"], "complete")


def test_a_row_of_units_is_reported(tmp_path):
    (tmp_path / "cases.csv").write_text("W,H\nkg,cm\n" + "".join(f"{n},{n}.5\n" for n in range(400)))
    found = bnspark.diagnose(tmp_path / "cases.csv", engine="local")
    assert found["unknown_values"] == {"W": {"kg": 1}, "H": {"cm": 1}}
    assert 'Values of W that are no number or state, taken as missing: "kg" (1)' in diagnosis(found)
