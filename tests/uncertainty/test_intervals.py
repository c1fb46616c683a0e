"""Intervals, against beta quantiles, closed-form variances and how often they cover the truth."""

import json

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import beta

import bnspark
from bnspark.conditionals.geometry import TableRows
from bnspark.lowering.lower import lower_tables
from tests.support.cases import network, table
from tests.support.oracle import as_table, enumerated, grid, random_codes, random_network
from tests.support.public import ROOT

GRASS = bnspark.load(ROOT / "conf" / "wet-grass.toml")
TAILS = [0.025, 0.975]


def ends(result, name):
    return np.array([result.model[name].lower, result.model[name].upper])


def test_complete_cases_have_dirichlet_posteriors(tmp_path):
    cases = table("T1 T2", (32, "a a"), (20, "a b"), (17, "b a"), (31, "b b"))
    result = bnspark.fit("[T1][T2|T1]", cases, intervals=True, out=tmp_path, virtual_count=1)
    stored = json.loads((tmp_path / "model.json").read_text())["variables"][1]
    assert [stored["lower"][0][0], stored["upper"][0][0]] == pytest.approx(beta.ppf(TAILS, 33, 21))
    assert "deviations" not in stored
    assert "0.6111 ({:.4f} to {:.4f})".format(*beta.ppf(TAILS, 33, 21)) in bnspark.show(result)
    answer = bnspark.query(tmp_path, "T2", given="T1=b")["interval"]["T2"]
    assert answer["a"] == pytest.approx(beta.ppf(TAILS, 18, 32), abs=0.012)


