import numpy as np
import pyarrow as pa
import pytest

import bnspark


def moments(result):
    return [(own["cases"], own["mean"], own["variance"]) for own in result.model.settings["bin_moments"]["X"]]


@pytest.mark.parametrize("seed", range(8))
def test_a_fit_and_its_updates_keep_the_weighted_moments(seed, threads, monkeypatch):
    threads(1 + seed % 4)
    monkeypatch.setattr("bnspark.local.sources._FEWEST_CELLS", 100)
    random = np.random.default_rng(seed)
    centre = [0, 1e9][seed % 2]
    deviations = (centre + random.normal(size=600)) - centre
    copies, survey = random.integers(0, 4, 600), random.uniform(50, 200, 600)
    table = pa.table({"X": centre + deviations, "n": copies, "w": survey})
    options = {"cuts": {"X": [centre - 0.5, centre + 0.5]}, "frequency_weight": "n", "sampling_weight": "w"}
    updated = bnspark.fit("[X]", table[:300], **options)
    for rows in (table[300:302], table[302:]):
        updated = bnspark.update(updated, rows, batch_id=len(rows))
    weights = copies * survey * (copies * survey).sum() / (copies * survey**2).sum()
    for result in (updated, bnspark.fit("[X]", table, **options)):
        for code, (cases, mean, variance) in enumerate(moments(result)):
            own = weights * (np.digitize(deviations, [-0.5, 0.5]) == code)
            assert cases == pytest.approx(own.sum())
            assert mean - centre == pytest.approx(np.average(deviations, weights=own), abs=1e-6)
            assert variance == pytest.approx(float(np.cov(deviations, aweights=own, ddof=0)), rel=1e-5)


def test_a_bin_of_few_cases_tells_nothing_of_them():
    def fitted(*few):
        return moments(bnspark.fit("[X]", pa.table({"X": [1, 2, 3, 4, 5, np.inf, *few]}), cuts="X=0,10,16"))

    assert fitted(11, 12, 400) == fitted(15, 15.5, 17)
    assert fitted(11, 12, 400) == [(0, -5, 25), (5, 3, 2), (2, 13, 3), (1, 19, 9)]


def test_one_heavy_case_is_not_told_either():
    table = pa.table({"X": [*np.ones(200), 123.0], "w": [*np.ones(200), 10.0]})
    _, (cases, mean, _) = moments(bnspark.fit("[X]", table, cuts="X=50", sampling_weight="w"))
    assert cases < 5
    assert mean != pytest.approx(123)


def test_old_cases_fade():
    first = bnspark.fit("[X]", pa.table({"X": [1.0] * 20}), cuts="X=9")
    faded = bnspark.update(first, pa.table({"X": [3.0] * 10}), fade=0.5, batch_id="1")
    assert moments(faded)[0] == pytest.approx((20, 2, 1))
