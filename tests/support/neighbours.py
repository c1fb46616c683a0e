"""Graphs that are one arc away from another, scored by a plain fit."""

from graphlib import CycleError, TopologicalSorter
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import bnspark
from tests.support.oracle import as_table, random_codes, random_network
from tests.support.public import public


def arcs_of(result):
    return {(arc["from"], arc["to"]) for arc in result.run["arcs"]}


def list_neighbours(names, arcs):
    for parent, child in permutations(names, 2):
        changed = [arcs ^ {(parent, child)}]
        if (parent, child) in arcs:
            changed.append(arcs - {(parent, child)} | {(child, parent)})
        for graph in changed:
            try:
                TopologicalSorter({name: [p for p, c in graph if c == name] for name in names}).prepare()
            except CycleError:
                continue
            yield graph


def observed_score(model, arcs, cases, kind="bic", **options):
    """The score as the docs define it, for a table in which each case has some value."""
    variables = [
        {"name": each.name, "states": list(each.states), "parents": [p for p, c in sorted(arcs) if c == each.name]}
        for each in model
    ]
    fitted = bnspark.fit({"variables": variables}, cases, estimate="ml", restarts=1, **options)
    return bnspark.evaluate(fitted.model, cases)["models"][0][kind]


def random_gaps(seed, variables, rows):
    """Cases of a random network. Each column has its own share of gaps, which in some depends on the first column."""
    random = np.random.default_rng(seed)
    while len(truth := random_network(random, most=variables, zeros=False, sizes=[2, 2, 3])) < variables:
        pass
    codes = random_codes(truth, random, rows, 0.0)
    shares = random.choice([0.05, 0.3, 0.6], (variables, 1))
    follows_first = random.random((variables, 1)) < 0.3
    is_missing = random.random(codes.shape) < np.where(follows_first & (codes[0] == 0), 0.85, shares)
    is_missing[0] = False
    return pa.table(as_table(truth, np.where(is_missing, -1, codes)))


def assert_no_change_gains(result, cases, kind="bic", is_allowed=lambda arcs: True, **options):
    own = arcs_of(result)
    score = result.run["score"]
    assert is_allowed(own)
    assert score == pytest.approx(observed_score(result.model, own, cases, kind, **options), abs=0.05)
    for graph in filter(is_allowed, list_neighbours(result.model.names, own)):
        assert observed_score(result.model, graph, cases, kind, **options) < score + 0.05, graph ^ own


def shuffled_survey(random):
    table = pyarrow.parquet.read_table(public("real/nhanes_adults.parquet")).to_pandas().iloc[:, :22]
    return table.iloc[random.permutation(len(table))[:4_000]].reset_index(drop=True)


def blanked_survey():
    """4,000 rows of a health survey with 30% of six columns blanked, and four bins for each measurement."""
    random = np.random.default_rng(0)
    table = shuffled_survey(random)
    for name in ("BMI", "BPSysAve", "Diabetes", "Depressed", "HealthGen", "SleepTrouble"):
        table[name] = table[name].mask(random.random(4_000) < 0.3)
    return table, dict.fromkeys(table.select_dtypes("number"), 4)
