"""Multiple imputation, the numbers of binned variables, and what imputation leaves alone."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import bnspark
from tests.api.test_predict import PAIR
from tests.support.imputation import find_coverage
from tests.support.public import public

MOMENTS = [{"cases": 1e6, "mean": 4.0, "variance": 5.0}, {"cases": 1e6, "mean": 16.0, "variance": 20.0}]


def with_moments(model, **moments):
    return replace(model, settings={**model.settings, "bin_moments": moments or {"X": MOMENTS}})


@pytest.fixture(scope="module")
def binned():
    """X is under 10 in three of four cases where Y is a, and never where it is b."""
    cases = pa.table({"X": [1, 2, 3, 11, 12] * 1_000, "Y": list("aaaab") * 1_000})
    return with_moments(bnspark.fit("[Y][X|Y]", cases, cuts="X=10", estimate="ml").model)


def test_pooled_intervals_cover():
    assert find_coverage(150) == pytest.approx([0.95, 0.95], abs=0.035)


def test_the_shares_of_the_draws_vary_as_the_beta_posterior():
    model = bnspark.fit("[X]", pa.table({"X": ["a"] * 6 + ["b"] * 2}), virtual_count=1)
    found = bnspark.predict(model, pa.table({"X": pa.nulls(500, pa.string())}), impute=True, draws=1_000).to_pandas()
    shares = (found.X == "a").groupby(found.draw).mean()
    assert (shares.mean(), shares.var()) == pytest.approx((0.7, 0.7 * 0.3 / 11), rel=0.1)


def test_a_network_without_counts_is_drawn_from_its_posterior():
    cases = pa.table({"A": [None, 1], "B": [None, "y"], "C": [True, None]})
    found = bnspark.predict(PAIR, cases.take([0] * 2_000 + [1]), impute=True, draws=5).to_pandas()
    assert found.C.isna().sum() == 5  # The last case is impossible.
    found = found.dropna()
    joint = np.array([0.6 * 0.1, 0.4 * 0.25 * 0.1, 0.4 * 0.75 * 0.8])
    assert (found.groupby(["A", "B"]).size() / len(found)).tolist() == pytest.approx(joint / joint.sum(), abs=0.015)


def to_container(kind, table):
    if kind in ("polars", "lazy"):
        frame = pytest.importorskip("polars").from_arrow(table)
        return frame.lazy() if kind == "lazy" else frame
    if kind == "duckdb":
        return pytest.importorskip("duckdb").from_arrow(table)
    makers = {"pandas": table.to_pandas, "reader": table.to_reader, "batch": lambda: table.to_batches()[0]}
    return makers[kind]() if kind in makers else pyarrow.dataset.dataset(table)


def to_table(found):
    if hasattr(found, "collect"):
        found = found.collect()
    for method in ("to_table", "read_all", "to_arrow"):
        if hasattr(found, method) and not hasattr(found, "fetchall"):
            return getattr(found, method)()
    return pa.Table.from_batches([found]) if isinstance(found, pa.RecordBatch) else pa.table(found)


@pytest.mark.parametrize("kind", ["pandas", "polars", "lazy", "duckdb", "reader", "batch", "dataset", "out"])
def test_every_container_gets_the_same_copies(binned, kind, tmp_path):
    cases = pa.table({"id": [1, 2, 3], "X": [None, 2.5, None], "Y": ["a", None, "b"]})
    options = {"impute": True, "draws": 4, "seed": 3, "target": "Y"}
    expected = bnspark.predict(binned, cases, **options)
    assert expected["draw"].to_pylist() == np.repeat(range(4), 3).tolist()
    assert expected["id"].to_pylist() == [1, 2, 3] * 4
    assert expected["X"].to_pylist()[1::3] == [2.5] * 4
    if kind == "out":
        assert bnspark.predict(binned, cases, out=tmp_path / "out", **options)["cases"] == 3
        found = pq.read_table(tmp_path / "out")
    else:
        found = to_table(bnspark.predict(binned, to_container(kind, cases), **options))
    for name in ("id", "draw", "Y", "Y_prediction"):
        assert found[name].to_pylist() == expected[name].to_pylist()
    assert found["X"].null_count == 0
    assert [number >= 10 for number in found["X"].to_pylist()] == [
        own[0] == "[" for own in found["X_imputed"].to_pylist()
    ]
    if kind != "reader":
        assert found["X"].to_pylist() == expected["X"].to_pylist()


def test_a_dict_gives_a_dict_for_each_draw(binned):
    found = bnspark.predict(binned, {"Y": "b"}, impute=True, draws=3)
    assert [each["draw"] for each in found] == [0, 1, 2]
    assert len({each["X"] for each in found if each["X"] >= 10}) == 3


def test_the_seed_decides_and_draws_need_impute(binned):
    cases = pa.table({"X": pa.nulls(5, pa.float64()), "Y": ["a"] * 5})
    first, again, other = (bnspark.predict(binned, cases, impute=True, draws=2, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    with pytest.raises(bnspark.InputError, match="needs impute"):
        bnspark.predict(binned, cases, target="X", draws=2)
    with pytest.raises(bnspark.InputError, match='already have "draw"'):
        bnspark.predict(binned, first.drop_columns("X_imputed"), impute=True, draws=2)


@pytest.mark.parametrize(
    ("datatype", "kind"),
    [
        (pa.float64(), float),
        (pa.float32(), float),
        (pa.int8(), int),
        (pa.decimal128(6, 1), Decimal),
        (pa.string(), str),
    ],
)
def test_numbers_have_their_columns_type_and_their_bins_moments(binned, datatype, kind):
    cases = pa.table({"X": pa.nulls(2, datatype), "Y": ["a", "b"]})
    means = bnspark.predict(binned, cases, impute=True)["X"].to_pylist()
    assert isinstance(means[0], kind)
    assert list(map(float, means)) == pytest.approx([0.75 * 4 + 0.25 * 16, 16])
    found = bnspark.predict(binned, cases.take([0] * 5_000), impute=True, draws=4).to_pandas()
    low, high = (own for _, own in found.X.astype(float).groupby(found.X_imputed))
    assert 0 <= low.min() < low.max() < 10 <= high.min()
    assert [low.mean(), low.var(), high.mean(), high.var()] == pytest.approx([4, 5, 16, 20], rel=0.07)


@pytest.mark.parametrize("draws", [None, 1])
def test_a_value_that_was_there_stays(binned, draws):
    model = binned.with_variables([replace(binned["X"], bounds=(0, 10, 100))])
    cases = pandas.DataFrame({"X": [-5, np.nan, 200], "Y": ["b", "typo", None]})
    found = bnspark.predict(model, cases, impute=True, unknown="missing", draws=draws)
    assert found.X[[0, 2]].tolist() == [-5, 200]
    assert found.X_imputed.isna().tolist() == [True, False, True]
    assert found.Y[1] == "typo"
    assert found[["X", "Y"]].notna().all(axis=None)


def test_filling_with_the_likeliest_says_how_far_it_moved_the_shares(tmp_path, caplog):
    cases = pa.table({"X": ["a"] * 30 + ["b"] * 10 + [None] * 10})
    model = bnspark.fit("[X]", cases)
    (move,) = bnspark.predict(model, cases, impute=True, out=tmp_path / "out")["moved_shares"]
    assert move == pytest.approx({"variable": "X", "distance": 0.05, "state": "b", "before": 0.25, "after": 0.2})
    caplog.clear()
    bnspark.predict(model, cases, impute=True)
    assert "X=b from 25" in caplog.text


def test_draws_keep_the_share_with_diabetes_in_a_health_survey():
    whole = pq.read_table(public("real/nhanes_adults.parquet")).to_pandas().iloc[:, :22].sample(4_000, random_state=0)
    cases = whole.copy()
    random = np.random.default_rng(0)
    for name in ("BMI", "BPSysAve", "Diabetes", "Depressed", "HealthGen", "SleepTrouble"):
        cases[name] = cases[name].mask(random.random(len(cases)) < 0.3)
    graph = "[Age][BMI|Age][HealthGen|BMI][Diabetes|Age:BMI:HealthGen]"
    graph += "[BPSysAve|Age][Depressed|HealthGen][SleepTrouble|Depressed]"
    model = bnspark.fit(graph, cases, bins=["Age=4", "BMI=4", "BPSysAve=4"])
    truth = (whole.Diabetes.dropna() == "Yes").mean()
    assert (bnspark.predict(model, cases, impute=True, draws=20).Diabetes == "Yes").mean() == pytest.approx(
        truth, rel=0.03
    )
    assert (bnspark.predict(model, cases, impute=True).Diabetes == "Yes").mean() < truth - 0.02


def test_a_gap_stays_where_no_number_stands_for_the_other_codes():
    cases = pa.table({"code": [1] * 3 + [2] * 3 + [*range(10, 20), None]})
    model = bnspark.fit("[code]", cases, top={"code": 2})
    assert bnspark.predict(model, cases, impute=True)["code"].to_pylist() == cases["code"].to_pylist()


def test_a_null_state_is_not_imputed_away():
    cases = pa.table({"smokes": ["yes", "yes", "no", None]})
    model = bnspark.fit("[smokes]", cases, null_state={"smokes": "not asked"})
    assert bnspark.predict(model, cases, impute=True)["smokes"].to_pylist() == ["yes", "yes", "no", None]


@pytest.mark.parametrize("form", ["logistic", "noisy-max"])
def test_draws_of_a_form_carry_the_binomial_doubt(form):
    """With one binary parent a form is saturated, so 200 cases of a row tell its share as they would a coin's."""
    cases = pa.table({"x": [0] * 200 + [1] * 200, "y": [0] * 160 + [1] * 40 + [0] * 80 + [1] * 120})
    model = bnspark.fit("[x][y|x]", cases, form={"y": form}, estimate="ml")
    gaps = pa.table({"x": [1] * 2_000, "y": pa.nulls(2_000, pa.int64())})
    shares = bnspark.predict(model, gaps, impute=True, draws=200).to_pandas().groupby("draw")["y"].mean()
    assert shares.mean() == pytest.approx(0.6, abs=0.01)
    assert shares.std() == pytest.approx(np.sqrt(0.6 * 0.4 * (1 / 200 + 1 / 2_000)), rel=0.15)
