"""From class indices to labels of any type, which are just bytes here."""

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import kernel
from lvqsvm.kernels.simd import keep_rolled, load, register, store, width


@kernel
def look_up(index: Array, table: Array, size: int, out: Array) -> bool:
    """Fill `out` with the first `size` bytes of each ``table[index[i]]``.

    False if an index is negative. A row of `table` is padded to whole vectors.
    """
    least = 0
    for i in range(len(index)):
        least = min(least, index[i])
    if least < 0:
        return False
    like, padded = register(index), table.shape[1]  # a quarter of a register of bytes
    n_roomy = max(0, len(index) + 1 + -padded // size)  # the rows with `padded` bytes left to them
    for j in range(padded - width(like), -1, -width(like)):  # so the next label covers any excess
        for i in range(n_roomy):
            store(out, i * size + j, load(table, (index[i], j), like))
    for i in range(n_roomy, len(index)):
        for j in range(size):
            keep_rolled()
            out[i * size + j] = table[index[i], j]
    return True
