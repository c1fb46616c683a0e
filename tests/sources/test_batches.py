"""Batches of any size keep the order of their rows."""

from itertools import pairwise

import numpy as np
import pandas
import pyarrow as pa
import pytest

import bnspark
from bnspark.sources.batches import coalesced
from tests.support.cases import network

COPY = network(
    {"name": "x", "states": ["a", "b"], "table": [[0.5, 0.5]]},
    {"name": "y", "states": ["a", "b"], "parents": ["x"], "table": [[1, 0], [0, 1]]},
)


@pytest.mark.parametrize("seed", range(20))
def test_joining_batches_keeps_every_row_in_its_place(seed):
    random = np.random.default_rng(seed)
    ends = np.cumsum([0, *random.choice([0, 1, 100, 8_191, 8_192, 20_000], 8)])
    types = random.choice([np.int32, np.int64], 8, p=[0.8, 0.2])
    batches = [
        pa.record_batch({"row": np.arange(start, stop, dtype=kind)})
        for (start, stop), kind in zip(pairwise(ends), types, strict=True)
    ]
    rows = np.concatenate([batch["row"].to_numpy() for batch in coalesced(batches)])
    assert (rows == np.arange(ends[-1])).all()


def test_each_row_of_a_concatenated_frame_gets_its_own_prediction():
    random = np.random.default_rng(0)
    parts = [pandas.DataFrame({"x": random.choice(["a", "b"], rows)}) for rows in (100, 10_000)]
    cases = pandas.concat(parts)
    cases["y"] = cases["x"].where(random.random(len(cases)) < 0.5)
    assert (bnspark.predict(COPY, cases, target="y")["y_prediction"] == cases["x"]).all()
    filled = bnspark.predict(COPY, cases, impute=True)
    assert (filled["x"] == cases["x"]).all()
    assert (filled["y"] == cases["x"]).all()
