"""Each command gives one answer for any container, chunking, number of threads, and order of rows and columns."""

import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.checks import CHECKS, applies
from tests.support.forms import FORMS, TRUTH, laid_out, logical
from tests.support.oracle import enumerated

logical = cache(logical)

# Thresholds are lowered, so that a small table has chunks on both sides of each. The thorough tests keep them.
THRESHOLDS = {
    "sources.batches._FEWEST_ROWS": 100,
    "sources.batches._BATCH_CELLS": 8_000,
    "sources.files._TASK_CELLS": 3_000,
    "sources.delimited.rows._BLOCK_BYTES": 4_000,
    "inference.per_case._STREAM_UNITS": 200,
    "local.sources._FEWEST_CELLS": 1_000,
    "local.engine._THREAD_BYTES": 500,
    "search.counting._BLOCK_CELLS": 2_000,
    "engine.PARTITION_BYTES": 2_000,
}
SIZES = [0, 1, 30, 99, 100, 101, 499, 700]


@pytest.fixture
def run(request, monkeypatch, threads, tmp_path):
    seed = zlib.crc32(request.node.name.encode())
    threads(1 + seed % 8)
    for name, value in THRESHOLDS.items():
        monkeypatch.setattr(f"bnspark.{name}", value)

    def run(check, form, rows, is_complete=False):
        codes, table = logical(rows, is_complete)
        cases, options = FORMS[form](*laid_out(table, seed, tmp_path / "cases", SIZES))
        assert applies(check, cases)
        CHECKS[check](codes, cases, options, tmp_path)

    return run


def pairs(*checks):
    with_rows = ("arrow", "pandas")
    return [(check, form) for check in checks for form in FORMS if check != "query" or form.startswith(with_rows)]


@pytest.mark.parametrize(("check", "form"), pairs(*CHECKS))
def test_a_table_with_gaps(run, check, form):
    run(check, form, 3_000)


def check_logistic(codes, cases, options, folder):
    """With one parent the form is saturated, so it ends where the enumerated counts give its own table again."""
    bare = TRUTH.with_variables(each.with_table(None) for each in TRUTH)
    fitted = bnspark.fit(bare, cases, form="Flag=logistic", estimate="ml", tol=1e-7, restarts=1, **options).model
    plain = bnspark.Network(tuple(map(fitted.without_form, fitted)))
    counts = enumerated(plain, *np.unique(codes, axis=1, return_counts=True), keep_barren=False)[0]["Flag"]
    assert_allclose(plain["Flag"].table, counts / counts.sum(axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("form", list(FORMS)[::3])
def test_a_logistic_variable(run, monkeypatch, form, is_wide):
    monkeypatch.setitem(CHECKS, "fit", check_logistic)
    if is_wide:
        monkeypatch.setattr("bnspark.network.WIDE_CELLS", 0)
    run("fit", form, 3_000)


def read_otherwise(form):
    """The others only hand their columns to Arrow, so the table with gaps shows all that they add."""
    return not form.startswith(("polars, lazy", "duckdb", "reader", "dataset", "parquet, list"))


@pytest.mark.parametrize(("check", "form"), [own for own in pairs("predict", "structure") if read_otherwise(own[1])])
def test_a_table_without_gaps(run, check, form):
    run(check, form, 2_000, is_complete=True)


@pytest.mark.parametrize(("check", "form"), pairs("fit", "predict", "evaluate", "diagnose", "query"))
def test_one_row(run, check, form):
    run(check, form, 1)


@pytest.mark.parametrize("form", FORMS)
def test_no_rows(run, form, tmp_path):
    run("predict", form, 0)
    cases, options = FORMS[form](*laid_out(logical(0)[1], 0, Path(tmp_path, "again"), SIZES))
    for command in (bnspark.fit, bnspark.evaluate):
        with pytest.raises(bnspark.InputError, match="holds no cases"):
            command(TRUTH, cases, **options)
    for command in (bnspark.diagnose, bnspark.structure):
        with pytest.raises(bnspark.InputError, match="holds no cases"):
            command(cases, exclude="row", **options)
