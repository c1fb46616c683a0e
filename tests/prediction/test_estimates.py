"""Gibbs sampling: its errors must cover the exact answer as often as they claim."""

import numpy as np
import pytest

import bnspark
from bnspark.inference import gibbs
from tests.prediction.test_queries import binary
from tests.support.cases import network
from tests.support.oracle import conditioned, random_codes, random_network
from tests.support.public import public


def deviations(answer, exact):
    """In standard errors."""
    return [
        (answer["posterior"][name][state] - p) / answer["standard_error"][name][state]
        for name, posterior in exact.items()
        for state, p in posterior.items()
        if 0.01 < p < 0.99
    ]


def assert_calibrated(found):
    assert 0.92 <= np.mean(np.abs(found) < 1.96) <= 0.99
    assert np.abs(found).max() < 4.5


def test_small_moves_on_random_networks_with_zeros(monkeypatch):
    monkeypatch.setattr(gibbs, "WIDEST", 1)
    found = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        model = bnspark.load(random_network(random, most=9))
        case = random_codes(model, random, 1, 0.7)[:, 0]
        given = {each.name: each.states[code] for each, code in zip(model, case, strict=True) if code >= 0}
        posterior, _ = conditioned(model, case)
        exact = {
            each.name: dict(zip(each.states, np.einsum(posterior, range(len(model)), [place]), strict=True))
            for place, each in enumerate(model)
        }
        answer = bnspark.query(model, model.names, given=given, method="gibbs", precision=0.02, seed=seed)
        found += deviations(answer, exact)
    assert_calibrated(found)


@pytest.mark.parametrize(
    ("name", "widest", "seeds"), [("asia.bif", 1, 40), ("alarm.bif", 16, 8), ("pigs.bif.gz", gibbs.WIDEST, 1)]
)
def test_public_networks(name, widest, seeds, monkeypatch):
    monkeypatch.setattr(gibbs, "WIDEST", widest)
    model, found = bnspark.load(public(f"networks/{name}")), []
    for seed in range(seeds):
        (case,) = bnspark.sample(model, 1, missing_rate=0.85, seed=seed).to_pylist()
        given = {variable: state for variable, state in case.items() if state is not None}
        answer = bnspark.query(model, given=given, method="gibbs", precision=0.02, seed=seed)
        assert max(max(each.values()) for each in answer["standard_error"].values()) <= 0.02
        found += deviations(answer, model.query(given=given))
    assert_calibrated(found)


def test_a_joint_posterior_and_the_seed():
    chain = network(binary("A", "", 0.3), binary("B", "A", 0.9, 0.2))
    one, again, other = (bnspark.query(chain, ["B", "A"], joint=True, method="gibbs", seed=seed) for seed in (1, 1, 2))
    assert (one == again != other, one["evidence_probability"]) == (True, None)
    assert [row["probability"] for row in one["joint"]] == pytest.approx([0.27, 0.14, 0.03, 0.56], abs=0.02)


def test_chains_that_are_trapped_give_no_answer():
    """Each pair of twelve causes all but surely agrees, and no move can free them all."""
    pairs = [(f"H{one}", f"H{other}") for one in range(12) for other in range(one)]
    agreements = [binary("".join(pair), pair, 0.5, 1e-9, 1e-9, 0.5) for pair in pairs]
    trap = network(*(binary(f"H{n}", "", 0.4) for n in range(12)), *agreements)
    with pytest.raises(bnspark.RunError, match="chains disagree"):
        bnspark.query(trap, "H0", given={each["name"]: True for each in agreements}, method="gibbs")


@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_region_that_holds_half_the_mass_is_not_missed(seed):
    """Given R, thirteen children are all in one state; otherwise they are anywhere. Idle findings join them."""
    rows = [[1e-9, 1e-9, 1], [1 / 3] * 3]
    children = [{"name": f"C{n}", "states": [0, 1, 2], "parents": ["R"], "table": rows} for n in range(13)]
    idle = [binary(f"{m},{n}", [f"C{m}", f"C{n}"], *[0.5] * 9) for n in range(13) for m in range(n)]
    model, given = network(binary("R", "", 0.5), *children, *idle), {each["name"]: True for each in idle}
    with pytest.raises(bnspark.RunError, match="chains disagree"):
        bnspark.query(model, "R", given=given, method="gibbs", seed=seed)
