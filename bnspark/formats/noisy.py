"""Noisy-MAX nodes as full tables."""

from collections.abc import Sequence

import numpy as np

from bnspark.arrays import Floats


def noisy_max(effects: Sequence[Floats], leak: Floats) -> Floats:
    """The table of a variable that takes the highest state that any parent, or the leak, drives it to.

    The causes act independently, and their maximum is at most y when each of them is (Henrion, 1989; Díez, 1993):

        P(Y <= y | x_1, ..., x_n) = P(leak <= y) x the product over i of P(effect_i <= y | x_i)

    An effect is [parent state, state]: what that parent alone would do, with no leak. The leak is [1, state].
    """
    at_most = leak.cumsum(axis=1)
    for effect in effects:
        at_most = (at_most[:, None, :] * effect.cumsum(axis=1)).reshape(-1, leak.size)
    return np.diff(at_most, axis=1, prepend=0)
