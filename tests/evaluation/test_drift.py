"""Drift, and the checks that keep a broken feed from replacing a good model."""

import json

import numpy as np
import pytest

import bnspark
from bnspark.evaluation.drift import find_drift
from tests.support.cases import network, table, write
from tests.support.dense import at_random, built

CASES = table("A B", (81, "a x"), (9, "a y"), (5, "b x"), (5, "b y"))


def test_rows_count_by_their_cases_and_everything_is_matched_by_name():
    before = bnspark.fit("[A][C][B|A:C]", CASES.append_column("C", [["c"] * 100]), estimate="ml").model
    after = network(
        {"name": "C", "states": ["c"], "table": [[1]]},
        {"name": "A", "states": ["b", "new", "a"], "table": [[0.1, 0.2, 0.7]]},
        {"name": "B", "states": ["y", "x"], "parents": ["C", "A"], "table": [[1, 0], [0.5, 0.5], [0.1, 0.9]]},
    )
    moves = find_drift(before, bnspark.load(after))
    assert [(move["variable"], move["drift"]) for move in moves] == [
        ("A", pytest.approx(0.2)),
        ("B", pytest.approx(0.05)),
        ("C", 0),
    ]
    assert (moves[1]["given"], moves[1]["before"]) == ({"C": "c", "A": "b"}, 0.5)


@pytest.mark.parametrize(
    ("cases", "guard", "message"),
    [
        (table("A B", (90, "a y"), (10, "b x")), {"max_drift": 0.3}, '"B" moved by 0.8'),
        (CASES[:99], {"min_cases": 100}, "99 cases"),
        (table("A B", "a x", "b y", (200, "? ?")), {"min_cases": 100}, "2 cases with any value"),
        (CASES[:0], {"min_cases": 1}, "0 cases"),
    ],
)
def test_a_broken_feed_leaves_the_earlier_model(tmp_path, cases, guard, message):
    bnspark.fit("[A][B|A]", CASES, out=tmp_path)
    before = (tmp_path / "model.json").read_bytes()
    with pytest.raises(bnspark.RefusedError, match=message):
        bnspark.fit("[A][B|A]", cases, out=tmp_path, overwrite=True, **guard)
    with pytest.raises(bnspark.RefusedError):
        bnspark.update(tmp_path, cases, out=tmp_path, batch_id=1, **guard)
    assert (tmp_path / "model.json").read_bytes() == before
    assert json.loads((tmp_path / "run.json").read_text())["status"] == "failed"
    assert bnspark.fit("[A][B|A]", CASES, out=tmp_path, overwrite=True, **guard).run["drift"][0]["drift"] < 1e-12


def test_a_run_that_stops_at_its_limit_does_not_become_the_model_before(tmp_path):
    bnspark.fit("[A][B|A]", CASES, out=tmp_path / "out")
    broken = write(tmp_path / "broken.parquet", table("A B", (5, "a x"), (5, "b y"), (990, "? y")))
    options = {"out": tmp_path / "out", "overwrite": True, "engine": "local", "init": "uniform"}
    bnspark.fit("[A][B|A]", broken, max_iter=1, **options)
    with pytest.raises(bnspark.RefusedError, match="max_drift"):
        bnspark.fit("[A][B|A]", broken, max_drift=0.5, **options)


def test_hidden_states_that_change_places_are_no_drift():
    def model(share, rows):
        return bnspark.load(
            network(
                {"name": "H", "states": [0, 1], "table": [share]},
                {"name": "X", "states": [0, 1], "parents": ["H"], "table": rows},
            )
        )

    before, after = model([0.51, 0.49], [[0.9, 0.1], [0.2, 0.8]]), model([0.52, 0.48], [[0.2, 0.8], [0.9, 0.1]])
    assert [move["drift"] for move in find_drift(before, after, ["H"])] == pytest.approx([0.03, 0])


@pytest.mark.parametrize("seed", range(20))
def test_any_relabelling_of_several_hidden_variables_is_no_drift(seed):
    random = np.random.default_rng(seed)
    before = built({"H": "", "G": "H", "K": "", "X": "G", "Y": "GK", "Z": "K"}, 5, at_random, seed)
    orders = {name: random.permutation(5) if name in "HGK" else np.arange(5) for name in before.names}

    def relabelled(variable):
        cells = variable.table.reshape(before.axes(variable))
        return cells[np.ix_(*(orders[each.name] for each in before.family(variable)))].reshape(-1, 5)

    after = before.with_variables(each.with_table(relabelled(each)) for each in before)
    assert find_drift(before, after, "HGK")[0]["drift"] == pytest.approx(0, abs=1e-12)
