"""Pooled over 20 draws, 95% intervals cover as often as they say."""

import pytest

from tests.support.imputation import find_coverage


@pytest.mark.parametrize(("runs", "options"), [(500, {}), (300, {"intervals": True})])
def test_pooled_intervals_cover(runs, options):
    assert find_coverage(runs, **options) == pytest.approx([0.95, 0.95], abs=0.03)
