"""The kinds of array that all layers pass around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int16]  # [variable, case]: the state's place in the variable's list, or MISSING

MISSING = -1
