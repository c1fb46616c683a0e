"""Each format's own constructs, in small files with hand-computed tables."""

from math import inf

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bnspark.formats import encode
from bnspark.network import Network, Variable
from tests.formats.examples import assert_same, asymmetric, load, read, refusal

BIF = """network n {}
variable b { type discrete [2] {u, v}; }
variable a { type discrete [3] {x, y, z}; }
variable c { type discrete [2] {no, yes}; }
probability (c | b, a) { %s }"""
DSC = """belief network "n" { version = 1.0; }
node b { name = "The b"; type = discrete[2] {"u", "v"}; position = (10, 20); }
node a { type : discrete [ 3 ] = { "x", "y", "z" }; }
node c { type : discrete [ 2 ] = { "no", "yes" }; }
probability (c | b, a) { %s }"""
NET = """node b { states = ("u" "v"); } discrete node a { states = ("x" "y" "z"); }
node c { states = ("no" "yes"); } potential (c | b a) { %s }"""
DNE = """bnet n { node b { states = (u, v); }; node a { states = (x, y, z); };
node Caption { kind = CONSTANT; discrete = FALSE; };
node c { states = (no, yes); inputs = (, named); parents = (b, a); %s }; };"""
XDSL = """<smile><nodes>
<cpt id="b"><state id="u"/><state id="v"/><probabilities>0.5 0.5</probabilities></cpt>
<cpt id="a"><state id="x"/><state id="y"/><state id="z"/><probabilities>1 0 0</probabilities></cpt>
<{0} id="c"><state id="yes"/><state id="no"/><parents>b a</parents>{1}</{0}></nodes></smile>"""
XML = """<BIF><NETWORK><VARIABLE><NAME>b</NAME><VALUE>u</VALUE><VALUE>v</VALUE></VARIABLE>
<VARIABLE><NAME>a</NAME><VALUE>x</VALUE><VALUE>y</VALUE><VALUE>z</VALUE></VARIABLE>
<VARIABLE><NAME>c</NAME><VALUE>no</VALUE><VALUE>yes</VALUE></VARIABLE>
<PROBABILITY><FOR>c</FOR><GIVEN>b</GIVEN><GIVEN>a</GIVEN>%s</PROBABILITY></NETWORK></BIF>"""

RISING = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
ONE_APART = [0.5, 0.5, 0.5, 0.1, 0.5, 0.5]
CERTAIN = [0, 1, 1, 0, 0, 1]
# A leak of 0.1, and causes b=v of 0.8, a=y of 0.5 and a=z of 0.6: "no" needs each of them to fail.
NOISY_OR = 1 - 0.9 * np.outer([1, 0.2], [1, 0.5, 0.4]).ravel()

