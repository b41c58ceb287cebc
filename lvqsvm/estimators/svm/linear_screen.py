"""The linear kernel's screen: Newton steps on the primal, with the hinge's corner rounded off.

    minimise |w|^2 / 2 + sum_i C_i L(1 - y_i (w . x_i + b))

L is the hinge, made quadratic over a `width` around its corner. Then alpha_i = C_i L', which is 0
or C_i outside that width. Newton steps don't mind the features' scales, which stall SMO.
"""

from itertools import pairwise

import numpy as np

from lvqsvm.estimators.algebra import squares
from lvqsvm.estimators.svm.dual import DualBatch, make_feasible
from lvqsvm.kernels.arrays import Array

_FEWEST_ROWS = 400
_NARROWING = 0.2
_MOST_STEPS = 60


def suits_newton(batch: DualBatch) -> bool:
    """Whether the problems are large enough to repay it, and have more rows than features."""
    centre = batch.source.centre
    return centre is not None and batch.sizes.mean() >= max(_FEWEST_ROWS, 2 * len(centre) + 2)


def linear_screen(batch: DualBatch, goal: float) -> None:
    """Bring each problem to where few multipliers are undecided, or its violation is `goal`."""
    beta, y = np.empty(len(batch.beta)), batch.y
    for first, stop in pairwise(batch.starts):
        part = slice(first, stop)
        signed = batch.source.values(np.float64).take(batch.rows[part], axis=0)
        signed[:, -1] = 1  # the input of b
        signed *= y[part, None]
        costs = batch.high[part] - batch.low[part]
        beta[part] = y[part] * _multipliers(signed, costs, goal)
    batch.move_all(make_feasible(batch, beta))


def _multipliers(signed: Array, costs: Array, goal: float) -> Array:
    weights, shortfall, width = np.zeros(signed.shape[1]), np.ones(len(signed)), 4.0
    while True:
        for _ in range(_MOST_STEPS):
            if _newton_step(signed, costs, weights, shortfall, width):
                break
        n_undecided = np.count_nonzero(abs(shortfall) < width / 2)
        if width < goal or (n_undecided < 50 + 2 * len(weights) and width < 0.1):
            return costs * _slopes(shortfall, width)
        width *= _NARROWING


def _slopes(shortfall: Array, width: float) -> Array:
    return np.clip(shortfall / width + 0.5, 0, 1)


def _newton_step(
    signed: Array, costs: Array, weights: Array, shortfall: Array, width: float
) -> bool:
    """Update `weights` (w, b) and each row's `shortfall` 1 - y f(x); True at the optimum."""
    inside = (abs(shortfall) < width / 2).nonzero()[0]
    penalised = np.append(np.ones(len(weights) - 1), 0.0)
    descent = (costs * _slopes(shortfall, width)) @ signed - penalised * weights
    curved = signed[inside] * np.sqrt(costs[inside] / width)[:, None]
    hessian = squares(curved.T) + np.diag(penalised + 1e-8 * costs.max() * (penalised == 0))
    scales = hessian.diagonal() ** -0.5
    balanced = hessian * np.outer(scales, scales) + 1e-13 * np.eye(len(scales))
    direction = scales * np.linalg.solve(balanced, scales * descent)
    gains, initial = signed @ direction, -descent @ direction
    if not initial < 0:
        return True

    # The loss along the line is piecewise quadratic, and only rows that cross the width bend it.
    before, after = _slopes(shortfall, width), _slopes(shortfall - gains, width)
    bends = (before != after).nonzero()[0]
    here, gain, weight = shortfall[bends], gains[bends], costs[bends] * gains[bends]
    stiffness, base = direction[:-1] @ direction[:-1], initial + weight @ before[bends]
    length, short, long = 1.0, 0.0, 1.0
    for _ in range(50):
        slope = base + length * stiffness - weight @ _slopes(here - length * gain, width)
        if abs(slope) < -0.05 * initial or (length == 1 and slope < 0):
            break
        short, long = (length, long) if slope < 0 else (short, length)
        length = (short + long) / 2 if short else long / 4
    weights += length * direction
    shortfall -= length * gains
    return length == 1 and np.array_equal(inside, (abs(shortfall) < width / 2).nonzero()[0])
