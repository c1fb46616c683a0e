"""One logical table in many physical forms.

A *form* takes an Arrow table and a `Layout`, and gives the cases and the options that read them. To cover another
container, add a form. To cover another kind of column, add a variable to `TRUTH` and its values to `VALUES`.
"""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from bnspark.network import Network, Variable
from tests.support.oracle import random_codes

TRUTH = Network(
    (
        Variable("Site", ("east", "west"), (), [[0.35, 0.65]]),
        Variable("Size", ("1", "2", "10"), ("Site",), [[0.7, 0.2, 0.1], [0.08, 0.3, 0.62]]),
        Variable("Flag", ("false", "true"), ("Size",), [[0.9, 0.1], [0.45, 0.55], [0.12, 0.88]]),
        Variable("Colour", ("blå", "dark red", "white"), ("Flag",), [[0.75, 0.2, 0.05], [0.1, 0.27, 0.63]]),
        Variable("Age", ("young", "old"), ("Site",), [[0.85, 0.15], [0.2, 0.8]], bounds=(-np.inf, 40, np.inf)),
        Variable("Unasked", ("no", "yes"), ("Flag",), [[0.6, 0.4], [0.3, 0.7]]),
    )
)
VALUES = {"Size": [1, 2, 10], "Flag": [False, True], "Age": [18.5, 71.25]}  # Other columns hold the states' names.
MISSING = {"Site": 0, "Size": 0.3, "Flag": 0.2, "Colour": 0.25, "Age": 0.1, "Unasked": 1}


class Layout(NamedTuple):
    random: np.random.Generator
    folder: Path
    ends: list[int]  # of the chunks, from 0


def logical(rows, is_complete=False):
    """The codes as [variable, row], and the table, whose column `row` numbers the rows."""
    rates = np.array([[MISSING[name] == 1 if is_complete else MISSING[name]] for name in TRUTH.names])
    codes = random_codes(TRUTH, np.random.default_rng(rows), rows, rates)
    columns = {
        each.name: pa.array(VALUES.get(each.name, each.states)).take(pa.array(own, mask=own < 0))
        for each, own in zip(TRUTH, codes, strict=True)
    }
    return codes, pa.table(columns | {"row": np.arange(rows)})


def laid_out(table, seed, folder, sizes):
    """The table with its rows and columns in another order, and chunks whose sizes are drawn from those given."""
    random = np.random.default_rng(seed)
    table = table.take(random.permutation(len(table))).select(random.permutation(table.num_columns).tolist())
    ends = [0]
    while len(ends) == 1 or ends[-1] < len(table):
        ends.append(min(len(table), ends[-1] + random.choice(sizes)))
    return table, Layout(random, folder, ends)


def chunks(table, layout):
    return [table[start:stop] for start, stop in pairwise(layout.ends)]


def _arrow(retype):
    def form(table, layout):
        parts = (
            {name: retype(part[name].combine_chunks()) for name in part.column_names} for part in chunks(table, layout)
        )
        return pa.concat_tables(map(pa.table, parts)), {}

    return form


def _narrow(column):
    other = {pa.string(): pa.large_string(), pa.int64(): pa.uint32(), pa.float64(): pa.float32()}
    return column.cast(other.get(column.type, column.type))


def _pandas(convert):
    """Chunks are converted apart and concatenated, as in a loop over files. So the index repeats."""
    return lambda table, layout: (pandas.concat([convert(part) for part in chunks(table, layout)]), {})


def _nullable(table):
    dtypes = {pa.int64(): "Int64", pa.float64(): "Float64", pa.bool_(): "boolean", pa.string(): "string"}
    return table.to_pandas(types_mapper=lambda datatype: pandas.api.types.pandas_dtype(dtypes[datatype]))


