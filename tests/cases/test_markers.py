"""A marker of missing values is never silently a state, and a state never silently a marker."""

import pyarrow as pa
import pytest

import bnspark
from tests.support.cases import network


def fit(values, states=(), **options):
    return bnspark.fit(network({"name": "X", "states": list(states)}), pa.table({"X": values}), **options)


@pytest.mark.parametrize(
    ("doubtful", "others"),
    [
        ("NA", ["EMEA", "APAC", "LATAM"]),
        ("NA", ["EMEA", "Other"]),
        ("NA", ["EU-WEST", "ASIA PACIFIC"]),
        ("*", ["**", "***"]),
        ("*", ["+", "-", "/"]),
        ("?", ["??", "!"]),
        ("null", ["alternative"]),
        ("None", ["1", "2"]),
        (".", ["1", "2"]),
    ],
)
def test_a_value_that_may_be_either_is_refused_until_the_user_says(doubtful, others):
    values = [doubtful, *others]
    with pytest.raises(bnspark.InputError, match=r'missing="X=.+" if it is missing, or missing="X=" if'):
        fit(values)
    assert set(fit(values, missing="X=").model["X"].states) == set(values)
    assert set(fit(values, missing=f"X={doubtful}").model["X"].states) == set(others)
    assert fit(values, states=values).run["missing"] == {"X": 0}


@pytest.mark.parametrize("others", [["1", "2"], ["no", "yes"]])
@pytest.mark.parametrize("marker", ["null", "NULL", "\\N", "#N/A", "NA", "*"])
def test_markers_beside_plain_values_are_missing(marker, others):
    assert fit([marker, *others]).model["X"].states == tuple(others)


def test_each_default_marker_is_counted():
    values = pa.chunked_array([["Asia", "NA", " NA", None], ["?", "NA", "", "Europe"]])
    result = fit(values)
    assert result.run["markers"] == {"X": {"?": 1, "NA": 3}}
    assert '"?" in 1 cell, of X (1); "NA" in 3 cells, of X (3)' in str(result)
    assert fit(["1", "?", "3"], cuts="X=2").run["markers"] == {"X": {"?": 1}}
    assert fit(values, missing=["?", "NA"]).run["markers"] == {}


def test_a_doubtful_marker_is_refused_in_later_cases_too():
    with pytest.raises(bnspark.InputError, match='missing="X=NA"'):
        bnspark.update(fit(["EMEA", "APAC"]), pa.table({"X": ["NA"]}), batch_id=1)
