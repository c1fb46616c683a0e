"""Values, states, markers and columns, through `fit`."""

import unicodedata
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import network, table

NAN = float("nan")


def fitted(values, states=(), **options):
    cases = values if isinstance(values, pd.DataFrame | pa.Table) else pa.table({"X": values})
    return bnspark.fit(network({"name": "X", "states": list(states)}), cases, **options).model["X"]


@pytest.mark.parametrize(
    ("values", "states", "counts"),
    [
        ([0.0, 1.0, 1.0, NAN, None], ["0", "1"], [1, 2]),
        (pa.array([0.1, 0.1, 2], pa.float32()), ["2", "0.1"], [1, 2]),
        (pa.array(np.array([0.1, 0.1, 4100, NAN], np.float16)), ["4100", "0.1"], [1, 2]),
        ([1, 2, 2], ["1", "2"], [1, 2]),
        ([2, 0, 0, 1, 1, 1], ["2", "0", "1"], [1, 2, 3]),
        (pa.array([-128, 127, 127, None], pa.int8()), ["-128", "127"], [1, 2]),
        (pa.array([2**64 - 1, 0, 0], pa.uint64()), [str(2**64 - 1), "0"], [1, 2]),
        ([Decimal("1.00"), Decimal("2.50")], ["1", "2.5"], [1, 1]),
        ([True, False, False, None], ["True", "False"], [1, 2]),
        ([True, False, False], ["false", "true"], [2, 1]),
        ([True, False, False], ["yes", "no"], [1, 2]),
        (["None", "NA", "NA", " NA ", "?", None], ["None", "NA"], [1, 3]),
        (["a", "", " ", " ? ", "*", "NA", "N/A", "NaN"], ["a", "b"], [1, 0]),
        (["High", " high ", "LOW"], ["High", "Low"], [2, 1]),
        ([unicodedata.normalize("NFD", "größer")], ["größer", "kleiner"], [1, 0]),
        (["a", "A", "A"], ["a", "A"], [1, 2]),
        (["01", "1", "1"], ["01", "1"], [1, 2]),
        ([b"a", b"b", b"b"], ["a", "b"], [1, 2]),
        ([date(2020, 1, 2)], ["2020-01-02", "2020-01-03"], [1, 0]),
        (pa.array(["b", "a", None, "a", "b", "b"], pa.large_string())[1:], ["a", "b"], [2, 2]),
        (
            pa.DictionaryArray.from_arrays(pa.array([2, 1, None, 3], pa.int8()), ["unused", "a", "b", None]),
            "ab",
            [1, 1],
        ),
        (
            pa.chunked_array([pa.array(["a", "b"]).dictionary_encode(), pa.array(["b"]).dictionary_encode()]),
            "ab",
            [1, 2],
        ),
        (pd.DataFrame({"X": [1, "2", 2, "?", None], "other": [[], {}, 1, 2, 3]}), ["1", "2"], [1, 2]),
        (pd.DataFrame({"X": pd.array([1, None, 2], dtype="Int64")}), ["1", "2"], [1, 1]),
    ],
)
def test_values_fit_states(values, states, counts):
    assert_allclose(fitted(values, states).counts, [counts])


@pytest.mark.parametrize(
    "states",
    [
        ["-1", "2", "10"],
        ["a2", "a10", "B1"],
        ["(-inf, 0]", "(0, 5]", "(5, 10]", "(10, inf)"],
        ["<5", "5-12", "12+"],
        ["<7.5", ">=7.5"],
        ["None", "some"],
    ],
)
def test_states_from_the_data_come_in_natural_order(states):
    assert fitted([*reversed(states), "?"]).states == tuple(states)


def test_states_from_the_data_ignore_unused_values():
    assert fitted([0.0, 1.0, NAN, None]).states == ("0", "1")
    assert fitted(pa.array(["a"], getattr(pa, "string_view", pa.large_string)())).states == ("a",)
    assert fitted(pd.DataFrame({"X": pd.cut([7, 1, NAN], [0, 5, 10])})).states == ("(0, 5]", "(5, 10]")
    assert fitted([unicodedata.normalize("NFD", " größer")]).states == ("größer",)
    assert fitted([unicodedata.normalize(form, "é") for form in ("NFC", "NFD")]).counts.tolist() == [[2]]
    assert fitted([1, 5]).states == ("1", "5")
    assert fitted(pa.table({"X": pa.DictionaryArray.from_arrays([1], ["a", "b"])})).states == ("b",)


