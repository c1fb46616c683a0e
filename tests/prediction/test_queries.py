"""Exact queries, against published figures, enumeration and pyAgrum."""

from itertools import combinations

import numpy as np
import pyagrum
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import network
from tests.support.oracle import conditioned, joint, random_codes, random_network
from tests.support.public import NETWORKS, public


def binary(name, parents, *chances):
    return {"name": name, "states": [True, False], "parents": list(parents), "table": [[p, 1 - p] for p in chances]}


BURGLARY = network(
    binary("B", "", 0.001),
    binary("E", "", 0.002),
    binary("A", "BE", 0.95, 0.94, 0.29, 0.001),
    binary("J", "A", 0.9, 0.05),
    binary("M", "A", 0.7, 0.01),
)


def test_the_burglary_alarm():
    answer = bnspark.query(BURGLARY, "B", given=["J=true", "M=True"])
    assert answer["posterior"]["B"]["true"] == pytest.approx(0.284172, abs=5e-7)
    assert answer["evidence_probability"] == pytest.approx(0.00208410, abs=5e-9)
    whole = {"B": False, "E": False, "A": True, "J": True, "M": True}
    assert bnspark.load(BURGLARY).evidence_probability(whole) == pytest.approx(0.000628111, abs=5e-10)
    assert bnspark.query(BURGLARY, given=whole)["evidence_probability"] == pytest.approx(0.000628111, abs=5e-10)


@pytest.mark.parametrize("seed", range(150))
def test_every_kind_of_query_equals_enumeration(seed):
    random = np.random.default_rng(seed)
    model = bnspark.load(random_network(random, most=8))
    case = random_codes(model, random, 1, 0.6)[:, 0]
    given = {each.name: each.states[code] for each, code in zip(model, case, strict=True) if code >= 0}
    posterior, chance = conditioned(model, case)
    assert model.evidence_probability(given) == pytest.approx(chance, rel=1e-10)

    everything = model.query(model.names, given)
    for place, name in enumerate(model.names):
        expected = np.einsum(posterior, range(len(model)), [place])
        assert_allclose([list(each.values()) for each in (everything[name], model.query(name, given))], [expected] * 2)

    some = random.permutation(len(model))[:3].tolist()
    found = model.query([model.names[place] for place in some], given, joint=True)
    assert_allclose(list(found.values()), np.einsum(posterior, range(len(model)), some).ravel(), atol=1e-12)

    answer = bnspark.query(model, given=given, most_probable=True)
    states = tuple(each.states.index((given | answer["most_probable"])[each.name]) for each in model)
    assert (posterior[states], answer["probability"]) == pytest.approx((posterior.max(),) * 2)


@pytest.mark.parametrize("seed", range(30))
def test_the_graph_says_independent_just_where_the_joint_is(seed):
    random = np.random.default_rng(seed)
    model = bnspark.load(random_network(random, most=6, zeros=False, sizes=[2, 3]))
    for one, other in combinations(range(len(model)), 2):
        given = [place for place in range(len(model)) if place not in (one, other) and random.random() < 0.5]
        table = np.einsum(joint(model), range(len(model)), [one, other, *given])
        factorises = np.allclose(table * table.sum((0, 1)), table.sum(1)[:, None] * table.sum(0), 1e-11, 0)
        names = [model.names[place] for place in (one, other, *given)]
        assert model.are_independent(*names[:2], names[2:]) == factorises
    for name in model.names:
        rest = set(model.names) - {name}
        assert set(model.markov_blanket(name)) == {n for n in rest if not model.are_independent(name, n, rest - {n})}


@pytest.mark.parametrize("name", NETWORKS)
def test_public_networks_agree_with_pyagrum(name, tmp_path):
    model, random = bnspark.load(public(f"networks/{name}")), np.random.default_rng(0)
    model.save(tmp_path / "net.bifxml")  # pyAgrum cannot parse all the originals.
    theirs = pyagrum.loadBN(str(tmp_path / "net.bifxml"))
    for case in bnspark.sample(model, 3).to_pylist():
        target, *others = random.permutation(model.names)[:5].tolist()
        given, inference = {other: case[other] for other in others}, pyagrum.LazyPropagation(theirs)
        inference.addTarget(target)
        inference.setEvidence({other: model[other].states.index(state) for other, state in given.items()})
        assert_allclose(list(model.query(target, given).values()), inference.posterior(target).toarray(), atol=1e-5)
        assert model.evidence_probability(given) == pytest.approx(inference.evidenceProbability(), rel=1e-4)


GATE = network(binary("A", "", 0.5), binary("B", "A", 1, 0), binary("C", "B", 1, 0), binary("Apart", "", 0.3))


@pytest.mark.parametrize("options", [{}, {"joint": True}, {"method": "gibbs"}])
@pytest.mark.parametrize("given", [{"A": True, "B": False}, {"A": True, "C": False}])
def test_impossible_evidence_is_an_error_even_apart_from_the_target(given, options):
    with pytest.raises(bnspark.InputError, match="evidence is impossible"):
        bnspark.query(GATE, "Apart", given=given, **options)
    with pytest.raises(bnspark.InputError, match="evidence is impossible"):
        bnspark.load(GATE).query("Apart", given)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "Appart"}, 'Did you mean "Apart"'),
        ({"given": "A=maybe"}, "has true, false"),
        ({"given": "A"}, "Y=y"),
        ({"given": ["A=true", "A=false"]}, "two values"),
        ({"target": ["A", "A"]}, "twice"),
        ({"blanket": True}, "needs a `target`"),
        ({"most_probable": True, "method": "gibbs"}, "do not go together"),
    ],
)
def test_bad_questions(options, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.query(GATE, **options)


def test_evidence_is_read_as_the_cases_were():
    import pyarrow as pa

    cases = pa.table({"Age": [10, 20, 30, 40], "Sex": [1, 1, 2, 2]})
    model = bnspark.fit("[Age][Sex|Age]", cases, cuts="Age=25", map=["Sex:1=m", "Sex:2=f"], estimate="ml").model
    assert model.query("Sex", {"Age": 24.5}) == {"f": 0, "m": 1}
    assert model.query("Age", {"Sex": 2}) == {"(-inf, 25)": 0, "[25, inf)": 1}
    assert model.query("Sex", {"Age": None}) == {"f": 0.5, "m": 0.5}
