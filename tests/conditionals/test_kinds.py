"""A second kind of distribution needs only its class and its entry in `KINDS`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import bnspark
from bnspark.conditionals import kinds
from bnspark.conditionals.base import Conditional
from tests.support.cases import network, table
from tests.support.oracle import as_table, enumerated, random_codes


class NoisyCopy(Conditional):
    """A binary variable that equals its parent with one probability, whatever the state."""

    def __init__(self, network, variables, prior):
        self.variables = variables
        self.parameter_count = len(variables)

    @staticmethod
    def suits(variable):
        return variable.label == "copy"

    @staticmethod
    def count_free_parameters(network, variable):
        return 1

    def m_step(self, statistics, current):
        counts = statistics.reshape(-1, 4)
        return counts[:, [0, 3]].sum(axis=1) / counts.sum(axis=1)

    def log_prior(self, parameters):
        return 0.0

    def move_to(self, position, slope, update):
        return position.clip(1e-6, 1 - 1e-6)

    def to_cells(self, parameters):
        return np.column_stack([parameters, 1 - parameters, 1 - parameters, parameters]).ravel()

    def from_cells(self, cells):
        return self.m_step(cells, None)

    def write(self, parameters, counts):
        arrays = zip(self.variables, self.to_cells(parameters).reshape(-1, 2, 2), counts.reshape(-1, 2, 2), strict=True)
        return [variable.with_table(cells, own) for variable, cells, own in arrays]


@pytest.fixture(autouse=True)
def _with_noisy_copies(monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", [NoisyCopy, *kinds.KINDS])


def chain(a=0.3, copy=0.8, c0=0.9, c1=0.4):
    states = {"states": ["0", "1"]}
    return bnspark.load(
        network(
            {"name": "A", "table": [[a, 1 - a]], **states},
            {"name": "B", "parents": ["A"], "label": "copy", "table": [[copy, 1 - copy], [1 - copy, copy]], **states},
            {"name": "C", "parents": ["B"], "table": [[c0, 1 - c0], [c1, 1 - c1]], **states},
        )
    )


def test_complete_cases_give_the_closed_form_and_its_own_number_of_parameters():
    cases = table("A B C", (6, "0 0 0"), (1, "0 1 0"), (1, "1 1 1"), (2, "1 0 1"))
    model = bnspark.fit(chain(), cases, estimate="ml").model
    assert_allclose(model.table("B"), [[0.7, 0.3], [0.3, 0.7]])
    assert_allclose(model.table("C"), [[0.75, 0.25], [0.5, 0.5]])
    assert bnspark.evaluate(model, cases)["models"][0]["parameters"] == 4


def test_em_reaches_the_maximum_of_the_enumerated_likelihood():
    truth = chain()
    codes = random_codes(truth, np.random.default_rng(0), 400, missing=0.3)
    distinct, weights = np.unique(codes, axis=1, return_counts=True)
    best = minimize(lambda logits: -enumerated(chain(*expit(logits)), distinct, weights)[1], np.zeros(4) + 0.1)
    result = bnspark.fit(truth, as_table(truth, codes), estimate="ml", tol=1e-7)
    assert result.converged
    for variable in chain(*expit(best.x)):
        assert_allclose(result.model.table(variable.name), variable.table, atol=1e-4)