def _files(extension, write, **options):
    def form(table, layout):
        layout.folder.mkdir()
        for number, part in enumerate(chunks(table, layout)):
            columns = layout.random.permutation(part.num_columns).tolist()
            write(part.select(columns), layout.folder / f"part-{number:05d}.{extension}", layout.random)
        return layout.folder, options

    return form


def _write_parquet(table, path, random):
    rows = max(1, len(table) // random.choice([1, 2, 7]))
    pq.write_table(table, path, row_group_size=rows, use_dictionary=bool(random.integers(2)))


def _partitioned(table, layout):
    for site in ("east", "west"):
        (layout.folder / f"Site={site}").mkdir(parents=True)
        part = table.filter(pa.compute.equal(table["Site"], site)).drop_columns("Site")
        _write_parquet(part, layout.folder / f"Site={site}" / "part.parquet", layout.random)
    return layout.folder, {"engine": "local"}


def parquet_files(**options):
    return _files("parquet", _write_parquet, **options)


def _polars(retype):
    def form(table, layout):
        polars = pytest.importorskip("polars")
        frame = polars.concat([polars.from_arrow(part) for part in chunks(table, layout)], rechunk=False)
        return retype(polars, frame), {}

    return form


def _lazy_categories(polars, frame):
    return frame.lazy().cast({"Site": polars.Categorical, "Colour": polars.Enum(TRUTH["Colour"].states)})


def _duckdb(table, layout):
    relation = pytest.importorskip("duckdb").from_arrow(table)
    return relation.project("* REPLACE (Colour::ENUM('blå', 'dark red', 'white') AS Colour)"), {}


def _reader(table, layout):
    batches = (batch for part in chunks(table, layout) for batch in part.to_batches())
    return pa.RecordBatchReader.from_batches(table.schema, batches), {}


def _dataset(table, layout):
    folder, _ = parquet_files()(table, layout)
    return pyarrow.dataset.dataset(folder), {}


def _file_list(table, layout):
    """The first file is named twice."""
    folder, options = parquet_files(engine="local")(table, layout)
    paths = sorted(folder.iterdir())
    return [*paths, f"{folder}/./{paths[0].name}"], options


FORMS = {
    "arrow": _arrow(lambda column: column),
    "arrow, dictionaries": _arrow(lambda column: column.dictionary_encode()),
    "arrow, other widths": _arrow(_narrow),
    "pandas, numpy": _pandas(lambda table: table.to_pandas()),
    "pandas, objects": _pandas(lambda table: pandas.DataFrame(table.to_pydict(), dtype=object)),
    "pandas, nullable": _pandas(_nullable),
    "pandas, arrow": _pandas(lambda table: table.to_pandas(types_mapper=pandas.ArrowDtype)),
    "pandas, categories": lambda table, layout: (_nullable(table).astype("category"), {}),
    "polars": _polars(lambda polars, frame: frame),
    "polars, lazy categories": _polars(_lazy_categories),
    "duckdb": _duckdb,
    "reader": _reader,
    "dataset": _dataset,
    "parquet, list": _file_list,
    "parquet": parquet_files(engine="local"),
    "parquet, partitioned": _partitioned,
    "orc": _files("orc", lambda table, path, _: pyarrow.orc.write_table(table, path), engine="local"),
    "csv": _files("csv", lambda table, path, _: pyarrow.csv.write_csv(table, path), engine="local"),
}


def as_arrow(table):
    """Any kind of table that a command returns."""
    if isinstance(table, pandas.DataFrame):
        return pa.table({name: _column(series) for name, series in table.items()})
    if hasattr(table, "toPandas"):
        return as_arrow(table.toPandas())
    if isinstance(table, pyarrow.dataset.Dataset):
        return table.to_table()
    return table.lazy().collect().to_arrow() if hasattr(table, "lazy") else pa.table(table)


def _column(series):
    values = series.astype(object).where(series.notna(), None).tolist()
    is_map = any(isinstance(each, dict) for each in values[:100])
    return pa.array(values, pa.map_(pa.string(), pa.float64()) if is_map else None)
