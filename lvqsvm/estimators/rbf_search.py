"""Choosing an RBF network's width and regularisation from the data."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from lvqsvm.estimators.rbf_layer import AllRows, FewCentres, Solution
from lvqsvm.estimators.rbf_rows import TrainingRows
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import map_chunks
from lvqsvm.models.expansion import Kernel

_ALPHAS = np.logspace(0, -10, 41)  # over the total weight
_AS_GOOD = 1.0001  # among errors this close, the greatest alpha gives the steadiest solution
_GAMMA_STEP = 4.0
_MOST_GAMMAS = 12  # in the first round
_MOST_ROUNDS = 3  # that go past an end of the first
_PILOT_CENTRES, _PILOT_ROWS_PER_CENTRE, _LEAST_PILOT_ROWS = 1000, 6, 2000
_MOST_TO_DECOMPOSE = 1500  # an eigendecomposition is slow, and deaf to Ctrl-C


@dataclasses.dataclass(frozen=True)
class Problem:
    """Rows and their centres; None puts a centre on every row. `n_planned` is for samples."""

    rows: TrainingRows
    centres: Array | None
    n_planned: int

    @property
    def points(self) -> Array:
        """The centres, wherever they are."""
        return self.rows.X if self.centres is None else self.centres

    def pilot(self) -> Self:
        """A problem like this one that is small enough to solve many times."""
        if self.centres is None:
            return dataclasses.replace(self, rows=self.rows.sample(_PILOT_CENTRES))
        centres = _some(self.centres, _PILOT_CENTRES)
        rows = self.rows.sample(max(_LEAST_PILOT_ROWS, _PILOT_ROWS_PER_CENTRE * len(centres)))
        return dataclasses.replace(self, rows=rows, centres=centres)

    def layer(self, gamma: float) -> AllRows | FewCentres:
        kernel = Kernel(gamma=gamma)
        if self.centres is None:
            return AllRows(self.rows, kernel)
        return FewCentres(self.rows, kernel, self.centres, self.n_planned)

    def solve(self, gamma: float, alpha: float | None) -> tuple[Solution, float]:
        """The output layer, and its `alpha`: the best one, if None is given."""
        layer = self.layer(gamma)
        if alpha is None:
            small = len(self.points) <= _MOST_TO_DECOMPOSE
            alpha, _ = _best_alpha(layer if small else self.pilot().layer(gamma))
        return layer.solve(alpha), alpha


def _some(rows: Array, count: int) -> Array:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows)), dtype=int)]


def _best_alpha(layer: AllRows | FewCentres) -> tuple[float, float]:
    alphas = _ALPHAS * layer.rows.weights.sum()
    errors = layer.errors(alphas)
    return float(alphas[errors <= _AS_GOOD * errors.min()][0]), float(errors.min())


def try_gammas(problem: Problem, alpha: float | None) -> Iterator[tuple[float, float]]:
    """Gammas and their errors on the pilot problem, in rounds until the best is not at an end."""
    pilot = problem.pilot()

    def error(number: int, _: int) -> float:
        layer = pilot.layer(gammas[number])
        return _best_alpha(layer)[1] if alpha is None else layer.solve(alpha).error

    gammas, tried = _first_gammas(pilot), dict[float, float]()
    for _ in range(1 + _MOST_ROUNDS):
        for gamma, found in zip(gammas, map_chunks(error, len(gammas), 1), strict=True):
            tried[gamma] = found
            yield gamma, found
        best = min(tried, key=tried.__getitem__)
        if min(tried) < best < max(tried):
            return
        step = _GAMMA_STEP if best == max(tried) else 1 / _GAMMA_STEP
        gammas = [best * step, best * step**2]


def _first_gammas(problem: Problem) -> list[float]:
    """From units as wide as the data, to units that reach only their neighbours."""
    squares = cdist(problem.rows.X[:128], problem.points, "sqeuclidean")
    squares = squares[squares > 0] if squares.any() else np.ones(1)
    near, far = np.quantile(squares, [min(0.5, 1 / len(problem.points)), 0.5])
    widest, narrowest = 0.25 / far, 1 / near
    count = round(math.log(narrowest / widest, _GAMMA_STEP)) + 1
    return np.geomspace(widest, narrowest, min(max(count, 4), _MOST_GAMMAS)).tolist()


def best_gamma(tried: dict[float, float]) -> float:
    """The gamma of least error, refined by a parabola through its neighbours."""
    gammas = sorted(tried)
    errors = np.array([tried[gamma] for gamma in gammas])
    best = int(errors.argmin())
    if not 0 < best < len(gammas) - 1 or errors[best] == 0:
        return gammas[best]
    around = slice(best - 1, best + 2)
    bend, slope, _ = np.polyfit(
        np.log(np.divide(gammas[around], gammas[best])), np.log(errors[around] / errors[best]), 2
    )
    return gammas[best] * math.exp(-slope / (2 * bend))
