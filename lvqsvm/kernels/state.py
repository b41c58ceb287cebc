"""A model's state: all that one-row prediction needs, in one flat float64 array.

Every model's state has the same Numba type, so a user's cached loop serves any of them. It starts
with a table of (offset, rows, columns), one entry for each part.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lvqsvm.kernels.arrays import Array, aligned_zeros, round_up
from lvqsvm.kernels.compiler import view
from lvqsvm.kernels.memory import matrix

LAYOUT = 1
"""Raise it when any state's parts change: users' cached loops hold the code that reads them."""

NEAREST, SVM, RBF, NETWORK, CUT = range(5)
"""The methods."""

HEADER, SCALING, CALIBRATION, METHOD = range(4)
"""The parts that every state has. Those of its method start at `METHOD`."""

NOT_FINITE, WRONG_LENGTH, IN_DOUBT = -1, -2, -3
"""What stands in place of a class index. `IN_DOUBT` asks for more precision, and stays inside."""


def pack(parts: Sequence[ArrayLike]) -> Array:
    """Lay matrices end to end, each on a cache line, behind their table."""
    matrices = [np.atleast_2d(np.asarray(item, float)) for item in parts]
    offsets = np.cumsum([round_up(n, 8) for n in (3 * len(parts), *(m.size for m in matrices))])
    state = aligned_zeros((offsets[-1],))
    for slot, (offset, values) in enumerate(zip(offsets, matrices, strict=False)):
        state[3 * slot : 3 * slot + 3] = offset, *values.shape
        state[offset : offset + values.size] = values.ravel()
    state.setflags(write=False)
    return state


@view
def part(state: Array, slot: int) -> Array:
    """The matrix that `pack` got at position `slot`."""
    return matrix(state, int(state[3 * slot]), int(state[3 * slot + 1]), int(state[3 * slot + 2]))
