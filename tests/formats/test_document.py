"""JSON, TOML and the graph string."""

import json
from math import inf

import numpy as np
import pytest

from bnspark.errors import InputError
from bnspark.formats import encode, graph
from bnspark.formats.document import from_document, to_document
from bnspark.network import Network, Variable
from tests.formats.examples import read, refusal

DOCUMENT = {
    "format_version": 1,
    "name": "tests",
    "variables": [
        {"name": "Pr", "states": ["yes", "no"], "parents": [], "table": [[0.8, 0.2]], "counts": [[4, 1]]},
        {
            "name": "Ut",
            "label": "Größe, [a],[b]",
            "states": ["pos", "neg"],
            "bounds": [None, 0.1, None],
            "parents": ["Pr"],
            "position": [1.5, 2],
            "table": [[0.5625, 0.4375], [1 / 3, 2 / 3]],
            "prior": [[0, 0], [1e-300, 1]],
        },
    ],
    "settings": {"hidden": [], "map": {"a,b": {}}, "cuts": [[1, 2], [3]]},
    "run": {"trace": [-2.5, -1.25], "starts": [{"seed": 1}, None]},
}


def test_a_document_comes_back_as_it_was():
    network = from_document(DOCUMENT)
    assert network["Ut"].bounds == (-inf, 0.1, inf)
    assert to_document(network) == json.loads(encode(network, "x.json")) == DOCUMENT


def test_json_has_a_row_a_line():
    lines = [line.strip() for line in encode(from_document(DOCUMENT), "x.json").decode().splitlines()]
    assert {"[0.5625, 0.4375],", '"table": [[0.8, 0.2]],', '"label": "Größe, [a],[b]",'} <= set(lines)


def test_json_is_strict_and_takes_numpy_values():
    run = {"likelihood": -inf, "cases": np.int64(3), "trace": np.array([1.0, np.nan])}
    written = json.loads(encode(Network((Variable("a"),), run=run), "x.json"))
    assert written["run"] == {"likelihood": None, "cases": 3, "trace": [1.0, None]}


def test_toml_with_numbers_as_states_and_a_flat_prior():
    text = '[[variables]]\nname = "a"\nstates = [2, 0, 1.5, true]\nprior = [100, 10, 1, 0]\n[[variables]]\nname = "b"'
    network = read(text, ".toml")
    assert network["a"].states == ("2", "0", "1.5", "true")
    assert network["a"].prior.tolist() == [[100, 10, 1, 0]]
    assert network["b"].states == ()


def test_a_rounded_row_is_renormalised():
    network = from_document({"variables": [{"name": "a", "states": [1, 2, 3], "table": [0.3333] * 3}]})
    np.testing.assert_allclose(network["a"].table, 1 / 3, rtol=1e-15)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"parent": ["b"]}, 'variable "a" has the unknown key "parent". Did you mean "parents"?'),
        ({"table": [[0.5, 0.5], [1]]}, "row 2 has length 1, but row 1 has length 2"),
        ({"table": [0.5, 0.4]}, "sums to 0.9"),
        ({"table": ["0,5", "0,5"]}, "valid number, not '0,5'"),
        ({"table": [True, False]}, "valid number, not True"),
        ({"table": []}, "needs 1 x 2"),
        ({"states": "xy"}, "it should be a list, not 'xy'"),
        ({"states": [1, "1"]}, 'the state "1" more than once'),
        ({"states": ["x", None]}, 'under "states"'),
        ({"position": [1]}, 'under "position"'),
        ({"bounds": [0, 1]}, "one more than its states"),
        ({"bounds": [0, 2, 1]}, "must rise"),
        ({"bounds": [0, None, None]}, "only the first and the last may be infinite"),
    ],
)
def test_a_bad_variable_is_refused_by_name(entry, message):
    found = refusal(json.dumps({"variables": [{"name": "a", "states": ["x", "y"]} | entry]}), ".json")
    assert message in found
    assert '"a"' in found


@pytest.mark.parametrize(
    ("text", "extension", "message"),
    [
        ('{"format_version": 3, "new": 1}', ".json", "format_version 3 is newer"),
        ('{"variable": []}', ".json", 'unknown key "variable". Did you mean "variables"?'),
        ('{"variables": [{}]}', ".json", 'variable 1 needs the key "name"'),
        ('{"variables": ["a"]}', ".json", "variable 1 must be an object"),
        ('{"variables": [], "variables": []}', ".json", '"variables" more than once'),
        ("[]", ".json", "must be an object"),
        ('{\n"variables": [,]}', ".json", "line 2"),
        ("\n[[variables]", ".toml", "line 2"),
    ],
)
def test_a_bad_document_is_refused(text, extension, message):
    assert message in refusal(text, extension)


def test_a_graph_string():
    network = graph.parse(" [Bt | Pr] [Pr]\n[Urine test|Pr:Bt]")
    assert {each.name: each.parents for each in network} == {"Bt": ("Pr",), "Pr": (), "Urine test": ("Pr", "Bt")}


@pytest.mark.parametrize(
    ("text", "message"),
    [("[a][b|a", r'at "\[b\|a"'), ("[a][b][c|a,b]", 'unknown parent "a,b"'), ("[a|b][b|a]", "cycle"), ("", "no var")],
)
def test_a_bad_graph_string(text, message):
    with pytest.raises(InputError, match=message):
        graph.parse(text)
