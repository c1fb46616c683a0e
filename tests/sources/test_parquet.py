"""Parquet as people have it. Every engine and scan must give the same."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import network, write

NET = network({"name": "A", "states": ["1", "2"]}, {"name": "B", "states": ["x", "y"]})


@pytest.fixture
def fit():
    return lambda graph, path, **options: bnspark.fit(graph, path, engine="local", **options)


def counts(result, name):
    return result.model[name].counts[0].tolist()


class TestParquet:
    def test_a_file_a_folder_and_a_glob(self, fit, tmp_path):
        folder = tmp_path / "my [cases] 100%"
        write(folder / "one.parquet", {"A": [1, 2, 2], "B": ["x", "x", "y"]}, row_group_size=1)
        write(folder / "deeper" / "two.parquet", {"B": ["y"], "A": [1]})
        write(folder / "_temporary" / "three.parquet", {"A": [1], "B": ["x"]})
        (folder / "_SUCCESS").touch()
        assert counts(fit(NET, folder / "one.parquet"), "A") == [1, 2]
        assert counts(fit(NET, folder), "A") == [2, 2]
        assert counts(fit(NET, tmp_path / "my*" / "o*.parquet"), "B") == [2, 1]

    def test_partition_values_stay_text(self, fit, tmp_path):
        root = tmp_path / "run=7" / "cases"
        for folder, rows in (("01", 1), ("a%2Fb", 2), ("__HIVE_DEFAULT_PARTITION__", 4)):
            write(root / "day=3" / f"P={folder}" / "part.parquet", {"B": ["x"] * rows, "run": ["kept"] * rows})
        result = fit("[P][B|P][run]", root)
        assert (result.model["P"].states, result.model["run"].states) == (("01", "a/b"), ("kept",))
        assert (result.run["cases"], result.run["missing"]["P"]) == (7, 4)
        assert counts(fit("[P]", root), "P") == [1, 2]

    def test_types_are_reconciled_across_files(self, fit, tmp_path):
        kinds = [
            pa.array([1], pa.int8()),
            pa.array([2], pa.uint32()),
            pa.array([2.0]),
            pa.nulls(1),
            pa.nulls(1, pa.string()),
        ]
        others = [["x"], pa.array(["y"]).dictionary_encode(), pa.array(["y"], pa.large_string()), [float("nan")], ["x"]]
        stamp = pa.array([1], pa.timestamp("ns"))
        for number, (a, b) in enumerate(zip(kinds, others, strict=True)):
            write(tmp_path / f"{number}.parquet", {"A" if number else "a": a, "B": b, "when": stamp})
        result = fit("[A][B]", tmp_path)
        assert (counts(result, "A"), counts(result, "B"), result.run["cases"]) == ([1, 2], [2, 2], 5)

    def test_types_that_cannot_be_reconciled(self, fit, tmp_path):
        write(tmp_path / "0.parquet", {"A": [1], "B": ["x"]})
        write(tmp_path / "1.parquet", {"A": ["2"], "B": ["x"]})
        with pytest.raises(bnspark.InputError, match=r'"A" cannot be reconciled.*numbers in .*0\.parquet and text in'):
            fit(NET, tmp_path)

    def test_a_column_that_some_files_lack(self, fit, tmp_path):
        write(tmp_path / "0.parquet", {"A": [1], "B": ["x"]})
        write(tmp_path / "1.parquet", {"A": [2, 2]})
        write(tmp_path / "2.parquet", {"other": [0]})
        with pytest.raises(bnspark.InputError, match=r'2\.parquet has no column "A".*absent="missing"'):
            fit(NET, tmp_path)
        assert fit(NET, tmp_path, absent="missing").run["missing"] == {"A": 1, "B": 3}

    def test_a_misspelt_value_in_the_last_file(self, fit, tmp_path):
        for number in range(4):
            write(tmp_path / f"{number}.parquet", {"A": [1, 2], "B": ["x", "y" if number < 3 else "why"]})
        with pytest.raises(bnspark.InputError, match=r'column "B" holds 1 value that fits no state: "why" \(1\)'):
            fit(NET, tmp_path)

    def test_awkward_names_stay_text(self, fit, tmp_path):
        names = ["a.b", "`; DROP TABLE x --", "größe (m)", "c0"]
        states = ["it's", "\\", "%s {0}"]
        path = write(tmp_path / "cases.parquet", dict.fromkeys(names, (*states, "it's")))
        model = fit(network(*({"name": name, "states": states} for name in names)), path).model
        for name in names:
            assert_allclose(model[name].counts, [[2, 1, 1]])

    @pytest.mark.parametrize("damage", ["footer", "pages"])
    def test_a_corrupt_file_is_named(self, fit, tmp_path, damage):
        write(tmp_path / "good.parquet", {"A": [1], "B": ["x"]})
        bad = write(tmp_path / "bad.parquet", {"A": [1, 2] * 500, "B": ["x", "y"] * 500})
        data = bad.read_bytes()
        bad.write_bytes(data[:-20] if damage == "footer" else data[:4] + b"\xff" * 60 + data[64:])
        with pytest.raises(bnspark.InputError, match=r"bad\.parquet cannot be read as Parquet"):
            fit(NET, tmp_path)

    def test_no_cases(self, fit, tmp_path):
        with pytest.raises(bnspark.InputError, match="nowhere does not exist"):
            fit(NET, tmp_path / "nowhere")
        with pytest.raises(bnspark.InputError, match="holds no cases"):
            fit(NET, tmp_path)
        write(tmp_path / "empty.parquet", pa.table({"A": [1], "B": ["x"]})[:0])
        with pytest.raises(bnspark.InputError, match="holds no cases"):
            fit(NET, tmp_path)

    @pytest.mark.parametrize(
        ("sign", "name"), [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")]
    )
    @pytest.mark.parametrize("inside", ["", "data"])
    def test_a_table_format_is_never_read_as_bare_parquet(self, fit, tmp_path, sign, name, inside):
        write(tmp_path / "data" / "part.parquet", {"A": [1], "B": ["x"]})
        (tmp_path / sign).parent.mkdir()
        (tmp_path / sign).write_text(json.dumps({}))
        with pytest.raises(bnspark.InputError, match=f"{name} table"):
            fit(NET, tmp_path / inside)


@pytest.mark.skipif(not hasattr(pa, "decimal32"), reason="older versions of pyarrow lack these types")
@pytest.mark.parametrize("kind", ["float16", "decimal32", "decimal64"])
def test_narrow_numbers(fit, tmp_path, kind):
    datatype = pa.float16() if kind == "float16" else getattr(pa, kind)(5, 2)
    column = pa.array(["0.7", "2", "2", None]).cast(datatype)
    path = write(tmp_path / "cases.parquet", {"X": column, "n": pa.array(["1", "2", "3", "4"]).cast(datatype)})
    model = fit("[X]", path, frequency_weight="n").model
    assert ([float(state) for state in model["X"].states], model["X"].counts.tolist()) == ([0.7, 2], [[1, 5]])
    assert counts(fit("[X]", path, cuts="X=0.7,1"), "X") == [0, 1, 2]
    bnspark.predict(model, path, impute=True, out=tmp_path / "out", engine="local")
    assert pq.read_table(tmp_path / "out")["X"].to_pylist() == [*column.to_pylist()[:3], 2]
