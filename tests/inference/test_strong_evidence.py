"""Evidence so strong on each side that its probability is far below the smallest float."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import bnspark
from bnspark.network import Network, Variable
from tests.support.oracle import axes, random_network

BITS = ("0", "1")


def sensors(parent, says, count, error):
    """Children of the parent, and what they say."""
    table = np.array([[1 - error, error], [error, 1 - error]])
    variables = [Variable(f"{parent}{says}-{n}", BITS, (parent,), table) for n in range(count)]
    return variables, dict.fromkeys((each.name for each in variables), says)


@pytest.mark.parametrize(
    ("other", "zeros", "ones", "error"), [("B", 146, 147, 0.01), ("B", 170, 200, 0.01), ("A", 31, 32, 1e-11)]
)
def test_the_side_with_more_sensors_wins(other, zeros, ones, error):
    (against, no), (behind, yes) = sensors("A", "0", zeros, error), sensors(other, "1", ones, error)
    pair = Variable("A", BITS, (), np.array([[0.5, 0.5]])), Variable("B", BITS, ("A",), np.eye(2))
    model = bnspark.load(Network((*pair, *against, *behind)))
    odds = (error / (1 - error)) ** (ones - zeros)
    for name in "AB":
        assert model.query(name, no | yes) == pytest.approx({"0": odds / (1 + odds), "1": 1 / (1 + odds)}, 1e-9, 0)
    assert model.most_probable(no | yes) == {"A": "1", "B": "1"}


@pytest.mark.parametrize("seed", range(30))
def test_any_network_equals_enumeration_in_logs(seed):
    """Each variable of a random network gets children whose one value is up to 1e-300 likely, state by state."""
    random = np.random.default_rng(seed)
    core = random_network(random, most=6)
    shape = [len(each.states) for each in core]
    logs, children = np.zeros(shape), []
    grid = np.indices(shape)
    for place, variable in enumerate(core):
        with np.errstate(divide="ignore"):
            logs += np.log(variable.table.reshape(core.axes(variable))[tuple(grid[axes(core, variable)])])
        chances = 10.0 ** -random.choice([1, 100, 200, 300], (2, shape[place]))
        for number, own in enumerate([*chances, *(1e-301 / chances * random.uniform(0.2, 1, chances.shape))]):
            children.append(Variable(f"{variable.name}-{number}", BITS, (variable.name,), np.c_[own, 1 - own]))
            logs += np.log(own)[grid[place]]
    model, given = bnspark.load(Network((*core, *children))), {each.name: "0" for each in children}
    posterior = np.exp(logs - logsumexp(logs))

    found = bnspark.query(model, core.names, given=given)
    assert found["log_evidence_probability"] == pytest.approx(logsumexp(logs), rel=1e-12)
    best = model.most_probable(given)
    assert posterior[tuple(each.states.index(best[each.name]) for each in core)] == pytest.approx(posterior.max())
    cases = pa.table({name: [value] for name, value in given.items()})
    fitted = bnspark.fit(model, cases, hidden=core.names, textbook=True, init="network", max_iter=1).model
    for place, variable in enumerate(core):
        marginal = np.einsum(posterior, range(len(core)), [place])
        assert_allclose(list(found["posterior"][variable.name].values()), marginal, atol=1e-10)
        counts = np.einsum(posterior, range(len(core)), axes(core, variable))
        assert_allclose(fitted[variable.name].counts.ravel(), counts.ravel(), atol=1e-10)
