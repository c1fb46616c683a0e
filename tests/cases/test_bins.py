import numpy as np
import pyarrow as pa
import pytest

import bnspark
from tests.support.cases import network, write


def fitted(values, graph="[X]", **options):
    return bnspark.fit(graph, pa.table({"X": values}), **options).model["X"]


@pytest.mark.parametrize(
    "values",
    [
        [-1e9, 0.69, 0.7, 4.9, 5, np.inf, np.nan, -9],
        pa.array([-1e9, 0.69, 0.7, 4.9, 5, 6, None, -9], pa.float32()),
        pa.array(["-1e9", ".69", " 0.7", "4.9", "5", "[5, inf)", "", "-9.0"]).dictionary_encode(),
    ],
)
def test_bins_hold_their_low_end_and_are_open_at_both_ends(values):
    variable = fitted(values, cuts="X=5,0.7,5", missing=-9)
    assert variable.states == ("(-inf, 0.7)", "[0.7, 5)", "[5, inf)")
    assert variable.counts.tolist() == [[2, 2, 2]]


def test_equal_frequency_and_tied_cuts():
    assert fitted(np.arange(1, 101), bins="X=4").counts.tolist() == [[25, 25, 25, 25]]
    assert fitted([0] * 70 + list(range(1, 31)), bins={"X": 5}).bounds == (-np.inf, 1, 8, 16, 23, np.inf)
    assert fitted([0] * 6 + [1.5, 2, 3, 4], bins="X=2").bounds == (-np.inf, 1.5, np.inf)
    assert fitted([7, 7], bins="X=2").bounds == (-np.inf, np.inf)


@pytest.mark.parametrize("seed", range(12))
def test_cuts_are_exact_order_statistics_however_the_cases_are_split(seed, tmp_path):
    random = np.random.default_rng(seed)
    values = [random.normal(size=999), 1.7e9 + random.random(999), random.integers(-40, 40, 999) / 4][seed % 3]
    copies, count = random.integers(0, 4, 999), int(random.integers(2, 9))
    for number, rows in enumerate(np.array_split(random.permutation(999), 1 + seed % 4)):
        write(tmp_path / f"{number}.parquet", {"X": values[rows], "n": copies[rows]})
    ordered = np.sort(np.repeat(values, copies))
    expected = np.unique(ordered[np.arange(count) * len(ordered) // count])[1:]
    model = bnspark.fit("[X]", tmp_path, bins={"X": count}, frequency_weight="n", engine="local").model
    assert model["X"].bounds[1:-1] == tuple(expected)


def test_a_model_applies_its_bins_to_later_cases(tmp_path):
    bnspark.fit("[X]", pa.table({"X": [1, 2, 3, 4]}), bins="X=2", out=tmp_path)
    assert fitted([2.9, 100, 200], tmp_path).counts.tolist() == [[1, 2]]


@pytest.mark.parametrize("extension", ["json", "net", "dne"])
def test_interval_states_take_raw_numbers(tmp_path, extension):
    graph = network({"name": "X", "states": ["low", "high"], "bounds": [0, 10, 20], "table": [[0.5, 0.5]]})
    bnspark.load(graph).save(tmp_path / f"net.{extension}")
    assert fitted([0, 9.9, 10, 20, 15], tmp_path / f"net.{extension}").counts.tolist() == [[2, 3]]
    with pytest.raises(bnspark.InputError, match=r'"21" \(1\)'):
        fitted([21], tmp_path / f"net.{extension}")


@pytest.mark.parametrize(
    ("values", "states", "options", "message"),
    [
        (["1", "tall"], [], {"cuts": "X=1"}, '"tall"'),
        (["tall"], [], {"bins": "X=2"}, "holds none"),
        ([1], [], {"cuts": "X=a"}, "needs numbers"),
        ([1], [], {"cuts": "X=1", "bins": "X=2"}, "has its bins already"),
        ([1], ["a", "b", "c"], {"cuts": "X=1"}, "lists 3 states, but its cuts make 2"),
        ([1], ["0", "1"], {"cuts": "X=5"}, "named by numbers"),
    ],
)
def test_refusals(values, states, options, message):
    with pytest.raises(bnspark.InputError, match=message):
        fitted(values, network({"name": "X", "states": states}), **options)
