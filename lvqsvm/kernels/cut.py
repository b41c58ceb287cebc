"""Threshold cuts: Zhang & Zhao (2004), Table 2.

A cut is a row of (output, feature, threshold, slope).
"""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.decision import greatest_output
from lvqsvm.kernels.simd import Vector, load, maximum, store, strip, where, width
from lvqsvm.kernels.state import NOT_FINITE
from lvqsvm.kernels.tiles import fill, store_columns, store_labels, transpose_rows

_TINY = 1e-300


@inline
def apply_cuts(
    cuts: Array, sign: float, tile: Array, outputs: Array, height: int, zero: Vector
) -> Vector:
    """Give the class. An output is `sign` times its cuts' best margin: their union."""
    fill(outputs, height, zero - np.inf)
    for i in range(len(cuts)):
        at = (int(cuts[i, 0]), 0)
        margin = (load(tile, (int(cuts[i, 1]), 0), zero) - cuts[i, 2]) * cuts[i, 3]
        margin = where(margin == 0, _TINY, margin)  # a row on the threshold passes
        store(outputs, at, maximum(margin, load(outputs, at, zero)))
    store(outputs, (0, 0), load(outputs, (0, 0), zero) * sign)
    return greatest_output(outputs, height, zero)[0]


@kernel
def classify(
    rows: Array, cuts: Array, sign: float, work: tuple, labels: Array, scores: Array
) -> None:
    """Classify `rows`; `scores`, unless it has no rows, gets the outputs."""
    tile, outputs = work
    like = strip(tile)
    for start in range(0, len(rows), width(like)):
        transpose_rows(rows, start, min(width(like), len(rows) - start), tile)
        zero_if_finite = like
        for j in range(len(tile)):
            zero_if_finite += load(tile, (j, 0), like) * 0.0
        winner = apply_cuts(cuts, sign, tile, outputs, len(outputs), like)
        store_labels(labels, start, where(zero_if_finite == 0, winner, NOT_FINITE))
        if len(scores):
            store_columns(outputs, scores, start, zero_if_finite == 0)
