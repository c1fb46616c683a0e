"""Learning the graph, against enumeration, bnlearn's figures and the graphs that the cases were drawn from."""

import json
from itertools import combinations, permutations, product
from math import lgamma, log

import numpy as np
import pyarrow as pa
import pytest

import bnspark
from bnspark.cli import run
from bnspark.graph.equivalence import compelled, edits
from bnspark.inference.family_counts import PackedCases, pack_cases, tally
from bnspark.network import Network, Variable
from tests.support.cases import network, write
from tests.support.oracle import as_table, random_codes, random_network
from tests.support.public import ROOT, public

GRASS = ROOT / "conf" / "wet-grass.toml"
LEARNING_TEST = "[A][C][F][B|A][D|A:C][E|B:F]"


def distance(one, other):
    return sum(map(len, edits(bnspark.load(one), bnspark.load(other)).values()))


def arcs(result):
    return {(arc["from"], arc["to"]) for arc in result.run["arcs"]}


def family_score(codes, child, parents, kind):
    sizes = codes.max(axis=1) + 1
    counts = np.zeros(sizes[[*parents, child]])
    np.add.at(counts, tuple(codes[[*parents, child]]), 1)
    rows = counts.reshape(-1, sizes[child])
    if kind in ("bic", "aic"):
        fit = sum(n * log(n / row.sum()) for row in rows for n in row if n)
        return fit - len(rows) * (sizes[child] - 1) * (log(codes.shape[1]) / 2 if kind == "bic" else 1)
    a = 1 if kind == "k2" else 1 / rows.size
    return sum(
        lgamma(a * len(r)) - lgamma(a * len(r) + r.sum()) + sum(lgamma(a + n) - lgamma(a) for n in r) for r in rows
    )


@pytest.mark.parametrize("stepwise", [False, True])
@pytest.mark.parametrize("seed", range(16))
def test_on_five_variables_it_finds_the_best_of_all_graphs(seed, stepwise, monkeypatch):
    monkeypatch.setattr("bnspark.search.parents._ALL_SUBSETS_UNTIL", 0 if stepwise else 7)
    random, kind = np.random.default_rng(seed), ["bic", "aic", "bdeu", "k2"][seed % 4]
    while len(truth := random_network(random, most=5, zeros=False, sizes=[2, 3])) < 5:
        pass
    codes = random_codes(truth, random, 400, 0.0)
    codes = np.array([np.unique(row, return_inverse=True)[1] for row in codes])
    subsets = [each for size in range(5) for each in combinations(range(5), size)]
    scores = {(c, p): family_score(codes, c, p, kind) for c in range(5) for p in subsets if c not in p}
    best = max(
        sum(max(scores[child, p] for p in subsets if set(p) <= set(order[:at])) for at, child in enumerate(order))
        for order in permutations(range(5))
    )
    found = bnspark.structure(as_table(truth, codes), score=kind).run["score"]
    assert best - (3 if stepwise else 1e-8) <= found <= best + 1e-8


@pytest.mark.parametrize("seed", range(20))
def test_an_arc_is_compelled_just_where_all_equivalent_graphs_agree(seed):
    graph = random_network(np.random.default_rng(seed), most=6)
    own = [(parent, each.name) for each in graph for parent in each.parents]

    def colliders(arcs):
        joined = set(map(frozenset, arcs))
        return {(a, b, c) for (a, c), (b, d) in product(arcs, arcs) if c == d and a < b and {a, b} not in joined}

    equivalent = []
    for order in permutations(graph.names):
        turned = [tuple(sorted(arc, key=order.index)) for arc in own]
        equivalent += [turned] if colliders(turned) == colliders(own) else []
    assert compelled(graph) == {arc: all(arc in each for each in equivalent) for arc in own}
    other = Network(tuple(Variable(n, (), tuple(p for p, c in equivalent[-1] if c == n)) for n in graph.names))
    assert distance(graph, other) == 0


@pytest.mark.parametrize(
    ("score", "expected"),
    [("bic", -24006.7342325), ("aic", -23873.1317721), ("bdeu", -24028.0947784), ("k2", -23958.6953378)],
)
def test_learning_test_gives_its_known_class_and_bnlearns_score(score, expected):
    required = ["A:B"] * (score == "k2")  # K2 alone tells equivalent graphs apart, and prefers the other direction.
    result = bnspark.structure(public("cases/learning.test.csv"), score=score, require=required, engine="local")
    assert (distance(result, LEARNING_TEST), result.run["score"]) == (0, pytest.approx(expected, abs=1e-6))
    assert [arc["direction_decided"] for arc in result.run["arcs"] if {arc["from"], arc["to"]} == {"A", "B"}] == [False]


