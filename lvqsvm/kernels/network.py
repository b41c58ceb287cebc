"""The perceptron's forward pass: Zhang & Zhao (2004), Eqs. 18-21.

`weights` holds the layers end to end; a layer has a row for each unit, with its threshold last.
`sizes` counts the inputs and then each layer's units.
"""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import kernel, view
from lvqsvm.kernels.decision import greatest_output
from lvqsvm.kernels.elementary import logistic
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.simd import Vector, load, mask_bits, sqrt, store, strip, where, width
from lvqsvm.kernels.state import IN_DOUBT, NOT_FINITE
from lvqsvm.kernels.tiles import load_tile, products, store_columns, store_labels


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
