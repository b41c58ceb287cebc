"""Centring a stream of rows, for a regression whose intercept has no prior."""

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import kernel
from lvqsvm.kernels.simd import fma, load_part, register, store_part, width


@kernel
def centre_rows(
    rows: Array, shares: Array, scales: Array, mean: Array, out: Array, start: int, stop: int
) -> None:
    """Write each row's scaled distance from the running `mean`, then move `mean` by its share.

    This is the update of Welford (1962). It covers the columns from `start` to `stop`.
    """
    like = register(mean)
    for row in range(len(rows)):
        for column in range(start, stop, width(like)):
            count = stop - column
            before = load_part(mean, column, count, like)
            distance = load_part(rows, (row, column), count, like) - before
            store_part(out, (row, column), count, distance * scales[row])
            store_part(mean, column, count, fma(distance, shares[row], before))
