"""What is special to each kind of table. tests/properties shows that they all give the same answers."""

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import bnspark

COPY = bnspark.load(
    {
        "variables": [
            {"name": "x", "states": ["a", "b"], "table": [0.3, 0.7]},
            {"name": "y", "states": ["a", "b"], "parents": ["x"], "table": [[0.9, 0.1], [0.2, 0.8]]},
        ]
    }
)
CASES = pa.table({"x": ["a", "b", None], "id": [1, 2, 3]})


@pytest.fixture
def pl():
    return pytest.importorskip("polars")


@pytest.fixture
def connection():
    return pytest.importorskip("duckdb").connect()


def test_a_lazy_frame_stays_lazy(pl):
    frame = pl.LazyFrame({"x": ["a", "b", "typo"]})
    found = bnspark.predict(COPY, frame, target="y")
    assert found.collect_schema()["y_prediction"] == pl.String
    with pytest.raises(Exception, match="typo"):
        found.collect()
    found = bnspark.predict(COPY, frame.head(2), target="y")
    assert found.filter(pl.col("y_prediction") == "b").select("x").collect().rows() == [("b",)]


def test_columns_that_are_not_used_are_not_computed(pl, connection):
    frame = pl.LazyFrame({"x": ["a", "b", "b"]}).with_columns(broken=pl.col("x").cast(pl.Int64))
    relation = connection.sql("SELECT x, x::INT AS broken FROM (VALUES ('a'), ('b'), ('b')) t(x)")
    for cases in (frame, relation):
        assert_allclose(bnspark.fit("[x]", cases).model["x"].counts, [[1, 2]])


def test_polars_columns_keep_their_dtypes(pl):
    frame = pl.DataFrame(
        {"x": ["a", None], "y": [None, "b"], "*": [object(), object()]},
        {"x": pl.Enum(["z", "a"]), "y": pl.Categorical, "*": pl.Object},
    )
    found = bnspark.predict(COPY, frame, impute=True)
    assert found.dtypes == [pl.Enum(["z", "a", "b"]), pl.Categorical, pl.Object]
    assert found.select("x", "y").rows() == [("a", "a"), ("b", "b")]


def test_polars_without_maps_gets_a_struct(pl, monkeypatch):
    monkeypatch.setattr("bnspark.local.returning._has_maps", lambda: False)
    found = bnspark.predict(COPY, pl.DataFrame({"x": ["a", "b"]}), target="y")
    assert_allclose(found["y_probability"].struct.field("a"), [0.9, 0.2])


@pytest.mark.skipif(not hasattr(pa, "string_view"), reason="this pyarrow has no string views")
def test_string_views_are_imputed_and_written(pl, tmp_path):
    frame = pl.DataFrame({"x": ["a", None], "y": [None, "b"]}, {"x": pl.Categorical, "y": pl.String})
    expected = {"x": ["a", "b"], "y": ["a", "b"]}
    assert bnspark.predict(COPY, pa.table(frame), impute=True).to_pydict() == expected
    assert (
        bnspark.predict(COPY, pa.RecordBatchReader.from_stream(frame), impute=True).read_all().to_pydict() == expected
    )
    bnspark.predict(COPY, pa.RecordBatchReader.from_stream(frame), impute=True, out=tmp_path)
    assert pq.read_table(tmp_path).to_pydict() == expected


def test_a_relation_keeps_its_types_and_its_connection(connection):
    connection.execute("CREATE TABLE t AS SELECT 'a'::ENUM('b', 'a') AS x, uuid() AS id, 5::HUGEINT AS \"a.b\"")
    found = bnspark.predict(COPY, connection.table("t"), target="y")
    assert found.types[:3] == connection.table("t").types
    assert connection.sql("SHOW TABLES").fetchall() == [("t",)]
    joined = connection.sql("SELECT y_prediction, map_values(y_probability)[1] FROM found JOIN t USING (id)")
    assert joined.fetchall() == [("a", pytest.approx(0.9))]


