"""The perceptron's forward pass: Zhang & Zhao (2004), Eqs. 18-21.

`weights` holds the layers end to end; a layer has a row for each unit, with its threshold last.
`sizes` counts the inputs and then each layer's units.
"""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel, view
from lvqsvm.kernels.decision import greatest_output
from lvqsvm.kernels.elementary import logistic
from lvqsvm.kernels.memory import matrix, prefetch
from lvqsvm.kernels.simd import (
    Vector,
    absolute,
    broadcast,
    fma,
    keep_rolled,
    lane_sums,
    load,
    load_part,
    mask_bits,
    register,
    sqrt,
    store,
    strip,
    where,
    width,
)
from lvqsvm.kernels.state import IN_DOUBT, NOT_FINITE
from lvqsvm.kernels.tiles import Four, load_tile, products, store_columns, store_labels

FEW_UNITS = 4
"""A lone layer of no more units is summed along each row, which saves transposing the rows."""

_STRIPS_AT_ONCE = 8
"""A vector that is read just after it was written in pieces has to wait for them."""

STRIPS_OF_SUMS = _STRIPS_AT_ONCE + 1
"""The workspace of each unit. Sums are written four at a time, so the last run over."""

_AHEAD = 512  # values: the hardware does not see four interleaved rows as one stream
_LARGEST_SUM = 1e100  # so that a row too large for `classify` is refused here too


@inline
def _add_terms(sums: Four, rows: Array, four: tuple, layer: tuple, j: int, count: int) -> Four:
    """Add the terms of `count` features from `j` on, to the sums of `four` rows."""
    (s0, s1, s2, s3), (i0, i1, i2, i3), (centre, weights, unit) = sums, four, layer
    c, w = load_part(centre, j, count, s0), load_part(weights, (unit, j), count, s0)
    return (
        fma(load_part(rows, (i0, j), count, w) - c, w, s0),
        fma(load_part(rows, (i1, j), count, w) - c, w, s1),
        fma(load_part(rows, (i2, j), count, w) - c, w, s2),
        fma(load_part(rows, (i3, j), count, w) - c, w, s3),
    )


@inline
def sum_along_rows(
    rows: Array, start: int, stop: int, step: int, layer: tuple, sums: Array
) -> None:
    """Eq. 18: ``sums[unit, i - start]`` for each row i.

    With a `step` of 1, four rows share each load of weights. With 0, one row stands for all four.
    """
    centre, weights = layer
    like, n = register(weights), rows.shape[1]
    lanes, tail = width(like), (n - 1) & -width(like)
    for unit in range(len(weights)):
        known = centre, weights, unit
        for i in range(start, stop, 1 + 3 * step):
            four = i, i + step, i + 2 * step, i + 3 * step
            totals = _add_terms((like, like, like, like), rows, four, known, tail, n - tail)
            for j in range(0, tail, lanes):
                keep_rolled()
                prefetch(rows, i, _AHEAD + 4 * j)
                prefetch(rows, i, _AHEAD + 4 * j + 2 * lanes)
                totals = _add_terms(totals, rows, four, known, j, lanes)
            total = lane_sums(*totals)
            store(sums, (unit, i - start), total + broadcast(weights, (unit, n), total))


@inline
def class_of_sums(sums: Array, n_units: int, like: Vector) -> Vector:
    """The class for each lane of a tile that `sum_along_rows` has filled."""
    usable = absolute(load(sums, (0, 0), like)) < _LARGEST_SUM
    return where(usable, greatest_output(sums, n_units, like)[0], NOT_FINITE)


@kernel
def classify_along_rows(
    rows: Array, layer: tuple, sums: Array, labels: Array, scores: Array
) -> None:
    """`classify` for a lone layer of `FEW_UNITS`, in float64."""
    like, n_units = strip(sums), len(layer[1])
    lanes = width(like)
    band, stride = _STRIPS_AT_ONCE * lanes, STRIPS_OF_SUMS * lanes
    sums = matrix(sums, 0, n_units, stride)
    for first in range(0, len(rows), band):
        stop = min(first + band, len(rows))
        rest = stop - (stop - first) % 4
        sum_along_rows(rows, first, rest, 1, layer, sums)
        sum_along_rows(rows, rest, stop, 0, layer, matrix(sums, rest - first, n_units, stride))
        for start in range(first, stop, lanes):
            tile = matrix(sums, start - first, n_units, stride)
            winner = class_of_sums(tile, n_units, like)
            store_labels(labels, start, winner)
            if len(scores):
                store_columns(tile, scores, start, winner >= 0)


@view
def forward(sizes: Array, weights: Array, tile: Array, spare: Array, zero: Vector) -> Array:
    """Pass the inputs in `tile` through the layers; give the tile of the output units' sums."""
    offset = 0
    for layer in range(1, len(sizes)):
        n_inputs, n_units = int(sizes[layer - 1]), int(sizes[layer])
        if layer > 1:
            for i in range(n_inputs):
                store(tile, (i, 0), logistic(load(tile, (i, 0), zero)))  # Eq. 20
        products(tile, matrix(weights, offset, n_units, n_inputs + 1), 0, n_units, zero, spare)
        tile, spare, offset = spare, tile, offset + n_units * (n_inputs + 1)
    return tile


@kernel
def classify(rows: Array, plan: tuple, work: tuple, labels: Array, scores: Array) -> int:
    """Classify `rows`. In float32, those whose class rounding could change get `IN_DOUBT`.

    `scores`, unless it has no rows, gets the output units' sums. Returns nonzero on any doubt.
    """
    centre, sizes, weights, flat_error, error_per_length = plan
    raw, tile, spare = work
    like, any_doubt = strip(tile), 0
    for start in range(0, len(rows), width(like)):
        norms = load_tile(rows, start, centre, 1.0, raw, tile)
        outputs = forward(sizes, weights, tile, spare, like)
        winner, lead = greatest_output(outputs, sizes[-1], like)
        usable = (norms < np.inf) & (lead < np.inf)
        if tile.itemsize == 8:
            winner = where(usable, winner, NOT_FINITE)
        else:
            sure = lead > flat_error + error_per_length * sqrt(norms + 1e-30)
            winner = where(usable & sure, winner, IN_DOUBT)
            any_doubt |= mask_bits(winner == IN_DOUBT)
        store_labels(labels, start, winner)
        if len(scores):
            store_columns(outputs, scores, start, usable)
    return any_doubt