TABLES = {
    "shuffled rows": (BIF % "(v,z) .4,.6; (u,y) .8,.2; (v,x) .6,.4; (u,x) .9,.1; (v,y) .5,.5; (u,z) .7,.3;", RISING),
    "bif table": (BIF % "table .9 .8 .7 .6 .5 .4 /* yes */ .1 .2 // (u, z)\n .3 .4 .5 .6;", RISING),
    "bif default": (BIF % "(v x) .9 .1; default .5 .5;", ONE_APART),
    "bif unlearned cells": (BIF % "(v x) .9 -1; default -1 -1;", ONE_APART),
    "bif noisy-or": (BIF % "property function max; (u,x) .9 .1; (v,x) .2 .8; (u,y) .5 .5; (u,z) .4 .6;", NOISY_OR),
    "dsc default": (DSC % "default : .5, .5; (1, 0) = .9, .1;", ONE_APART),
    "dsc noisy-or": (DSC % "function : max; (0,0): .9,.1; (1,0): .2,.8; (0,1): .5,.5; (0,2): .4,.6;", NOISY_OR),
    "net weights": (NET % "data = (((9 1)(8 2)(7 3)) % u\n ((6 4)(1 1)(2 3))); experience = (1 1 1 1 1 1);", RISING),
    "net class": ("class n { inputs = (); " + NET % "data = (1 1 1 1 0 0 9 1 1 1 1 1);" + "}", ONE_APART),
    "net formula": (NET % 'model_nodes = (); model_data = (b == "u"); data = (1 0 0 1 0 1 1 0 1 0 0 1);', CERTAIN),
    "dne function": (DNE % "chance = DETERMIN; functable = ((no, yes, #1), (#0, no, yes));", CERTAIN),
    "dne undefined result": (DNE % "functable = (no, *, yes, @undef, no, yes);", [0, 0.5, 1, 0.5, 0, 1]),
    "dne undefined rows": (DNE % "probs = (*, *, .5, .5, @imposs, @imposs, .9, .1, @undef, @undef, *, *);", ONE_APART),
    "dne rows without their last": (DNE % "probs = (((.9), (.8), (.7, .3)), ((.6), (.5), (.4)));", RISING),
    "dne cell just under zero": (DNE % "probs = (1, -1.19e-7, 0, 1, 0, 1, 1, 0, 1, 0, -1.19e-7, 1);", CERTAIN),
    "net weight just under zero": (NET % "data = (2 -1.19e-7 0 1 0 1 1 0 1 0 0 1);", CERTAIN),
    "xdsl deterministic": (
        XDSL.format("deterministic", "<resultingstates>no yes yes no no yes</resultingstates>"),
        CERTAIN,
    ),
    "xdsl noisy-or": (
        XDSL.format(
            "noisymax", "<strengths>1 0 1 2 0</strengths><parameters>.8 .2 0 1 .5 .5 .6 .4 0 1 .1 .9</parameters>"
        ),
        NOISY_OR,
    ),
    "early xml rows": (
        XML
        % "<DEFAULT><TABLE>.5 .5</TABLE></DEFAULT><ENTRY><VALUE>v</VALUE><VALUE>x</VALUE><TABLE>.9 .1</TABLE></ENTRY>",
        ONE_APART,
    ),
}
MISTAKES = [
    (BIF % "(u, x) .5 .5;", 'table of "c", there is no row for b=u, a=y'),
    (BIF % "(u, x) .5 .5; (u, x) .5 .5;", "line 5 repeats"),
    (BIF % "(x, u) .5 .5;", 'line 5 names "x", but "b" has u, v'),
    (BIF % "(u) .5 .5;", "1 state for 2 parents"),
    (BIF % "(u, x) 1;", "1 number for 2 states"),
    (BIF % "default .5 .4;", "sums to 0.9"),
    (BIF % "default .5 half;", "'half' is not a number"),
    (BIF % "table .5 .5;", "found 2 numbers, but the states call for 12"),
    (BIF % "} probability (c) {", '"c" is defined more than once'),
    (BIF % "} probability (cc) {", '"cc" has a table but is not declared'),
    (BIF % "} probability (b | c) {", "cycle"),
    (BIF % "\n/*\n*/ oops;", 'line 7: "oops; }" is not valid BIF'),
    (BIF[:-4], "ends early"),
    (BIF % "} variable t { type continuous;", '"t" is of the kind "continuous"'),
    (DSC % "(2, 0) : .5, .5;", 'names "2", but "b" has 0, 1'),
    (NET % 'model_nodes = (); model_data = (b == "u");', "a formula but no numbers"),
    (NET % "data = (-2 -2 1 1 1 1 1 1 1 1 1 1);", "negative"),
    (NET % "} potential (a b) {", "exactly one node"),
    (NET % "" + "instance i : other (x = a; y = b);", '"i" is of the kind "instance"'),
    (NET % "" + "utility u {}", '"u" is of the kind "utility"'),
    (DNE % 'equation = "c (b) = b";', "a formula but no numbers"),
    (DNE % "functable = (no, no, no, no, no, maybe);", '"maybe" is not one of its states'),
    (DNE % "probs = ((.9, .1), (.8, .2), (.7, .3));", "found 6 numbers, but the states call for 12"),
    (DNE % "probs = (((1.2), (.8), (.7)), ((.6), (.5), (.4)));", "sums to 1.2"),
    (DNE % "probs = (1, -1e-3, 0, 1, 0, 1, 1, 0, 1, 0, 0, 1);", "is negative"),
    ('<BIF VERSION="0"><NETWORK><VARIABLES><VAR NAME="a"/></VARIABLES></NETWORK></BIF>', "UnBBayes' early XML"),
    (DNE % "delays = ((0), (1));", '"c" has a link with a delay'),
    ("BAYES 2 2 1 2 1 0 2 0 1 2 0.5 0.5 2 0.9 0.1", "evidence is cut into the tables"),
    (DNE % "discrete = FALSE;", '"c" is of the kind "continuous"'),
    (XDSL.format("noisyadder", ""), '"c" is a noisy adder'),
    (XDSL.format("deterministic", "<resultingstates>no</resultingstates>"), "found 1 result"),
    (XDSL.format("noisymax", f"<strengths>0 0</strengths><parameters>{'0 1 ' * 6}</parameters>"), 'state of "b" once'),
    (XDSL.replace("</smile>", "<dynamic/></smile>").format("cpt", ""), "dynamic network"),
    (XML.replace("<VARIABLE>", '<VARIABLE TYPE="decision">'), '"b" is of the kind "decision"'),
    (XML.replace("BIF>", "html>"), 'root element is "html"'),
    ("BAYES 1 2 1 1 0 2 0.5 0.4", "sums to 0.9"),
    ("BAYES 1 2 1 1 1 2 0.5 0.5", "needs one scope"),
    ("BAYES 1 2 1 1 0 2 0.5 0.5 0.5", "after the last table"),
    ('BAYES 1 2 1 1 0 2 0.5 0.5\n# variable and states: ["a", "x"]', "do not fit"),
]