@pytest.mark.parametrize(
    ("values", "states", "options", "message"),
    [
        (
            ["yes", "yse", "yse", "n/k"],
            ["yes", "no"],
            {},
            r'"X" holds 3 values that fit no state: "yse" \(2\), "n/k" \(1\)',
        ),
        ([0, 1], ["low", "high"], {}, "2 values that fit no state"),
        ([0, 1], ["True", "False"], {}, "2 values that fit no state"),
        ([0.5], ["0", "1"], {}, r'"0.5" \(1\)'),
        (["None"], ["a", "b"], {}, '"None"'),
        (["?"], ["a", "b"], {"missing": "-"}, r'"\?"'),
        ([f"id{n}" for n in range(500)], ["a"], {}, "at least 500 values"),
        (["ab"], ["Ab", "aB"], {}, 'fits more than one state: "Ab", "aB"'),
        (["yes", "Yes"], [], {}, 'differ only in spelling: "Yes", "yes"'),
        (["a b", "a\xa0b"], [], {}, "differ only in spelling"),
        (["1", "1.0"], [], {}, "differ only in spelling"),
        (["yes", "n/a", "N/A"], [], {}, 'differ only in spelling: "N/A", "n/a"'),
        (np.arange(200) / 2, [], {}, 'bins="X=K"'),
        (["a", "{a, b}"], ["a", "b"], {"unknown": "missing"}, "not the name of a single state"),
        (["US", "EU", "APAC", "NA"], [], {}, 'missing="X=NA"'),
        (np.arange(50_000), [], {}, '"X" holds at least 50,000 distinct values'),
        (pa.nulls(3), [], {}, 'hidden="X=K"'),
        (pa.array([], pa.string()), [], {}, "holds no cases"),
        (pa.array([], pa.string()), ["a"], {}, "holds no cases"),
        ([[1]], ["a"], {}, "has the type list"),
        ([datetime(2020, 1, 1)], ["a"], {}, "has the type timestamp"),
        ([b"\xff"], ["a"], {}, "not UTF-8"),
        (["a"], ["a"], {"map": "X:b=c"}, 'names the state "c"'),
    ],
)
def test_bad_values_are_refused(values, states, options, message):
    with pytest.raises(bnspark.InputError, match=message):
        fitted(values, states, **options)


def test_markers_replace_the_default_ones():
    regions = ["US", "EU", "NA", ""]
    assert fitted(regions, missing="X=").states == ("EU", "NA", "US")
    assert fitted(regions, missing="X=NA").states == ("EU", "US")
    assert fitted([1.0, -999.0], missing=-999).states == ("1",)
    assert fitted(["a", "-"], missing={"X": "-"}).states == ("a",)


def test_unknown_values_can_be_missing_and_are_reported():
    result = bnspark.fit(network({"name": "X", "states": ["a", "b"]}), table("X", "a", (2, "c")), unknown="missing")
    assert (result.run["missing"], result.run["unknown_values"]) == ({"X": 2}, {"X": 2})


def test_values_are_renamed():
    assert_allclose(fitted([1, 2, 2], ["<5", ">=5"], map=["X:1=<5", "X:2=>=5"]).counts, [[1, 2]])
    assert fitted(["m", "male", "f"], map={"X": {"m": "male"}}).states == ("f", "male")


def test_columns_are_matched_by_name():
    cases = pa.table({"other": [0], " smoker ": ["y"], "years": ["old"]})
    assert bnspark.fit("[Age][Smoker|Age]", cases, column="Age=years").model["Smoker"].states == ("y",)
    with pytest.raises(bnspark.InputError, match=r'no column "Year".*Did you mean "years"\?.*hidden="Year"'):
        bnspark.fit("[Year]", cases)
    with pytest.raises(bnspark.InputError, match=r'more than one column.*"AB", "ab"'):
        bnspark.fit("[Ab]", pa.table({"AB": [1], "ab": [2]}))


@pytest.mark.parametrize("listed", ["A", "B", "C", "AB", "AC"])
def test_only_some_variables_list_their_states(listed):
    cases = pa.table({"A": ["a", "a"], "B": ["b", "b"], "C": ["c", "c"], "n": [2, 3]})
    graph = {"variables": [{"name": name, "states": [name.lower()] * (name in listed)} for name in "ABC"]}
    model = bnspark.fit(graph, cases, frequency_weight="n").model
    assert [(each.states, each.counts.item()) for each in model] == [(("a",), 5), (("b",), 5), (("c",), 5)]
