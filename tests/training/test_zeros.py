"""An expert's zeros stay zeros, unless the cases contradict them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import network, table
from tests.support.oracle import as_table, joint, random_codes, random_network

STATES = ["well", "ill", "dead"]
ROWS = [[0.8, 0.2, 0], [0.3, 0.5, 0.2], [0, 0, 1]]
COURSE = network(
    {"name": "Y1", "states": STATES},
    {"name": "Y2", "states": STATES, "parents": ["Y1"], "table": ROWS},
    {"name": "Y3", "states": STATES, "parents": ["Y2"], "table": ROWS},
)
CASES = table("Y1 Y2 Y3", (5, "well well ill"), (3, "ill dead dead"), (2, "well ? dead"), "dead ? ?", "? dead ?")
IS_ZERO = np.array(ROWS) == 0


def assert_zeros(model, name, expected=IS_ZERO):
    assert ((model.table(name) == 0) == expected).all()


@pytest.mark.parametrize("options", [{}, {"virtual_count": 1}, {"estimate": "mode", "ess": 30}, {"init": "random"}])
def test_they_stay_through_fits_updates_and_files(options, tmp_path):
    first = bnspark.fit(COURSE, CASES, out=tmp_path, intervals=True, **options)
    assert json.loads((tmp_path / "model.json").read_text())["format_version"] == 2
    assert (first.model["Y3"].upper[IS_ZERO] == 0).all()
    assert bnspark.query(tmp_path, "Y3", given="Y1=dead")["interval"]["Y3"]["dead"] == [1, 1]
    for result in (first, bnspark.fit(tmp_path, CASES), bnspark.update(tmp_path, CASES, batch_id=1)):
        assert result.run["freed_zeros"] == []
        assert_zeros(result.model, "Y2")
        assert_zeros(result.model, "Y3")


def test_the_other_cells_of_the_row_share_its_counts():
    cases = table("Y1 Y2 Y3", (5, "well well ill"), "well ill ill")
    assert_allclose(bnspark.fit(COURSE, cases, virtual_count=1).model.table("Y2")[0], [6 / 8, 2 / 8, 0])


def test_learn_frees_a_table_and_a_learned_zero_is_not_kept():
    result = bnspark.fit(bnspark.fit(COURSE, CASES), CASES, learn="Y2", init="network")
    assert (result.model.table("Y2") > 0).all()
    assert_zeros(result.model, "Y3")
    plain = bnspark.fit("[A][B|A]", table("A B", "a x", "b y"), estimate="ml")
    assert (bnspark.fit(plain, table("A B", "a x", "b y"), estimate="smoothed").model.table("B") > 0).all()


@pytest.mark.parametrize("case", ["dead ill ill", "? dead ill", "dead ? ill"])
@pytest.mark.parametrize("options", [{}, {"max_cells": 1}])
def test_one_contradiction_frees_one_zero_and_is_named(case, options):
    cases = table("Y1 Y2 Y3", (50, "well well ill"), (30, "ill dead dead"), case)
    for result in (
        bnspark.fit(COURSE, cases, **options),
        bnspark.update(bnspark.fit(COURSE, CASES), cases, batch_id=1, **options),
    ):
        (freed,) = result.run["freed_zeros"]
        assert list(freed["given"].values()) == ["dead"]
        assert sum((result.model.table(name) == 0).sum() for name in ("Y2", "Y3")) == 2 * IS_ZERO.sum() - 1
        assert f"P({freed['variable']}={freed['state']} | " in str(result)


@pytest.mark.parametrize("seed", range(25))
def test_every_zero_that_is_freed_is_needed_and_no_other_is(seed):
    random = np.random.default_rng(seed)
    expert = random_network(random, most=5)
    truth = expert.with_variables(replace(own, table=np.full_like(own.table, 1 / len(own.states))) for own in expert)
    codes = random_codes(truth, random, 15, missing=0.4)
    logical = [variable.name for variable in expert if (variable.table % 1 == 0).all()]
    result = bnspark.fit(expert, as_table(truth, codes), learn=logical)

    def allows_all(model):
        return all(joint(model)[tuple(slice(None) if c < 0 else c for c in case)].any() for case in codes.T)

    assert allows_all(result.model)
    freed = 0
    for variable in (own for own in expert if own.name not in logical):
        learned = result.model.table(variable.name)
        for cell in map(tuple, np.argwhere((variable.table == 0) & (learned > 0))):
            without = learned.copy()
            without[cell] = 0
            without /= without.sum(axis=1, keepdims=True)
            assert not allows_all(result.model.with_variables([variable.with_table(without)]))
            freed += 1
    assert freed == len(result.run["freed_zeros"])
