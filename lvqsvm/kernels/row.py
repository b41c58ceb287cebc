"""One row through any classifier: the compiled entry points.

They read a model's `state`, decide with the batch kernels' own code on vectors of one lane,
allocate nothing and take no lock.
"""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.calibration import calibrate
from lvqsvm.kernels.compiler import brief_kernel, inline, routine
from lvqsvm.kernels.cut import apply_cuts
from lvqsvm.kernels.decision import greatest_output, pairwise_vote, refine_votes
from lvqsvm.kernels.expansion import ROW_BLOCK, expand_row
from lvqsvm.kernels.memory import matrix, stack
from lvqsvm.kernels.nearest import search_row
from lvqsvm.kernels.network import FEW_UNITS, class_of_sums, forward, sum_along_rows
from lvqsvm.kernels.simd import lane_min, one_lane
from lvqsvm.kernels.state import (
    CALIBRATION,
    CUT,
    HEADER,
    LAYOUT,
    METHOD,
    NEAREST,
    NETWORK,
    NOT_FINITE,
    SCALING,
    SVM,
    WRONG_LENGTH,
    part,
)

_LAYOUT, _METHOD, _N_FEATURES, _N_CLASSES, _SKIPS_NAN, _SCRATCH = range(6)


def header(
    method: int, n_features: int, n_classes: int, skips_nan: bool, scratch: int
) -> list[int]:
    """The first part of a state. `scratch` counts the float64s that the method itself needs."""
    return [
        LAYOUT,
        method,
        n_features,
        n_classes,
        skips_nan,
        scratch + n_features + 2 * n_classes + 3,
    ]


def scratch_size(state: Array) -> int:
    """The float64s of workspace that `label_row` needs."""
    return int(state[int(state[3 * HEADER]) + _SCRATCH])


@inline
def _copy_column(source: Array, target: Array, height: int) -> None:
    for i in range(height):
        target[i, 0] = source[i, 0]


@routine
def _network_row(state: Array, x: Array, scores: Array, scratch: Array, n_scores: int) -> int:
    centre, sizes, weights = part(state, METHOD), part(state, METHOD + 1), part(state, METHOD + 2)
    height = len(scratch) // 2
    tile, spare = matrix(scratch, 0, height, 1), matrix(scratch, height, height, 1)
    if sizes.size == 2 and n_scores <= FEW_UNITS:
        layer = centre[0], matrix(weights, 0, n_scores, len(x) + 1)
        sums = matrix(scratch, 0, n_scores, 4)
        sum_along_rows(matrix(x, 0, 1, len(x)), 0, 1, 0, layer, sums)
        _copy_column(sums, scores, n_scores)
        return int(lane_min(class_of_sums(scores, n_scores, one_lane(tile))))
    for j in range(len(x)):
        tile[j, 0] = x[j] - centre[0, j]
    outputs = forward(sizes[0], weights[0], tile, spare, one_lane(tile))
    _copy_column(outputs, scores, n_scores)
    winner, lead = greatest_output(outputs, n_scores, one_lane(tile))
    return int(lane_min(winner)) if lane_min(lead) < np.inf else NOT_FINITE


@inline
def _expansion_row(state: Array, x: Array, scores: Array, scratch: Array, by_pairs: bool) -> int:
    totals, like = matrix(scratch, ROW_BLOCK, len(scratch) - ROW_BLOCK, 1), one_lane(scratch)
    expand_row(state, x, totals, scratch)
    if by_pairs:
        winner, margin = pairwise_vote(totals, scores, like)
        if len(part(state, CALIBRATION)):
            refine_votes(totals, scores, like)
    else:
        winner, margin = greatest_output(totals, len(totals), like)
        _copy_column(totals, scores, len(totals))
    return int(lane_min(winner)) if lane_min(margin) < np.inf else NOT_FINITE


@brief_kernel
def label_row(state: Array, work: Array) -> int:
    """The class index of the row at the end of `work`, all of which is overwritten."""
    facts, scaling, weights = part(state, HEADER), part(state, SCALING), part(state, CALIBRATION)
    method, n_classes = int(facts[0, _METHOD]), int(facts[0, _N_CLASSES])
    x_start = len(work) - int(facts[0, _N_FEATURES])
    scratch_stop = x_start - 2 * n_classes - 3
    x, scratch, like = work[x_start:], work[:scratch_stop], one_lane(work)
    scores, logits = (
        matrix(work, scratch_stop, n_classes, 1),
        matrix(work, scratch_stop + n_classes, n_classes + 3, 1),
    )
    n_finite = n_nan = 0
    for j in range(len(x)):
        if len(scaling):
            x[j] = (x[j] - scaling[0, j]) * scaling[1, j]
        n_finite += abs(x[j]) < (np.inf if method == CUT else 1e150)
        n_nan += x[j] != x[j]
    if n_finite == 0 or n_finite + n_nan * facts[0, _SKIPS_NAN] < len(x):
        return NOT_FINITE

    n_scores = 1 if n_classes == 2 else n_classes
    if method == NEAREST:
        label = search_row(state, x, scores, scratch, len(weights) > 0)
    elif method == NETWORK:
        label = _network_row(state, x, scores, scratch, n_scores)
    elif method == CUT:
        cuts, sign = part(state, METHOD), part(state, METHOD + 1)[0, 0]
        tile = matrix(work, x_start, len(x), 1)
        label = int(lane_min(apply_cuts(cuts, sign, tile, scores, n_scores, like)))
    else:
        label = _expansion_row(state, x, scores, scratch, method == SVM and n_classes > 2)
    if label >= 0 and len(weights):
        label = int(lane_min(calibrate(scores, weights, logits, like)))
    return label


@brief_kernel
def predict_row(state: Array, x: Array) -> int:
    """The index into ``model.classes`` of the row `x`, given ``model.state``.

    It gives -1 if `x` is not finite and -2 if its length is wrong. Call it from your own ``@njit``
    code, with the state as an argument: a closure over it would be baked into a cached loop.
    """
    facts = part(state, HEADER)
    if facts[0, _LAYOUT] != LAYOUT:
        raise ValueError("This loop was cached with another lvqsvm: delete its Numba cache.")
    if len(x) != facts[0, _N_FEATURES]:
        return WRONG_LENGTH
    work = stack(int(facts[0, _SCRATCH]))
    for j in range(len(x)):
        work[len(work) - len(x) + j] = x[j]
    return label_row(state, work)
