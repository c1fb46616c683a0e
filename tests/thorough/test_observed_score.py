"""No single change raises the score of a graph that was learned with missing values."""

import pytest

import bnspark
from tests.support.neighbours import assert_no_change_gains, blanked_survey, random_gaps


@pytest.mark.parametrize("seed", range(4, 16))
def test_on_random_networks(seed):
    kind = ["bic", "aic"][seed % 2]
    cases = random_gaps(seed, 5 + seed % 4, [300, 1_000, 4_000][seed % 3])
    assert_no_change_gains(bnspark.structure(cases, score=kind), cases, kind)


def test_on_a_survey_with_blanks():
    cases, bins = blanked_survey()
    assert_no_change_gains(bnspark.structure(cases, bins=bins), cases, bins=bins)
