"""Deal cases into folds by their place in a partition, so that equal cases do not all land in one."""

from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats
from bnspark.engine import PARTITION

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Fold(NamedTuple):
    number: int
    folds: int
    seed: int
    is_held_out: bool  # whether its own cases are wanted, or all the others

    def share(self, dealt: float, cases: Floats) -> tuple[Floats, float]:
        """How many of the cases that each row stands for are wanted, and how many have then been dealt.

        Each run of as many cases as there are folds starts at a random fold, and goes round. A row whose weight is not
        a whole number is dealt as one case.
        """
        units = np.where(cases % 1 == 0, cases, 1)
        run, place = np.divmod(dealt + np.append(0, np.cumsum(units)), self.folds)
        offset = np.random.default_rng([self.seed, PARTITION.get()]).integers(2**63, dtype=np.uint64)
        noise = (run.astype(np.uint64) + offset) * _GOLDEN
        noise = ((noise ^ (noise >> np.uint64(31))) * _GOLDEN) >> np.uint64(33)
        turn = (self.number + noise.astype(np.int64)) % self.folds
        own = np.diff(run + (place > turn)).clip(0, units) * np.where(cases % 1 == 0, 1, cases)
        return own if self.is_held_out else cases - own, dealt + units.sum()