def test_alarm_whatever_the_order_of_the_columns():
    truth = bnspark.load(public("networks/alarm.bif"))
    cases = bnspark.sample(truth, 100_000)
    one, other = (bnspark.structure(cases.select(np.random.default_rng(s).permutation(37).tolist())) for s in (0, 1))
    assert (arcs(one), distance(one, truth) <= 5) == (arcs(other), True)


def test_values_that_are_missing_by_what_was_observed_make_no_false_arc():
    """A and B are independent. C is recorded mostly where they agree, so they agree in the complete rows."""
    random = np.random.default_rng(0)
    a, b = random.integers(0, 2, (2, 20_000))
    c = np.where(random.random(20_000) < 0.85, a, 1 - a)
    cases = pa.table({"A": a, "B": b, "C": pa.array(c, mask=(a != b) & (random.random(20_000) < 0.7))})
    assert distance(bnspark.structure(cases), "[A][B][C|A]") == 0
    assert distance(bnspark.structure(cases.drop_null()), "[A][B][C|A]") > 0


def chain(rows, missing, seed=0):
    copy = [[0.85, 0.15], [0.2, 0.8]]
    links = ({"name": c, "states": [0, 1], "parents": [p], "table": copy} for p, c in ("AB", "BC", "CD", "DE"))
    truth = network({"name": "A", "states": [0, 1], "table": [[0.5, 0.5]]}, *links)
    return truth, bnspark.sample(truth, rows, missing_rate=missing, seed=seed).to_pandas().astype(object)


@pytest.mark.parametrize(("missing", "seed"), list(product([0.5, 0.7], range(4))))
def test_drawn_values_do_not_keep_false_arcs_alive(missing, seed):
    truth, cases = chain(20_000, missing, seed)
    assert distance(bnspark.structure(cases), truth) == 0


def test_empty_rows_change_nothing():
    cases = chain(2_000, 0)[1]
    clean, padded = bnspark.structure(cases), bnspark.structure(cases.reindex(range(10_000)))
    assert (arcs(padded), padded.run["score"]) == (arcs(clean), pytest.approx(clean.run["score"]))


def test_weights_are_never_variables_and_are_resampled_as_cases():
    truth, cases = chain(2_000, 0)
    merged = cases.value_counts().rename(" w").reset_index().assign(s=1.0)
    found = bnspark.structure(merged, frequency_weight="w", sampling_weight="s", bootstrap=10)
    assert distance(found, truth) == distance(bnspark.structure(merged, start=found), truth) == 0
    with pytest.raises(bnspark.InputError, match="is the weight"):
        bnspark.structure(merged, frequency_weight="w", columns="A,w")
    with pytest.raises(bnspark.InputError, match="sampling_weight"):
        bnspark.structure(cases.assign(w=1e-4), frequency_weight="w")


@pytest.mark.parametrize("options", [{"method": "tree"}, {"require": "a->b:c"}])
def test_a_table_past_the_limit_is_refused(options):
    with pytest.raises(bnspark.InputError, match="160,000 cells"):
        bnspark.structure(
            pa.table({"a->b": np.arange(2_000) % 400, "c": np.arange(2_000) % 400}), as_is=["a->b", "c"], **options
        )


@pytest.mark.parametrize("seed", range(10))
def test_counts_are_those_of_each_row_added_in_turn(seed):
    random = np.random.default_rng(seed)
    states = random.choice([1, 2, 3, 12, 13, 300][: 5 + seed % 2], 9)
    codes = np.array([random.integers(0, size, 3_000) for size in states], dtype=np.int16)
    codes[:, :1_000] = codes[:, random.integers(0, 20, 1_000)]
    weights, family = random.choice([1, 1, 1, 0, 7, 255, 256, 0.3], 3_000), random.permutation(9)[:2]
    expected = np.zeros((states[family].prod(), states.sum()))
    cells = np.ravel_multi_index(codes[family], states[family])
    for first, column in zip(states.cumsum() - states, codes, strict=True):
        np.add.at(expected, (cells, first + column), weights)
    counts, rows = np.zeros((2, *expected.shape)), PackedCases.from_bytes(pack_cases(states, codes, weights).to_bytes())
    tally(rows, states, np.array([[*family, -1]] * 2), len(expected), counts.ravel())
    np.testing.assert_allclose(counts, [expected] * 2, rtol=1e-12)


