"""Several completions of each case, spread evenly over its posterior: Latin hypercube sampling.

Counts of them are much nearer to the expected counts than those of as many independent draws.
"""

import numpy as np

from bnspark.arrays import Codes, Floats, Ints
from bnspark.inference.compiled import at, kernel
from bnspark.inference.per_case import CaseInference
from bnspark.inference.run import DRAW

_ORDERS = 251  # The orders of the strata that the missing values choose among.


class StratifiedInference(CaseInference):
    def draw_copies(self, codes: Codes, copies: int, random: np.random.Generator) -> Codes:
        """Each case `copies` times in a row, completed. A missing value has a chance in each of as many strata."""
        self._focus(range(len(codes)), is_whole=True)
        repeated = codes.repeat(copies, axis=1)
        orders = random.permuted(np.tile(np.arange(float(copies)), (_ORDERS, 1)), axis=1)
        chances = np.empty(repeated.shape)
        _stratify(np.flatnonzero(codes < 0), orders, random.random(np.count_nonzero(codes < 0)), chances.ravel())
        completed = repeated.copy()
        self._run(repeated, self._blank._replace(mode=DRAW, states=completed, chances=chances))
        return completed


@kernel
def _stratify(gaps: Ints, orders: Floats, uniform: Floats, chances: Floats) -> None:
    """A gap's uniform number chooses an order of the strata, and what is left of it the place within each."""
    copies = orders.shape[1]
    for number, gap in enumerate(gaps):
        order = int(uniform[number] * len(orders))
        within = uniform[number] * len(orders) - order
        for copy in range(copies):
            chances[at(gap * copies + copy)] = (orders[at(order), at(copy)] + within) / copies
