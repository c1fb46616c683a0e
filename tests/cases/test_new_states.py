"""Fitting a model again, on cases with a state that it lacks."""

import numpy as np
import pytest

import bnspark
from tests.support.cases import network, table

GRAPH = "[A][B|A][C|A:B]"
OLD = [(6, "a x u"), (3, "c y v"), (2, "c x u"), (2, "? y u")]
NEW = table("A B C", *OLD, (4, "b x v"), (2, "b z u"), (3, "a ? v"))


@pytest.mark.parametrize("options", [{}, {"init": "network"}, {"init": "network", "virtual_count": 0.5}])
def test_states_from_the_data_grow_as_in_a_fresh_fit(tmp_path, options):
    bnspark.fit(GRAPH, table("A B C", *OLD), out=tmp_path, intervals=True)
    again = bnspark.fit(tmp_path, NEW, tol=1e-8, **options).model
    fresh = bnspark.fit(GRAPH, NEW, tol=1e-8, virtual_count=options.get("virtual_count")).model
    assert again["A"].states == ("a", "b", "c")
    for name in "ABC":
        seen = fresh[name].counts.sum(axis=1) > 0
        np.testing.assert_allclose(again[name].table[seen], fresh[name].table[seen], atol=1e-6)


def test_a_state_that_the_new_cases_lack_stays_and_so_does_the_prior():
    first = bnspark.fit("[A]", table("A", "a", "c"), virtual_count=2)
    second = bnspark.fit(first, table("A", "b", "C"), init="network")
    np.testing.assert_allclose(second.model["A"].table, [[2 / 8, 3 / 8, 3 / 8]])
    assert bnspark.fit(second, table("A", "e"), map="A:e=d").model["A"].states == tuple("abcd")


def test_listed_states_stay_closed():
    first = bnspark.fit(network({"name": "A", "states": ["a", "c"]}), table("A", "a", "c"))
    with pytest.raises(bnspark.InputError, match="fit a network that lists it"):
        bnspark.fit(first, table("A", "b"), init="network")


def test_a_model_that_does_not_say_where_its_states_came_from_stays_closed():
    model = network({"name": "A", "states": ["a", "c"], "table": [[0.5, 0.5]], "counts": [[1, 1]]})
    with pytest.raises(bnspark.InputError, match='or lists no states for "A"'):
        bnspark.fit(model | {"settings": {"hidden": []}, "run": {"status": "converged"}}, table("A", "b"))


def test_only_a_fit_adds_states():
    first = bnspark.fit(GRAPH, table("A B C", *OLD))
    with pytest.raises(bnspark.InputError, match=r'fit this model again .* init="network"'):
        bnspark.update(first, NEW, batch_id=1)
    with pytest.raises(bnspark.InputError, match=r'fit this model again .* init="network"'):
        bnspark.evaluate(first, NEW)
    assert bnspark.fit(first, NEW, unknown="missing").run["unknown_values"] == {"A": 6, "B": 2}


def test_a_fixed_table_cannot_grow():
    first = bnspark.fit(bnspark.fit(GRAPH, table("A B C", *OLD)), table("A B C", *OLD), fixed="C")
    with pytest.raises(bnspark.InputError, match='learn="C"'):
        bnspark.fit(first, NEW)
    assert bnspark.fit(first, NEW, learn="C").model["B"].states == ("x", "y", "z")
