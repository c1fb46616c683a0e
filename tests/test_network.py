import copy
import pickle

import numpy as np
import pytest

import bnspark
from bnspark.network import Network, Variable

KINDS = ("table", "counts", "prior", "lower", "upper", "centre", "deviations", "alternatives")


@pytest.mark.parametrize("way", [bnspark.load, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each, 4))])
def test_a_networks_arrays_are_read_only_and_its_own(way):
    given = np.array([[0.25, 0.75]])
    model = way(Network((Variable("A", ("x", "y"), **dict.fromkeys(KINDS, given)),)))
    given[0] = [1, 0]
    for kind in KINDS:
        with pytest.raises(ValueError, match="read-only"):
            getattr(model["A"], kind)[0] = [1, 0]
        assert getattr(model["A"], kind).tolist() == [[0.25, 0.75]]
