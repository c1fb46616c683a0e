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
        is_whole = cases % 1 == 0
        units = np.where(is_whole, cases, 1)
        run, place = np.divmod(dealt + np.append(0, np.cumsum(units)), self.folds)
        offset = np.random.default_rng([self.seed, PARTITION.get()]).integers(2**63, dtype=np.uint64)
        # A hash of the run's number, so that a run starts at the same fold however the rows are batched.
        noise = (run.astype(np.uint64) + offset) * _GOLDEN
        noise = ((noise ^ (noise >> np.uint64(31))) * _GOLDEN) >> np.uint64(33)
        turn = (self.number + noise.astype(np.int64)) % self.folds
        dealt_to_fold = run + (place > turn)  # One from each earlier run, and one from this run if its turn is past.
        in_fold = np.diff(dealt_to_fold).clip(0, units) * np.where(is_whole, 1, cases)
        wanted = in_fold if self.is_held_out else cases - in_fold
        return wanted, dealt + units.sum()
