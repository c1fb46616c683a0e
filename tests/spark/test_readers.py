"""What only Spark reads: tables, other sources, JSON Lines and conditions."""

import json

import pytest

import bnspark
from tests.sources.test_formats import CLEAN, NET, assert_clean, saved
from tests.support.cases import write

ROWS = [("01", "x", 1), ("01", "y, z", 1), ("2", "x", 1), ("2", "x", 1), ("2", None, 1), ("9", "z", 0)]
SCHEMA = "A string, `B b` string, Keep int"
COLUMNS = dict(zip(("A", "B b", "Keep"), zip(*ROWS, strict=True), strict=True))

pytestmark = pytest.mark.usefixtures("spark")


def test_a_catalog_table(spark):
    spark.createDataFrame(ROWS, SCHEMA).createOrReplaceTempView("cases")
    assert_clean(bnspark.fit(NET, table="cases", where="keep = 1"))
    with pytest.raises(bnspark.InputError, match="nowhere"):
        bnspark.fit(NET, table="nowhere")
    with pytest.raises(bnspark.InputError, match="kept"):
        bnspark.fit(NET, table="cases", where="kept = 1")


def test_json_lines(tmp_path):
    lines = [{"A": a if a == "01" else int(a), "B b": b} if b else {"A": 2} for a, b, _ in ROWS[:5]]
    path = saved(tmp_path / "cases.jsonl", "\n".join(map(json.dumps, lines)).encode())
    assert_clean(bnspark.fit(NET, path))
    with pytest.raises(bnspark.InputError, match=r"(?i)json|malformed"):
        bnspark.fit(NET, saved(path, path.read_bytes() + b'\n{"A": '))


def test_a_condition_on_parquet_sees_other_columns_and_partitions(tmp_path):
    for day in (9, 10):
        write(tmp_path / f"day={day}" / "part.parquet", COLUMNS)
    result = bnspark.fit(NET, tmp_path, where="keep = 1 AND day > 9")
    assert_clean(result)
    assert result.run["path"]["scan"] == "spark"


def test_a_condition_on_text_sees_markers_as_null(tmp_path):
    path = saved(tmp_path / "cases.csv", b'A,B b,Age\n01,x,1\n01,"y, z",2.5\n2,x,3\n2,x,4\n2,,5\n9,z,?\n9,z,0.5\n')
    assert_clean(bnspark.fit(NET, path, where="double(age) >= 1"))
    with pytest.raises(bnspark.InputError, match="row 6 below the header"):
        bnspark.fit(NET, saved(path, CLEAN.encode() + b"short\n"), where="note IS NULL")


def test_a_condition_on_text_reads_markers_as_the_fit_does(tmp_path):
    graph = {"variables": [{"name": "Region", "states": ["NA", "EU"]}, {"name": "Age"}]}
    path = saved(tmp_path / "cases.csv", b"Region,Age\nNA,1\nEU,2\nNA,-1\n?,3\n")
    assert bnspark.fit(graph, path, where="Region = 'NA' AND double(Age) < 30", missing="Age=-1").run["cases"] == 1


def test_json_in_folders_with_a_read_option(tmp_path):
    for name in ("plain/0.jsonl", "plain/more/0.jsonl", "parted/A=01/0.jsonl", "parted/A=02/0.jsonl"):
        (tmp_path / name).parent.mkdir(parents=True)
        saved(tmp_path / name, b'{"B": 1}')
    assert bnspark.fit("[B]", tmp_path / "plain", read_option="allowComments=true").run["cases"] == 2
    assert bnspark.fit("[A]", tmp_path / "parted").model["A"].states == ("01", "02")


def test_bins_from_a_dataframe(spark):
    model = bnspark.fit("[id]", spark.range(1, 101, numPartitions=3), bins="id=4").model
    assert model["id"].bounds[1:-1] == (26, 51, 76)


def test_another_source_and_a_table_folder_go_through_their_connector(spark, tmp_path):
    datasource = pytest.importorskip("pyspark.sql.datasource", reason="sources written in Python need Spark 4")
    rows, schema = ROWS[:5], SCHEMA

    class Reader(datasource.DataSourceReader):
        def read(self, partition):
            yield from rows

    class Connector(datasource.DataSource):
        """Stands in for a connector. Its rows are not those of the folder's files."""

        name = classmethod(lambda cls: "hudi")

        def schema(self):
            return schema

        def reader(self, schema):
            return Reader()

    write(tmp_path / "table" / "part.parquet", COLUMNS)
    (tmp_path / "table" / ".hoodie").mkdir()
    spark.dataSource.register(Connector)
    assert_clean(bnspark.fit(NET, tmp_path / "table"))
    assert_clean(bnspark.fit(NET, format="hudi", read_option="password=hunter22", out=tmp_path / "out"))
    assert not any("hunter22" in path.read_text() for path in (tmp_path / "out").iterdir())
    with pytest.raises(bnspark.InputError, match="nosuch"):
        bnspark.fit(NET, format="nosuch")
    with pytest.raises(bnspark.InputError, match="delta-spark"):
        bnspark.fit(NET, tmp_path, format="delta")
