"""What is drawn repeats for one seed and layout, and has one distribution for all layouts."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import bnspark
from bnspark.inference.layout import make_layout
from bnspark.inference.per_case import CaseInference
from bnspark.lowering.lower import lower_tables
from tests.support.cases import network, write
from tests.support.checks import by_row, log_likelihood
from tests.support.forms import FORMS, TRUTH, laid_out, logical
from tests.support.oracle import conditioned, joint


@pytest.mark.parametrize("form", ["arrow", "pandas, numpy", "parquet"])
def test_folds_repeat_and_score_near_the_truth_in_any_layout(form, threads, tmp_path):
    """Held-out cases lose about half a unit of log-likelihood for each of the 15 parameters that they inform."""
    codes, table = logical(3_000)
    threads(len(form) % 8 + 1)
    cases, options = FORMS[form](*laid_out(table, len(form), tmp_path / "cases", [1, 100, 900]))
    first, again, other = (
        bnspark.evaluate(TRUTH, cases, folds=3, seed=seed, restarts=1, **options)["models"][0] for seed in (1, 1, 2)
    )
    assert first == again != other
    assert first["cases"] == 3_000
    assert first["log_likelihood"] == pytest.approx(by_row(codes, log_likelihood).sum() - 8, abs=20)


def test_equal_rows_in_different_partitions_get_their_own_folds(threads, tmp_path):
    """Were all eight in one fold, no case would be left to learn from."""
    threads(8)
    for number in range(8):
        write(tmp_path / f"{number}.parquet", {"X": ["h"]})
    coin = network({"name": "X", "states": ["h", "t"]})
    (found,) = bnspark.evaluate(coin, tmp_path, folds=4, engine="local", virtual_count=1)["models"]
    assert 8 * np.log(3 / 4) < found["log_likelihood"] <= 8 * np.log(7 / 8)


def test_equal_rows_get_independent_draws():
    case = np.array([1, -1, -1, 2, -1, -1], dtype=np.int16)
    codes = np.repeat(case[:, None], 40_000, axis=1)
    drawn = CaseInference(make_layout(TRUTH), lower_tables(TRUTH), 40_000).draws(codes, np.random.default_rng(0))
    expected = conditioned(TRUTH, case)[0]
    shares = np.bincount(np.ravel_multi_index(drawn, expected.shape), minlength=expected.size) / 40_000
    assert_allclose(shares, expected.ravel(), atol=4.5 * np.sqrt(0.25 / 40_000))
    assert abs(np.corrcoef(drawn[1, :-1], drawn[1, 1:])[0, 1]) < 4 / np.sqrt(40_000)


def test_a_search_with_drawn_values_repeats(threads):
    threads(3)
    table = logical(3_000)[1].drop_columns(["row", "Unasked"])
    first, again = (bnspark.structure(table, cuts="Age=40", bootstrap=3, seed=5).run for _ in range(2))
    assert (first["arcs"], first["score"]) == (again["arcs"], again["score"])


@pytest.mark.parametrize("count", [1, 5])
def test_a_sample_is_the_same_on_any_threads_and_has_the_models_joint(count, threads, tmp_path):
    threads(count)
    bnspark.sample(TRUTH, 600_000, seed=3, out=tmp_path / "out")
    written, returned = pa.parquet.read_table(tmp_path / "out"), bnspark.sample(TRUTH, 600_000, seed=3)
    assert written.equals(returned.cast(written.schema))
    codes = [pa.compute.index_in(written[each.name], pa.array(each.states)).to_numpy() for each in TRUTH]
    expected = joint(TRUTH)
    counts = np.bincount(np.ravel_multi_index(codes, expected.shape), minlength=expected.size)
    assert (np.abs(counts - 600_000 * expected.ravel()) < 4.5 * np.sqrt(600_000 * expected.ravel())).all()