def extension_of(text):
    starts = {"network": ".bif", "belief": ".dsc", "bnet": ".dne", "<smile": ".xdsl", "<": ".xml", "BAYES": ".uai"}
    return next((extension for start, extension in starts.items() if text.startswith(start)), ".net")


@pytest.mark.parametrize("name", TABLES)
def test_the_probability_of_yes(name):
    text, expected = TABLES[name]
    network = read(text, extension_of(text))
    assert network.names == ("b", "a", "c")
    assert_allclose(network["c"].table[:, network["c"].states.index("yes")], expected)


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_is_refused_with_its_place(text, message):
    assert message in refusal(text, extension_of(text))


def test_a_netica_root_may_leave_out_its_last_probability():
    assert_allclose(read("bnet n { node a { states = (x, y); probs = (0.2); }; };", ".dne")["a"].table, [[0.2, 0.8]])


@pytest.mark.parametrize("line_end", ["\r", "\r\n"])
@pytest.mark.parametrize(
    ("extension", "comment"),
    [(".bif", "// a"), (".dsc", "// a"), (".dne", "// a"), (".net", "% a"), (".uai", "# a"), (".xml", "<!-- a -->")],
)
def test_any_line_end_closes_a_comment(extension, comment, line_end):
    first, *rest = encode(asymmetric(), extension).decode().splitlines()
    assert_same(read(line_end.join([first, comment, *rest, ""]), extension), asymmetric())


def test_toml_and_line_numbers_with_carriage_returns():
    assert read('# two\r[[variables]]\rname = "a"\r[[variables]]\rname = "b"\r', ".toml").names == ("a", "b")
    assert "line 6" in refusal((BIF % "\noops;").replace("\n", "\r"), ".bif")