def test_an_enum_that_lacks_an_imputed_state_becomes_text(connection):
    found = bnspark.predict(COPY, connection.sql("SELECT NULL::ENUM('a') AS x, 'b' AS y"), impute=True)
    assert found.fetchall() == [("b", "b")]


def test_a_table_that_changes_between_readings_is_refused(pl):
    sizes = iter([4, 3])
    frame = pl.LazyFrame({"x": ["a", "b"] * 2, "n": [1.0, 2.0, 3.0, 4.0]})
    shrinking = frame.map_batches(lambda rows: rows.head(next(sizes)), projection_pushdown=False)
    with pytest.raises(bnspark.InputError, match="4 rows when it was first read"):
        bnspark.structure(shrinking, bins="n=2")


def test_a_reader_is_answered_as_it_is_read():
    def generate_batches():
        yield from CASES.to_batches()
        raise AssertionError("read too far")

    found = bnspark.predict(COPY, pa.RecordBatchReader.from_batches(CASES.schema, generate_batches()), target="y")
    assert found.read_next_batch()["y_prediction"].to_pylist() == ["a", "b", "b"]


@pytest.mark.parametrize("cases", [CASES.to_batches()[0], ds.dataset(CASES).scanner()])
def test_batches_and_scanners_come_back(cases):
    assert type(bnspark.predict(COPY, cases, target="y")) is type(cases)
    assert_allclose(bnspark.fit("[x]", cases).model["x"].counts, [[1, 1]])


def test_update_and_sensitivity_take_a_reader():
    model = bnspark.fit("[x]", CASES).model
    assert_allclose(bnspark.update(model, CASES.to_reader(), batch_id="2").model["x"].counts, [[2, 2]])
    assert bnspark.sensitivity("[x]", CASES.to_reader(), withheld="x=a")["withheld"]["missing"] == pytest.approx(1 / 3)


def test_predictions_do_not_replace_the_files_of_a_dataset(tmp_path):
    bnspark.predict(COPY, CASES, target="y", out=tmp_path)
    with pytest.raises(bnspark.InputError, match="holds the cases"):
        bnspark.predict(COPY, ds.dataset(tmp_path), target="x", out=tmp_path, overwrite=True)


def test_a_table_with_labels():
    model = bnspark.load("conf/wet-grass.toml")
    first, second = model["Grass"].parents
    given = {first: model[first].states[0], second: model[second].states[1]}
    assert model.frame("Grass").index.names == [first, second]
    assert (
        model.frame("Grass").loc[tuple(given.values()), "wet"]
        == model["Grass"].table[1, model["Grass"].states.index("wet")]
    )
    assert COPY.frame("y").loc["b", "a"] == 0.2
    assert COPY.frame("x").to_dict("records") == [{"a": 0.3, "b": 0.7}]


def test_polars_integers_that_arrow_lacks_are_read(pl):
    frame = pl.DataFrame({"x": pl.Series([2**100, 1, 1], dtype=pl.Int128)})
    variable = bnspark.fit("[x]", frame).model["x"]
    assert dict(zip(variable.states, variable.counts[0], strict=True)) == {"1": 2, str(2**100): 1}


def test_duckdb_types_that_arrow_would_change_come_back_whole(connection):
    columns = f"'101'::BIT AS bits, '12:00:00+02'::TIMETZ AS noon, {2**128 - 1}::UHUGEINT AS huge"
    relation = connection.sql(f"SELECT 'a' AS x, {columns}")
    found = bnspark.predict(COPY, relation, target="y")
    assert found.types[:4] == relation.types
    assert found.select("bits::TEXT, noon::TEXT, huge::TEXT").fetchall() == [("101", "12:00:00+02", str(2**128 - 1))]


def test_a_spent_reader_is_no_update():
    reader = CASES.to_reader()
    model = bnspark.fit("[x]", reader)
    with pytest.raises(bnspark.InputError, match="read only once"):
        bnspark.update(model, reader, batch_id="second")
