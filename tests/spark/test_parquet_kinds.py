"""Parquet as other programs write it, through both scans."""

import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bnspark
from tests.support.cases import write

pytestmark = [pytest.mark.usefixtures("spark"), pytest.mark.parametrize("scan", ["arrow", "spark"])]


def test_summary_files_are_no_cases(scan, tmp_path):
    footers = []
    for number in range(2):
        write(tmp_path / f"part.{number}.parquet", {"A": ["x", "x", "y"]}, metadata_collector=footers)
    schema = pq.read_schema(tmp_path / "part.0.parquet")
    pq.write_metadata(schema, tmp_path / "_common_metadata")
    pq.write_metadata(schema, tmp_path / "_metadata", metadata_collector=footers)
    assert bnspark.fit("[A]", tmp_path, scan=scan).model["A"].counts.tolist() == [[4, 2]]


@pytest.mark.skipif(not hasattr(pa, "decimal32"), reason="this pyarrow lacks the types")
def test_narrow_numbers(scan, tmp_path):
    tenths = pa.array([decimal.Decimal(text) for text in ("0.5", "0.5", "2.0")], pa.decimal32(3, 1))
    write(tmp_path / "0.parquet", {"A": np.array([0.5, 0.5, 2], dtype=np.float16)})
    write(tmp_path / "1.parquet", {"A": tenths})
    variable = bnspark.fit("[A]", tmp_path, scan=scan).model["A"]
    assert (variable.states, variable.counts.tolist()) == (("0.5", "2"), [[4, 2]])
