"""cvxopt on the undecided multipliers, with the others held.

The unknown is the step x from the current multipliers. One call solves a block of every problem:

    minimise   x' K x / 2 - residual . x
    such that  sum(x) = 0 in each block,  and  low - beta <= x <= high - beta.

A kernel that is not convex gets a proximal term, rho |x|^2 / 2, just large enough to make it so.
A `damped` QP gets one too, which keeps it from following directions that are all but flat.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lvqsvm.estimators.svm.dual import DualBatch, restore_sums
from lvqsvm.estimators.svm.low_rank import LowRankSystem
from lvqsvm.estimators.svm.newton import NewtonSystem
from lvqsvm.kernels.arrays import Array, bounds_of
from lvqsvm.kernels.cholesky import factorisation_cost

_WARM_ITERATIONS, _COLD_ITERATIONS = 20, 80
_COLD_VIOLATION = 0.02
_DAMPING = 1e-2


def import_cvxopt() -> Any:
    """cvxopt, which only training needs."""
    try:
        import cvxopt
    except ImportError:
        raise ImportError(
            'This solver needs cvxopt: run "pip install cvxopt", or use solver="smo".'
        ) from None
    return cvxopt


def iteration_cost(sizes: Array) -> float:
    """About how many nanoseconds an interior-point iteration takes on blocks of these sizes."""
    return 250_000 + float((factorisation_cost(sizes) + 250 * sizes).sum())


def snap(beta: Array, low: Array, high: Array, multipliers: Array, units: Array) -> Array:
    """An interior point's `beta`, put on each bound whose multiplier outweighs its distance.

    `units` turns a gradient into a distance, so no fixed cutoff decides the support vectors.
    """
    upward, downward = multipliers.reshape(2, -1) * units
    beta = np.where((high - beta < upward) & (upward > downward), high, beta)
    beta = np.where((beta - low < downward) & (downward > upward), low, beta)
    return np.minimum(np.maximum(beta, low), high)


class BlockQP:
    """The QP over `positions`, sorted, of a batch whose problems have the given biases.

    `factor` is the `low_rank_factor` of these positions, which must then be of one problem.
    """

    def __init__(
        self,
        batch: DualBatch,
        positions: Array,
        bias: Array,
        damped: bool = False,
        factor: Array | None = None,
    ) -> None:
        edges = positions.searchsorted(batch.starts)
        counts = edges[1:] - edges[:-1]
        self.batch, self.positions, self.sizes = batch, positions, counts[counts > 0]
        self.bounds, rows = bounds_of(self.sizes), batch.rows[positions]
        self.low, self.high, self.beta, self.residual = batch.variables(positions)
        self.residual -= bias.repeat(counts)
        curvatures = batch.source.lengths[rows] ** 2
        self.units = 1 / np.maximum(curvatures, 1 / (self.high - self.low))
        scales = self._sums(1 / self.units if not curvatures.all() else curvatures) / self.sizes
        self.proximal, self._snap_units = np.zeros(len(rows)), self.units
        self.system: NewtonSystem | LowRankSystem
        if factor is None:
            blocks = batch.source.grams(rows, self.bounds, np.float64, upper=True)
            self.system, self._cost = NewtonSystem(blocks, scales), iteration_cost(self.sizes)
            if not batch.source.is_convex:
                self.proximal = self.system.convexifying_ridges().repeat(self.sizes)
        else:
            self.system = LowRankSystem(factor)
            self._cost = self.system.cost
            self.proximal += self.system.ridge
            # Thousands of alike rows may snap the same way, and their moves add up in a residual.
            self._snap_units = self.units / len(rows) ** 0.5
        if damped:
            self.proximal += _DAMPING / self.units

    def _sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.bounds[:-1])

    def improve(self, violation: float, accuracy: float, floor: float) -> None:
        """Solve to about `accuracy` in the residuals, and move the batch to the solution.

        A start near the current point is tried first, if `violation` says that it is good. A
        result is judged by its objective: one that cvxopt calls "unknown" may still be progress.
        """
        usual_unit = float(np.sort(self.units)[len(self.units) // 2])
        gap = 1e-3 * accuracy * len(self.units) ** 0.5 * usual_unit
        options = {
            "show_progress": False,
            "abstol": gap,
            "reltol": 0.0,
            "feastol": max(accuracy, floor),
        }
        starts = [(max(violation, 1.0), self.high - self.low, _COLD_ITERATIONS)]
        if violation < _COLD_VIOLATION:
            slope = max(violation, accuracy, accuracy**0.5 / 50)  # so that it starts above `gap`
            reach = np.minimum(10 * slope * self.units, self.high - self.low)
            starts.insert(0, (slope, reach, _WARM_ITERATIONS))
        best, best_gains = self.beta, np.full(len(self.sizes), -10 * gap)
        for slope, reach, limit in starts:
            result = self._call_cvxopt(slope, reach, options | {"maxiters": limit})
            if "x" in result:
                beta, gains = self._candidate(result)
                better = gains > best_gains
                best, best_gains = (
                    np.where(better.repeat(self.sizes), beta, best),
                    np.where(better, gains, best_gains),
                )
            if result["status"] == "optimal":
                break
        else:
            self.batch.effort.qp_failures += 1
        self.batch.move(self.positions, best)

    def _candidate(self, result: dict[str, Any]) -> tuple[Array, Array]:
        """The feasible multipliers that a result stands for, and each block's gain from them."""
        beta = snap(
            self.beta + _view(result["x"]),
            self.low,
            self.high,
            _view(result["z"]),
            self._snap_units,
        )
        feasible = restore_sums(beta, self.low, self.high, self.bounds, self._sums(self.beta))
        step, slope = beta - self.beta, self.residual.copy()
        self.system.add_product(-0.5, step, slope)
        return beta, np.where(feasible, self._sums(step * slope), -np.inf)

    def _call_cvxopt(self, slope: float, reach: Array, options: dict[str, Any]) -> dict[str, Any]:
        """Start centred, expecting residuals to change by `slope` and multipliers by `reach`."""
        cvxopt = import_cvxopt()
        room = np.concatenate([self.high - self.beta, self.beta - self.low])
        pull = np.maximum(np.concatenate([self.residual, -self.residual]), 0)
        product = slope * np.concatenate([reach, reach]) / 2
        slacks = np.maximum(room, product / (pull + slope))
        start = {"s": cvxopt.matrix(slacks), "z": cvxopt.matrix(product / slacks)}
        q, h, b = (cvxopt.matrix(a) for a in (-self.residual, room, np.zeros(len(self.sizes))))
        try:
            return cvxopt.solvers.coneqp(
                self._times_p, q, partial(_times_g, cvxopt.blas), h, None, self._times_a, b,
                initvals=start, kktsolver=self._kktsolver, options=options,
            )  # fmt: skip
        except (ArithmeticError, ValueError):  # it stepped out of the cone, at rounding level
            return {"status": "unknown"}

    # cvxopt takes each matrix as a function that does y := alpha * matrix * x + beta * y.

    def _times_p(self, x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0) -> None:
        values = _view(x)
        out = _add(y, beta, alpha, self.proximal * values)
        self.system.add_product(float(alpha), values, out)

    def _times_a(
        self, x: Any, y: Any, trans: str = "N", alpha: float = 1.0, beta: float = 0.0
    ) -> None:
        _add(y, beta, alpha, self._sums(_view(x)) if trans == "N" else _view(x).repeat(self.sizes))

    def _kktsolver(self, scaling: dict[str, Any]) -> Callable[[Any, Any, Any], None]:
        weights = _view(scaling["di"])
        squares, size = weights * weights, len(self.proximal)
        self.system.factorise(squares[:size] + squares[size:] + self.proximal)
        self.batch.effort.qp_iterations += 1
        self.batch.effort.nanoseconds += self._cost
        return lambda x, y, z: self.system.solve(weights, _view(x), _view(y), _view(z))


_view: Callable[[Any], Array] = np.frombuffer


def _add(y: Any, beta: float, alpha: float, term: Array) -> Array:
    out = _view(y)
    if beta != 1:
        out *= beta
    out += term if alpha == 1 else alpha * term
    return out


def _times_g(
    blas: Any, x: Any, y: Any, trans: str = "N", alpha: float = 1.0, beta: float = 0.0
) -> None:
    """G = [I; -I]."""
    size = min(len(x), len(y))
    if beta != 1:
        blas.scal(beta, y)
    blas.axpy(x, y, alpha, size)
    blas.axpy(x, y, -alpha, size, **{"offsety" if trans == "N" else "offsetx": size})
