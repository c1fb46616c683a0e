"""What each writer keeps, and what it refuses."""

import gzip
import random
from dataclasses import replace
from math import inf

import pytest

from bnspark import formats
from bnspark.errors import InputError
from bnspark.formats import decode, encode, graph
from bnspark.network import Network, Variable
from tests.formats.examples import WRITERS, assert_same, asymmetric, round_trip, with_random_tables

AWKWARD = [
    *["(0, 5]", "very high", "größer", "日本", "01", "1e5", "-1", "<5", "a,b", "a;b", "a|b", "a:b", "{x}", "[y]", "#0"],
    *['say "hi"', "back\\slash", "end\\", "a//b", "/*", "*/", "50%", "&amp;", "<b>", "*", "@undef", " outer ", "="],
    *["two\nlines", "cr\r", "t\tb", "a\x00b", "a\u2028b", "\\n", "", "x" * 40, "None", "NA", "'"],
]
KEYWORDS = ["node", "net", "class", "table", "default", "property", "variable", "probability", "type", "potential"]


def random_network(seed, names, states):
    chance, variables = random.Random(seed), []
    for name in chance.sample([name for name in names if name], chance.randint(1, 5)):
        parents = chance.sample([each["name"] for each in variables], chance.randint(0, min(3, len(variables))))
        listed = chance.sample(states, chance.randint(1, 4))
        variables.append({"name": name, "states": tuple(listed), "parents": tuple(parents)})
    chance.shuffle(variables)
    return with_random_tables(variables, seed)


@pytest.mark.parametrize("extension", WRITERS)
def test_keywords_serve_as_names(extension):
    for seed in range(30):
        network = random_network(seed, KEYWORDS, KEYWORDS)
        assert_same(round_trip(network, extension), network)


@pytest.mark.parametrize("names", [KEYWORDS, AWKWARD], ids=["states", "variables and states"])
@pytest.mark.parametrize("extension", WRITERS)
def test_awkward_names_come_back_the_same_or_are_refused(extension, names):
    for seed in range(150):
        network = random_network(seed, names, AWKWARD)
        try:
            data = encode(network, extension)
        except InputError as error:
            data = None
            refusal = str(error)
        if data is None:
            assert "cannot hold" in refusal
            assert extension not in (".json", ".bif", ".uai")
        else:
            assert_same(decode(data, extension), network)


@pytest.mark.parametrize("extension", WRITERS)
def test_interval_spaced_and_accented_states(extension):
    network = Network((Variable("a", ("(0, 5]", "very high", "größer"), table=[0.2, 0.3, 0.5]),))
    if extension == ".xdsl":
        with pytest.raises(InputError, match=r'cannot hold the state "\(0, 5\]" of "a"'):
            encode(network, extension)
    else:
        assert_same(round_trip(network, extension), network)


@pytest.mark.parametrize("extension", [each for each in WRITERS if each != ".uai"])
def test_labels_positions_and_the_name_are_kept(extension):
    first, *rest = asymmetric()
    network = Network((replace(first, label='two\nlines; 5% // "x" = {y} \\'), *rest), "My net (2)")
    found = round_trip(network, extension)
    assert found.name == network.name
    assert [(each.label, each.position) for each in found] == [(each.label, each.position) for each in network]


@pytest.mark.parametrize("extension", [".json", ".bif", ".xml", ".net", ".dne"])
@pytest.mark.parametrize("bounds", [(-inf, -0.1, 1e-7, inf), (0, 0, 2.5, 1e20)])
def test_bounds_are_kept(extension, bounds):
    network = Network((Variable("a", ("low", "0 to 1", "high"), bounds=bounds),))
    [found] = round_trip(network, extension)
    assert (found.states, found.bounds, found.table) == (network["a"].states, bounds, None)


@pytest.mark.parametrize("extension", WRITERS[1:])
def test_only_json_holds_a_graph_without_states(extension):
    network = graph.parse("[a][b|a]")
    assert_same(round_trip(network, ".json"), network)
    with pytest.raises(InputError, match='needs the states of "a"'):
        encode(network, extension)


@pytest.mark.parametrize("extension", WRITERS)
def test_a_byte_order_mark_and_windows_line_ends_change_nothing(extension):
    data = b"\xef\xbb\xbf" + encode(asymmetric(), extension).replace(b"\n", b"\r\n")
    assert_same(decode(data, extension), asymmetric())


@pytest.mark.parametrize("extension", WRITERS)
def test_more_parents_than_numpy_has_axes(extension):
    parents = [{"name": f"p{place}", "states": ("x",), "parents": ()} for place in range(70)]
    child = {"name": "c", "states": ("x", "y"), "parents": tuple(each["name"] for each in parents)}
    network = with_random_tables([*parents, child])
    assert_same(round_trip(network, extension), network)


def test_the_extension_may_be_in_capitals_and_gzipped():
    data = encode(asymmetric(), "dir.json/X.BIF.GZ")
    assert gzip.decompress(data).startswith(b"network demo {")
    assert_same(decode(data, "X.Bif.gz"), asymmetric())


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (b"", "x.neta", "x.neta: the extension names no network format. Use one of .json, "),
        (b"network x {}", "x.bif.gz", "not gzipped"),
        (gzip.compress(b"network x {}", mtime=0)[:-9], "x.bif.gz", "damaged"),
        (gzip.compress(b" " * 1001, mtime=0), "x.bif.gz", "limit of 1,000 bytes"),
        (b'{\n"name": "gr\xf6\xdfer"}', "x.json", "line 2 is not UTF-8"),
        (b'{"variables": [{"name": "\\ud800"}]}', "x.json", "not UTF-8"),
        (b'node a { states = ("gr\xf6\xdfer"); }', "x.net", "not UTF-8"),
        ("network x {}".encode("utf-16"), "x.bif", "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_bytes_are_refused(data, name, message, monkeypatch):
    monkeypatch.setattr(formats, "MAX_UNZIPPED_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        decode(data, name)


def test_a_code_page_does_no_harm_in_text_that_is_not_kept():
    assert decode(b'% \xa9\nnode a { HR_Desc = "\xe9"; states = ("x"); }', "x.net")["a"].states == ("x",)


def test_toml_is_not_written():
    with pytest.raises(InputError, match="read but not written"):
        encode(asymmetric(), "x.toml")
