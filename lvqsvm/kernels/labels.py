"""From class indices to labels of any type, which are just bytes here."""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.simd import Vector, keep_rolled, load, register, store, width


@inline
def _copy_roomy(index: Array, table: Array, size: int, out: Array, like: Vector) -> int:
    """Copy labels in whole vectors, for as many rows as leave room for that; give their number."""
    padded = (size + width(like) - 1) & -width(like)
    n_roomy = max(0, len(index) + 1 + -padded // size)
    for j in range(padded - width(like), -1, -width(like)):  # so the next label covers any excess
        for i in range(n_roomy):
            store(out, i * size + j, load(table, (index[i], j), like))
    return n_roomy


@kernel
def look_up(index: Array, table: Array, size: int, out: Array) -> bool:
    """Fill `out` with the first `size` bytes of each ``table[index[i]]``.

    False if an index is negative. A row of `table` is padded to whole registers.
    """
    signs = np.int32(0)
    for i in range(len(index)):
        signs = np.int32(signs | index[i])
    if signs < 0:
        return False
    short = register(index)  # as bytes, a quarter of a register
    if size <= width(short):
        done = _copy_roomy(index, table, size, out, short)
    else:
        done = _copy_roomy(index, table, size, out, register(out))
    for i in range(done, len(index)):
        for j in range(size):
            keep_rolled()
            out[i * size + j] = table[index[i], j]
    return True
