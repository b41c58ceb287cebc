"""Sequential minimal optimisation on a working set whose kernel matrix is at hand.

A step raises the multiplier of greatest residual, and lowers by as much the one that then gains
most objective: the second-order choice of Fan, Chen & Lin (2005).
"""

import numpy as np

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.compiler import inline, kernel
from lvqsvm.kernels.memory import matrix
from lvqsvm.kernels.simd import (
    Vector,
    fma,
    lane_max,
    lane_min,
    lane_numbers,
    load,
    maximum,
    minimum,
    register,
    store,
    where,
    width,
)

_RESIDUAL, _RISE, _FALL, _DIAGONAL = range(4)
"""The rows of the workspace. RISE and FALL are 0 where the move is open, and infinite where not."""


@inline
def _greatest(values: Vector, places: Vector) -> tuple[int, float]:
    best = lane_max(values)
    return lane_max(where(values == best, places, 0)), best


@inline
def _step_and_pick(gram: Array, i: int, j: int, step: float, work: Array) -> tuple[int, float]:
    """Apply a step to the residuals, and find the greatest whose multiplier can rise."""
    like = register(work)
    best, place = like - np.inf, lane_numbers(like)
    for k in range(0, gram.shape[1], width(like)):
        change = load(gram, (j, k), like) - load(gram, (i, k), like)
        residual = fma(change, step, load(work, (_RESIDUAL, k), like))
        store(work, (_RESIDUAL, k), residual)
        value = residual - load(work, (_RISE, k), like)
        place, best = where(value > best, lane_numbers(like) + k, place), maximum(value, best)
    return _greatest(best, place)


@inline
def _pick_partner(
    gram: Array, i: int, top: float, flattest: float, work: Array
) -> tuple[int, float]:
    """The multiplier to lower, and the least residual of any that can fall."""
    like = register(work)
    best, bottom, place = like, like + np.inf, lane_numbers(like)
    for k in range(0, gram.shape[1], width(like)):
        value = load(work, (_RESIDUAL, k), like) + load(work, (_FALL, k), like)
        slope = maximum(top - value, 0.0)
        curvature = fma(
            load(gram, (i, k), like), -2.0, load(work, (_DIAGONAL, k), like) + gram[i, i]
        )
        gain = slope * slope / maximum(curvature, flattest)
        place, best = where(gain > best, lane_numbers(like) + k, place), maximum(gain, best)
        bottom = minimum(value, bottom)
    return _greatest(best, place)[0], lane_min(bottom)


@inline
def _mark(work: Array, i: int, low: float, beta: float, high: float) -> None:
    work[_RISE, i], work[_FALL, i] = 0 if beta < high else np.inf, 0 if beta > low else np.inf


@kernel
def optimise(
    blocks: tuple, variables: tuple, goals: Array, steps: Array, work: Array, start: int, stop: int
) -> None:
    """Improve the blocks from `start` to `stop` until each one's violation is within its goal.

    `beta` and `residual` change in place. `steps` gives each block's limit, and gets its count.
    Residuals should be centred on the bias, so that float32 resolves their differences.
    """
    bounds, offsets, strides, flat = blocks
    for b in range(start, stop):
        first, size = bounds[b], bounds[b + 1] - bounds[b]
        low, high = variables[0][first:], variables[1][first:]
        beta, residual = variables[2][first:], variables[3][first:]
        gram, flattest = matrix(flat, offsets[b], size, strides[b]), 1e-30
        for k in range(size):
            work[_RESIDUAL, k], work[_DIAGONAL, k] = residual[k], gram[k, k]
            flattest = max(flattest, 1e-13 * abs(gram[k, k]))
            _mark(work, k, low[k], beta[k], high[k])
            gram[k, size:] = 0
        work[_RESIDUAL, size:], work[_RISE, size:], work[_FALL, size:] = 0, np.inf, np.inf
        i = j = count = 0
        step = 0.0
        while True:
            i, top = _step_and_pick(gram, i, j, step, work)
            i = min(i, size - 1)
            j, bottom = _pick_partner(gram, i, top, flattest, work)
            if count == steps[b] or j >= size or not top - bottom > goals[b]:
                break
            curvature = max(float(gram[i, i]) + gram[j, j] - 2.0 * gram[i, j], flattest)
            headroom, footroom = high[i] - beta[i], beta[j] - low[j]
            step = min((top - work[_RESIDUAL, j]) / curvature, headroom, footroom)
            beta[i] = high[i] if step == headroom else min(beta[i] + step, high[i])
            beta[j] = low[j] if step == footroom else max(beta[j] - step, low[j])
            _mark(work, i, low[i], beta[i], high[i])
            _mark(work, j, low[j], beta[j], high[j])
            count += 1
        steps[b] = count
        for k in range(size):
            residual[k] = work[_RESIDUAL, k]
