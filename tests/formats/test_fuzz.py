"""Any bytes give a sound network or an InputError."""

import random
import re
from contextlib import suppress

import numpy as np
import pytest

from bnspark.errors import InputError
from bnspark.formats import decode, encode, graph
from tests.formats.examples import WRITERS, assert_same, asymmetric, refusal, round_trip
from tests.support.public import public

pytestmark = pytest.mark.filterwarnings("error")

PIECES = [
    *b'( ) { } [ ] ; , | : = " \\ // /* % # < > & * -1 0 1 nan inf 1e999 1e308 999999999 null true #9'.split(),
    *[b"", b"\n", b"\xff", b"\x00", b"9" * 5000, "²".encode()],
]
SAMPLES = [
    "ChestClinic.dne",
    "agrum_commented.uai",
    "agrum_test1.net",
    "javabayes_dog-problem.bif",
    "javabayes_dog-problem.xml",
    "kabada_channels_noisymax.xdsl",
    "unbbayes_asia_XMLBIF5.xml",
]
TOML = b'[[variables]]\nname = "a"\nstates = [1, true]\nbounds = [0, 1, inf]\ntable = [0.5, 0.5]\nposition = [1, 2]\n'


def mutations(data, count):
    chance, original = random.Random(0), re.findall(rb"[\w.]+|\s+|.", data)
    for _ in range(count):
        words = list(original)
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(len(words) + 1)
            words[start : start + chance.choice([0, 1, 1, 1, 5, 50])] = [
                chance.choice(chance.choice([PIECES, original]))
            ]
        yield b"".join(words)


def check_mutations(data, name, count):
    """The intact file is read. Of the damaged ones some are refused and some read, and those can be stored."""
    assert len(decode(data, name)) > 0
    accepted = 0
    for mutation in mutations(data, count):
        try:
            network = decode(mutation, name)
        except InputError as error:
            message = str(error)
        else:
            accepted += 1
            check_sound(network, random.Random(mutation).choice(WRITERS))
            continue
        assert message.startswith(f"{name}: ")
    assert accepted < count
    assert accepted > 0 or name.endswith(".gz")  # Its checksum shows almost any damage.


def check_sound(network, extension):
    for variable in network:
        if variable.table is not None:
            assert variable.table.min() >= 0
            np.testing.assert_allclose(variable.table.sum(axis=1), 1)
    assert_same(round_trip(network, ".json"), network)
    with suppress(InputError):  # Other formats cannot hold every name.
        encode(network, extension)


@pytest.mark.parametrize("extension", [*WRITERS, ".toml", ".bif.gz"])
def test_damaged_output(extension):
    check_mutations(TOML if extension == ".toml" else encode(asymmetric(), extension), extension, 300)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_public_files(name):
    check_mutations(public(f"formats/{name}").read_bytes(), name, 150)


def test_damaged_graphs():
    accepted = 0
    for mutation in mutations(b"[a][b|a][c|a:b]", 300):
        text = mutation.decode("latin-1")
        try:
            network = graph.parse(text)
        except InputError:
            continue
        accepted += 1
        # Nothing is lost but white space and a bar with no parents after it.
        assert "".join(graph.write_graph(network).split()) == "".join(text.split()).replace("|]", "]")
    assert 0 < accepted < 300


@pytest.mark.parametrize(
    ("extension", "start", "unit", "end"),
    [
        (".json", "", "[", "]"),
        (".toml", "a = ", "[", "]"),
        (".xml", "", "<BIF>", "</BIF>"),
        (".xdsl", "", "<smile>", "</smile>"),
        (".dne", "", "a b {", "}"),
        (".net", "potential (a) { data = ", "(", ")"),
        (".bif", "probability (a) { ", "(", ")"),
        (".bif", "", "/*", ""),
        (".bif", "", '"\\', ""),
        (".dsc", "belief network probability (a) { ", "() ", ""),
    ],
)
def test_deep_nesting_and_unclosed_runs(extension, start, unit, end):
    refusal(start + unit * 30_000 + end * 30_000, extension)


@pytest.mark.parametrize(
    ("extension", "text", "message"),
    [
        (".uai", "BAYES 999999999999 2", "ends early"),
        (".uai", "BAYES 1 999999999999 1 1 0 1 1.0", "more states"),
        (".uai", "BAYES 1 2 1 1 0 999999999999 0.5", "ends early"),
        (".bif", "variable a { type discrete [ 999999999 ] { x }; }", "999,999,999 states"),
        (".dne", "bnet n { node a { numstates = 999999999; }; };", "the limit is 30,000"),
        (".dne", "bnet n {" + "node a { numstates = 30000; };" * 9999 + "};", "states in all"),
        (".xml", '<!DOCTYPE BIF [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><BIF>&b;</BIF>', "entities"),
        (".xdsl", '<!DOCTYPE smile [<!ENTITY a SYSTEM "other.txt">]><smile>&a;</smile>', "entities"),
    ],
    ids=lambda value: value[:20],
)
def test_huge_declared_sizes(extension, text, message):
    assert message in refusal(text, extension)


def test_a_default_row_cannot_make_a_huge_table():
    names = [f"p{place}" for place in range(41)]
    text = "".join(f"variable {name} {{ type discrete [2] {{x, y}}; }}" for name in names)
    message = refusal(text + f"probability ({' '.join(names)}) {{ default 0.5 0.5; }}", ".bif")
    assert '"p0" would have 2,199,023,255,552 cells' in message