def test_weights_count_as_cases():
    cases = bnspark.sample(GRASS, 20_000, missing_rate=0.1).to_pandas().astype(object)
    merged = cases.value_counts(dropna=False).reset_index()
    assert distance(bnspark.structure(merged, frequency_weight="count"), GRASS) == 0
    whole, weighted = bnspark.structure(cases.dropna()), bnspark.structure(merged.dropna(), frequency_weight="count")
    assert weighted.run["score"] == pytest.approx(whole.run["score"], rel=1e-12)


CASES = bnspark.sample(GRASS, 5_000)


def test_the_experts_knowledge_holds():
    tiers = ["Grass", ["Rain", "Sprinkler"], "Cloudy"]
    found = arcs(bnspark.structure(CASES, tier=tiers, require="Grass:Cloudy", forbid=[("Rain", "Sprinkler")]))
    assert {("Grass", "Cloudy"), ("Grass", "Rain"), ("Sprinkler", "Rain")} <= found
    assert not any(child == "Grass" or parent == "Cloudy" for parent, child in found)
    limited = bnspark.structure(CASES, max_parents=1, exclude="Cloudy", start=GRASS).model
    assert ([len(each.parents) <= 1 for each in limited], limited["Rain"].states[0]) == ([True] * 3, "heavy")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "Rain:Grass", "forbid": "Rain -> Grass"}, "Rain -> Grass is required, and is forbidden"),
        ({"require": ["Rain:Grass", "Grass:Rain"]}, "cycle"),
        ({"require": "Rain:Grass", "tier": ["Grass", "Rain"]}, "earlier tier"),
        ({"require": ["Rain:Grass", "Cloudy:Grass"], "max_parents": 1}, "`max_parents` is 1"),
        ({"tier": ["Rain", "Rain,Grass"]}, "two tiers"),
        ({"require": "Rain:Gras"}, 'Did you mean "Grass"'),
        ({"exclude": "ID"}, "not a column in use"),
        ({"columns": "Rain,Gras"}, "which is not a column"),
        ({"method": "tree", "max_parents": 0}, "does not apply"),
        ({"method": "tan"}, "target"),
        ({"exclude": [], "as_is": "id"}, 'like an identifier. Pass exclude="id"'),
    ],
)
def test_contradictions_are_refused_by_name(options, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.structure(CASES[:500].append_column("id", [range(500)]), **({"exclude": "id"} | options))


def test_columns_that_differ_only_in_case_are_both_variables():
    assert bnspark.structure(pa.table({"a": [1, 2], "A": [1, 1]})).model.names == ("A", "a")


def test_trees():
    copy = [[0.9, 0.1], [0.2, 0.8]]
    chain = network(
        {"name": "D", "states": [0, 1], "table": [[0.5, 0.5]]},
        *({"name": child, "states": [0, 1], "parents": [p], "table": copy} for p, child in ("DA", "AC", "AB")),
    )
    cases = bnspark.sample(chain, 5_000)
    assert distance(bnspark.structure(cases, method="tree"), chain) == 0
    assert arcs(bnspark.structure(cases, method="tan", target="D")) == set(map(tuple, ["DA", "DB", "DC", "AB", "AC"]))


def test_the_bootstrap_is_sure_of_true_arcs_only():
    result = bnspark.structure(
        CASES.append_column("Noise", [np.random.default_rng(0).integers(0, 2, 5_000)]), bootstrap=10
    )
    assert [arc["confidence"] for arc in result.run["arcs"]] == pytest.approx([1] * 4)
    assert all(arc["confidence"] < 0.5 for arc in result.run["bootstrap"] if "Noise" in (arc["from"], arc["to"]))


def test_the_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("bnspark.cli.commands.configure_jvm", lambda decodes_cases: None)
    out, cases = str(tmp_path / "out"), str(write(tmp_path / "cases.parquet", CASES))
    assert run(["structure", "--cases", cases, "--out", out, "--engine", "local"]) == 0
    assert "4 arcs, of which 2 could point either way" in capsys.readouterr().out
    assert run(["show", out, "--json", "--compare", "[Cloudy][Rain][Sprinkler|Cloudy][Grass|Rain]"]) == 0
    assert json.loads(capsys.readouterr().out)["edits"] == 3
    assert run(["convert", out, str(tmp_path / "graph.dot")]) == 0
    assert '  n1 [label="Grass"];\n' in (tmp_path / "graph.dot").read_text()
    assert "  n2 -> n1;\n" in (tmp_path / "graph.dot").read_text()
