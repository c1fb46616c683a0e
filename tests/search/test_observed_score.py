"""With missing values, against plain fits of the graph and of its neighbours, and against closed forms."""

from collections import Counter
from math import lgamma, log

import numpy as np
import pyarrow as pa
import pytest

import bnspark
from bnspark.inference.family_counts import pack_cases, tally
from bnspark.inference.stratified import StratifiedInference
from bnspark.lowering.lower import lower, lower_tables
from tests.support.cases import network
from tests.support.neighbours import arcs_of, assert_no_change_gains, blanked_survey, observed_score, random_gaps


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(["bic", "aic"] * 2)))
def test_no_single_change_raises_the_score(seed, kind):
    cases = random_gaps(seed, 5, 600)
    assert_no_change_gains(bnspark.structure(cases, score=kind), cases, kind)


@pytest.mark.parametrize("seed", range(3))
def test_the_climb_alone_gets_there_within_the_constraints(seed, monkeypatch):
    """The search on drawn values is made to find only the required arc."""
    monkeypatch.setattr(
        "bnspark.search.learner.GraphSearch.find_graph", lambda search, *_: search.make_graph(search.knowledge.required)
    )
    cases = random_gaps(10 + seed, 6, 1_500)

    def is_allowed(arcs):
        points_back = any((parent, child) in arcs for parent in ("V0", "V1") for child in ("V4", "V5"))
        most_parents = max(Counter(child for _, child in arcs).values(), default=0)
        return ("V3", "V2") in arcs and ("V1", "V2") not in arcs and not points_back and most_parents <= 2

    result = bnspark.structure(
        cases, score="aic", require="V3:V2", forbid="V1:V2", tier=["V4,V5", "V0,V1"], max_parents=2
    )
    assert len(arcs_of(result)) > 1
    assert_no_change_gains(result, cases, "aic", is_allowed)


@pytest.mark.parametrize("method", ["order", "tree"])
def test_a_strength_is_what_a_fit_without_the_arc_loses(method):
    cases = random_gaps(6, 5, 1_000)
    result = bnspark.structure(cases, method=method)
    own = arcs_of(result)
    score = observed_score(result.model, own, cases)
    losses = {arc: score - observed_score(result.model, own - {arc}, cases) for arc in own}
    assert len(own) > 2
    assert {(arc["from"], arc["to"]): arc["strength"] for arc in result.run["arcs"]} == pytest.approx(
        losses, 0.02, 0.05
    )


def answers(counts, unanswered):
    """Weighted rows with these counts of A by B, and some for each state of A that lack B."""
    return pa.table({"A": [0, 0, 1, 1, 0, 1], "B": [0, 1, 0, 1, None, None], "n": [*np.ravel(counts), *unanswered]})


def information(counts):
    counts = np.array(counts)
    return (counts * np.log(counts * counts.sum() / np.outer(counts.sum(axis=1), counts.sum(axis=0)))).sum()


def test_an_arc_is_found_where_one_state_of_the_parent_hides_nearly_all_answers():
    counts = [[5_000, 5_000], [40, 10]]
    result = bnspark.structure(answers(counts, [0, 10_000]), frequency_weight="n")
    assert [arc["strength"] for arc in result.run["arcs"]] == pytest.approx(
        [information(counts) - log(20_050) / 2], abs=0.01
    )


def test_k2_scores_only_what_was_observed():
    counts, unanswered = np.array([[60, 20], [30, 50]]), [500, 100]
    result = bnspark.structure(answers(counts, unanswered), frequency_weight="n", score="k2", require="A:B")
    rows = [*counts, counts.sum(axis=1) + unanswered]
    assert result.run["score"] == pytest.approx(sum(lgamma(a + 1) + lgamma(b + 1) - lgamma(a + b + 2) for a, b in rows))


def test_confidence_is_that_of_the_observed_pairs():
    """The arc barely pays for itself. Its drawn copies would make it certain."""
    counts = np.array([[61, 39], [39, 61]])
    result = bnspark.structure(answers(counts, [900, 900]), frequency_weight="n", bootstrap=40)
    resamples = np.random.default_rng(0).poisson(counts, (2_000, 2, 2))
    expected = np.mean([information(each) > log(2_000) / 2 for each in resamples])
    assert result.run["bootstrap"][0]["confidence"] == pytest.approx(expected, abs=0.2)
    assert expected < 0.75


def test_no_arc_at_diabetes_is_lacking_in_a_survey_with_blanks():
    cases, bins = blanked_survey()
    result = bnspark.structure(cases, bins=bins)
    own = arcs_of(result)
    assert_no_change_gains(
        result, cases, is_allowed=lambda arcs: all("Diabetes" in arc for arc in arcs ^ own), bins=bins
    )


def test_counts_with_gaps_leave_out_the_rows_that_lack_a_member():
    random = np.random.default_rng(0)
    states = np.array([3, 4, 14, 3])
    codes = np.array([random.integers(0, size, 2_000) for size in states], dtype=np.int16)
    weights = random.choice([1, 2, 0.5], 2_000)
    families = [[1, 0], [3]]
    expected = []
    for family in families:
        is_whole = (codes[family] < states[family, None] - 1).all(axis=0)
        cells = np.ravel_multi_index(codes[family][:, is_whole], states[family] - 1)
        expected.append(np.zeros(((states[family] - 1).prod(), states.sum())))
        for first, column in zip(states.cumsum() - states, codes, strict=True):
            np.add.at(expected[-1], (cells, first + column[is_whole]), weights[is_whole])
    counts = np.zeros((8, states.sum()))
    tally(pack_cases(states, codes, weights), states, np.array([[1, 0], [3, -1]]), 6, counts.ravel(), has_gaps=True)
    np.testing.assert_allclose(counts, np.vstack(expected))


def test_stratified_draws_share_out_the_posterior():
    model = network(
        {"name": "A", "states": [0, 1], "table": [[0.5, 0.5]]},
        {"name": "B", "states": [0, 1], "parents": ["A"], "table": [[0.75, 0.25], [0.25, 0.75]]},
    )
    model = bnspark.load(model)
    inference = StratifiedInference(lower(model).layout, lower_tables(model), 100)
    drawn = inference.draw_copies(np.array([[-1, 0], [1, -1]], dtype=np.int16), 8, np.random.default_rng(0))
    assert drawn.reshape(2, 2, 8).sum(axis=2).tolist() == [[6, 0], [8, 2]]
