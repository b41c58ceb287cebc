"""A pipeline's steps around its classifier: scaling before, and probabilities after."""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.elementary import LOG2_E, exp2
from lvqsvm.kernels.memory import prefetch
from lvqsvm.kernels.simd import (
    Vector,
    load,
    load_part,
    maximum,
    register,
    store,
    store_part,
    strip,
    where,
    width,
)
from lvqsvm.kernels.state import NOT_FINITE
from lvqsvm.kernels.tiles import products, store_columns, store_labels, transpose_rows, two_greatest

_AHEAD = 16  # rows between a prefetch and its use


@kernel
def scale_rows(rows: Array, order: Array | None, scaling: Array, out: Array) -> None:
    """``(rows - scaling[0]) * scaling[1]``, computed in float64; of ``rows[order]`` if given."""
    like, n_features = register(scaling), rows.shape[1]
    for i in range(len(rows) if order is None else len(order)):
        row = i
        if order is not None:
            row = order[i]
            prefetch(rows, order[min(i + _AHEAD, len(order) - 1)], 0)
        for j in range(0, n_features, width(like)):
            left = n_features - j
            shifted = load_part(rows, (row, j), left, like) - load_part(scaling, (0, j), left, like)
            store_part(out, (i, j), left, shifted * load_part(scaling, (1, j), left, like))


@inline
def calibrate(scores: Array, weights: Array, logits: Array, zero: Vector) -> Vector:
    """Fill `logits` from a tile of scores; give the class of the greatest."""
    products(scores, weights, 0, len(weights), zero, logits)
    return two_greatest(logits, len(weights), zero)[0]


@inline
def _softmax(logits: Array, height: int, zero: Vector) -> None:
    greatest, total = zero - np.inf, zero
    for c in range(height):
        greatest = maximum(greatest, load(logits, (c, 0), zero))
    for c in range(height):
        odds = exp2((load(logits, (c, 0), zero) - greatest) * LOG2_E)
        store(logits, (c, 0), odds)
        total += odds
    for c in range(height):
        store(logits, (c, 0), load(logits, (c, 0), zero) / total)


@kernel
def calibrate_rows(
    scores: Array, weights: Array, work: tuple, labels: Array, out: Array, as_probabilities: bool
) -> None:
    """Label each row of `scores`. `out`, unless it has no rows, gets logits or probabilities."""
    tile, logits = work
    like = strip(tile)
    for start in range(0, len(scores), width(like)):
        transpose_rows(scores, start, min(width(like), len(scores) - start), tile)
        winner = calibrate(tile, weights, logits, like)
        usable = load(logits, (0, 0), like) * 0.0 == 0
        store_labels(labels, start, where(usable, winner, NOT_FINITE))
        if len(out):
            if as_probabilities:
                _softmax(logits, len(weights), like)
            elif len(weights) == 2:
                store(logits, (0, 0), load(logits, (1, 0), like) - load(logits, (0, 0), like))
            store_columns(logits, out, start, usable)