def test_genies_noisy_max_is_the_highest_of_its_causes():
    # direct_sales and channel in their first states. The leak is certain of the last state, "no".
    first, second = [0.4799, 0.52, 0.0001], [0.5, 0.5, 0]
    expected = np.zeros(3)
    for (one, other), probability in np.ndenumerate(np.outer(first, second)):
        expected[min(one, other)] += probability
    table = load("formats/kabada_channels_noisymax.xdsl")["own_shop_type"].table
    assert_allclose(table[[0, 5, 23]], [expected, first, [0, 0, 1]], atol=1e-15)


def test_bif_states_with_spaces_and_brackets_but_no_quotes():
    text = """variable a { type discrete [ 2 ] { very low, (0_5] }; } variable b { type discrete [ 2 ] { x, y }; }
    probability ( b | a ) { ((0_5]) 0.25, 0.75; (very low) 1.0, 0.0; }"""
    network = read(text, ".bif")
    assert network["a"].states == ("very low", "(0_5]")
    assert network["b"].table.tolist() == [[1, 0], [0.25, 0.75]]


def test_hugin_says_when_it_scales_rows(caplog):
    assert_allclose(load("formats/agrum_test1.net")["C1"].table, [[6 / 14, 8 / 14]])
    assert '"C1" to sum to 1' in caplog.text


@pytest.mark.parametrize(
    ("fields", "states", "bounds"),
    [
        (
            'states = ("" ""); subtype = interval; state_values = (-infinity 0.5 2);',
            ("[-inf, 0.5)", "[0.5, 2)"),
            (-inf, 0.5, 2),
        ),
        (
            'states = ("0 - 1" "1 - inf"); subtype = interval; state_values = (0 1 infinity);',
            ("0 - 1", "1 - inf"),
            (0, 1, inf),
        ),
        ('states = ("" ""); subtype = number; state_values = (2 10);', ("2", "10"), None),
        ('states = ("" ""); subtype = boolean;', ("false", "true"), None),
    ],
)
def test_hugins_subtypes(fields, states, bounds):
    [found] = read(f"node a {{ {fields} }}", ".net")
    assert (found.states, found.bounds) == (states, bounds)


@pytest.mark.parametrize(
    ("fields", "states", "bounds"),
    [
        ("discrete = FALSE; levels = (-INFINITY, 0, 5);", ("[-inf, 0)", "[0, 5)"), (-inf, 0, 5)),
        ("discrete = FALSE; states = (low, high); levels = (0, 1, INFINITY);", ("low", "high"), (0, 1, inf)),
        ("discrete = TRUE; levels = (2, 10);", ("2", "10"), None),
        ('numstates = 2; statetitles = (, "very \\\n\t\thigh");', ("state0", "very high"), None),
    ],
)
def test_neticas_levels_and_titles(fields, states, bounds):
    [found] = read(f"bnet n {{ define node Base {{ {fields} }}; node a (Base) {{ }}; }};", ".dne")
    assert (found.states, found.bounds) == (states, bounds)


def test_neticas_falling_levels_are_turned_round_in_every_table():
    network = read(
        """bnet n {
        node a { discrete = FALSE; states = (hot, mild, cold); levels = (30, 20, 10, 0); probs = (0.5, 0.3, 0.2); };
        node b { discrete = FALSE; levels = (2, 1, 0); parents = (a); functable = (2, #0, 0.5); };
        };""",
        ".dne",
    )
    assert (network["a"].states, network["a"].bounds) == (("cold", "mild", "hot"), (0, 10, 20, 30))
    assert network["a"].table.tolist() == [[0.2, 0.3, 0.5]]
    assert network["b"].states == ("[0, 1)", "[1, 2)")
    assert network["b"].table.tolist() == [[1, 0], [0, 1], [0, 1]]


def test_genie_gets_parents_first_and_a_place_for_each_node():
    child, parent = Variable("c", ("x",), ("p",), [[1.0]]), Variable("p", ("x",), table=[[1.0]])
    found = read(encode(Network((child, parent)), ".xdsl").decode(), ".xdsl")
    assert found.names == ("p", "c")
    assert found["p"].position[1] < found["c"].position[1]