@pytest.mark.parametrize("estimate", ["smoothed", "ml", "mode"])
@pytest.mark.parametrize("gaps", [0, 40])
def test_an_interval_reaches_zero_or_one_where_the_counts_allow(estimate, gaps):
    graph = network({"name": "A", "states": ["a", "b", "never"]}, {"name": "B", "states": ["x", "y"], "parents": ["A"]})
    cases = table("A B", (30, "a x"), (15, "b x"), (15, "b y"), (gaps * 3 // 4, "? x"), (gaps // 4, "? y"))
    lower, upper = ends(bnspark.fit(graph, cases, intervals=True, estimate=estimate), "B")
    assert (lower[0, 1], upper[0, 0], lower[2].tolist(), upper[2].tolist()) == (0, 1, [0, 0], [1, 1])
    assert 0.04 < upper[0, 1] < 0.2
    assert 0.2 < lower[1, 0] < upper[1, 0] < 0.8


@pytest.mark.parametrize("prior", [{}, {"virtual_count": 1e-6}, {"ess": 0.01}])
def test_no_prior_makes_an_empty_cell_certain(prior):
    result = bnspark.fit(network({"name": "A", "states": ["a", "b"]}), table("A", (50, "a")), intervals=True, **prior)
    for low, high in (ends(result, "A")[:, 0, 1], bnspark.query(result, "A")["interval"]["A"]["b"]):
        assert (low, 0.04 < high < 0.08) == (0, True)  # The rule of three gives 0.06.


@pytest.mark.parametrize("gaps", [0, 200])
def test_a_row_of_heavy_sampling_weights_holds_only_the_cases_that_it_has(gaps):
    cases = table("G Y", (2_500, "a x"), (2_500, "a y"), (200, "b x"), (200, "b y"), (gaps, "? ?"), (gaps, "a ?"))
    weights = np.where(np.array(cases["G"].to_pylist()) == "b", 8.0, 1.0)
    result = bnspark.fit("[G][Y|G]", cases.append_column("w", [weights]), sampling_weight="w", intervals=True)
    assert np.ptp(ends(result, "Y")[:, :, 0], axis=0) == pytest.approx(1.96 / np.sqrt([5_000, 400]), rel=0.02)
    assert np.ptp(bnspark.query(result, "Y", given="G=b")["interval"]["Y"]["x"]) == pytest.approx(0.098, rel=0.02)


def test_a_strong_prior_and_a_fixed_table_do_not_reach_them():
    result = bnspark.fit(GRASS, bnspark.sample(GRASS, 1), prior_strength=1e4, fixed="Rain", intervals=True)
    assert np.ptp(ends(result, "Sprinkler"), axis=0).max() < 0.03
    assert (ends(result, "Rain") == GRASS["Rain"].table).all()
    answer = bnspark.query(result, "Rain", given="Cloudy=yes")
    assert answer["interval"]["Rain"] == {
        state: pytest.approx([p, p]) for state, p in answer["posterior"]["Rain"].items()
    }


def test_expected_counts_do_not_pass_for_observed_ones():
    """B is independent of A, so the 99,000 cases without A tell nothing of it, and all there is to know of B."""
    cases = pa.table({"A": [0, 0, 1, 1, None, None], "B": [0, 1] * 3, "n": [250] * 4 + [49_500] * 2})
    result = bnspark.fit("[A][B|A]", cases, frequency_weight="n", intervals=True)
    assert np.ptp(ends(result, "A")[:, 0, 0]) == pytest.approx(2 * 1.96 * 0.5 / 1_000**0.5, rel=0.02)
    for model in (result, bnspark.formats.decode(bnspark.formats.encode(result.model, ".json"), ".json")):
        width = np.ptp(bnspark.query(model, "B")["interval"]["B"]["0"])
        assert width == pytest.approx(2 * 1.96 * 0.5 / 100_000**0.5, rel=0.02)


@pytest.mark.parametrize("cases", [1e3, 1e6, 1e8])
@pytest.mark.parametrize("options", [{}, {"restarts": 1}, {"estimate": "ml"}])
def test_what_the_cases_cannot_identify_gets_a_wide_interval(cases, options):
    data = pa.table({"X": [0, 1], "n": [0.3 * cases, 0.7 * cases]})
    result = bnspark.fit("[H][X|H]", data, hidden="H=2", frequency_weight="n", intervals=True, **options)
    assert min(np.ptp(ends(result, "H"), axis=0).min(), np.ptp(ends(result, "X"), axis=0).max()) > 0.35
    assert np.ptp(bnspark.query(result, "X")["interval"]["X"]["0"]) < 3 / cases**0.5


def test_so_does_a_row_that_is_never_seen_in_a_table_that_is():
    rows = [(0, b, c, 1e6 * (p if c else 1 - p)) for b, p in enumerate([0.1, 0.5, 0.9]) for c in (0, 1)]
    columns = zip(*rows, (1, None, 0, 1e6), (1, None, 1, 1e6), strict=True)
    cases = pa.table(dict(zip("ABCn", columns, strict=True)))
    widths = np.ptp(ends(bnspark.fit("[A][B|A][C|B]", cases, frequency_weight="n", intervals=True), "B"), axis=0)
    assert widths[0].max() < 0.002
    assert widths[1].min() > 0.3


def test_hidden_classes_that_are_identified_get_narrow_ones():
    items = ({"name": x, "states": [0, 1], "parents": ["H"], "table": [[0.9, 0.1], [0.2, 0.8]]} for x in "ABCD")
    truth = network({"name": "H", "states": ["one", "two"], "table": [[0.5, 0.5]]}, *items)
    result = bnspark.fit(truth, bnspark.sample(truth, 2_000), hidden="H", intervals=True)
    assert max(np.ptp(ends(result, name), axis=0).max() for name in "HABCD") < 0.08


@pytest.mark.parametrize("missing", [0.0, 0.5])
def test_they_cover_the_truth(missing):
    """The benchmarks do this on larger networks too."""
    covered = []
    for seed in range(200):
        cases = as_table(GRASS, random_codes(GRASS, np.random.default_rng(seed), 1_000, missing))
        for each in bnspark.fit(GRASS, cases, intervals=True).model:
            truth = GRASS[each.name].table
            expected = truth * each.counts.sum(axis=1, keepdims=True)
            counts = (expected >= 10) & (expected.sum(axis=1, keepdims=True) - expected >= 10)
            covered += ((each.lower <= truth) & (truth <= each.upper))[counts].tolist()
    assert 0.92 <= np.mean(covered) <= 0.98


def test_where_being_missing_depends_on_a_child_the_variance_is_that_of_the_other_factorisation():
    """Y is always seen, and X in 90% or 10% of cases by Y. Then P(x) = sum of P(y) P(x given y), all binomial."""
    cases = pa.table({"X": [0, 1, None] * 2, "Y": [0, 0, 0, 1, 1, 1], "n": [36e3, 9e3, 5e3, 1.5e3, 3.5e3, 45e3]})
    variance = 0.25 * 0.2 * 0.8 / 45e3 + 0.25 * 0.7 * 0.3 / 5e3 + (0.7 - 0.2) ** 2 * 0.25 / 1e5
    result = bnspark.fit("[X][Y|X]", cases, frequency_weight="n", intervals=True)
    assert np.ptp(ends(result, "X")[:, 0, 1]) == pytest.approx(2 * 1.96 * variance**0.5, rel=0.005)


@pytest.mark.parametrize(("seed", "draws"), [(seed, draws) for seed in range(4) for draws in (1_000, 40)])
def test_widths_are_those_of_the_hessian_by_enumeration(seed, draws, monkeypatch):
    monkeypatch.setattr("bnspark.uncertainty.intervals._DRAWS", draws)
    random = np.random.default_rng(seed)
    while not 40 < len(lower_tables(truth := random_network(random, 5, False, [2, 3]))) < 70:
        pass
    codes = random_codes(truth, random, 60, 0.4)
    weights = random.integers(1, 10, 60) * 1e3
    model = bnspark.fit(
        truth, as_table(truth, codes).append_column("n", [weights]), frequency_weight="n", intervals=True, tol=1e-8
    ).model
    rows, tables = TableRows(model), lower_tables(model)

    def gradient(logs):
        shifted = rows.normalise(tables * np.exp(logs))
        moved = model.with_variables(v.with_table(t) for v, t in zip(model, rows.split(shifted), strict=True))
        counts = 1 + np.concatenate([each.ravel() for each in enumerated(moved, codes, weights)[0].values()])
        return counts - shifted * rows.totals(counts)

    steps, here = 1e-6 * np.eye(len(tables)), gradient(0)
    covariance = np.linalg.pinv(np.array([(here - gradient(step)) / 1e-6 for step in steps]), 1e-8)
    slopes = np.array([(rows.normalise(tables * np.exp(step)) - tables) / 1e-6 for step in steps])
    errors = np.sqrt(np.diag(slopes.T @ covariance @ slopes))
    is_normal = errors < np.minimum(tables, 1 - tables) / 10
    widths = rows.join(variable.upper - variable.lower for variable in model)
    assert is_normal.sum() > 10
    assert widths[is_normal] == pytest.approx(2 * 1.96 * errors[is_normal], rel=0.05 if draws > 100 else 0.3)


def test_new_tables_never_keep_old_intervals():
    cases = bnspark.sample(GRASS, 300, missing_rate=0.2)
    first = bnspark.fit(GRASS, cases, intervals=True)
    for later in (bnspark.fit(first, cases), bnspark.update(first, cases, batch_id="more")):
        assert all(each.lower is each.upper is each.deviations is None for each in later.model)


def test_sampled_cases_are_refused():
    with pytest.raises(bnspark.InputError, match="exact inference"):
        bnspark.fit(grid(3), bnspark.sample(grid(3), 20, missing_rate=0.7), max_cells=10, intervals=True)
