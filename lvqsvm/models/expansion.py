"""Kernel functions and their expansions, shared by the SVM and the RBF network."""

import dataclasses
import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from lvqsvm.kernels import decision, expansion
from lvqsvm.kernels.arrays import Array, native, round_up
from lvqsvm.kernels.elementary import LOG2_E
from lvqsvm.kernels.expansion import BLOCK, FAR_GAUSSIAN, GAUSSIAN, LINEAR, POLYNOMIAL, SIGMOID
from lvqsvm.kernels.simd import strip_width
from lvqsvm.kernels.threads import for_rows
from lvqsvm.kernels.tiles import to_panel, workspace
from lvqsvm.models.base import Model, require, require_array
from lvqsvm.models.classifier import RowPlan

FORMS = {"linear": LINEAR, "poly": POLYNOMIAL, "sigmoid": SIGMOID, "rbf": GAUSSIAN}
MAX_DEGREE = 1000


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Kernel(Model):
    """K(x, x'), with scikit-learn's names and formulas; "rbf" is exp(-gamma |x - x'|^2)."""

    kind = "expansion.kernel"

    name: str = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def check(self) -> None:
        require(self.name in FORMS, "its kernel is unknown")
        require(
            0 <= self.gamma < math.inf and math.isfinite(self.coef0), "its kernel is not finite"
        )
        require(type(self.degree) is int and 0 <= self.degree <= MAX_DEGREE, "its degree is wrong")

    def gram(self, X: Array, vectors: Array) -> Array:
        """The float64 matrix K(X[i], vectors[j]), on all threads."""
        right, out = PreparedRows(self, vectors), np.empty((len(X), len(vectors)))

        def task(start: int, stop: int) -> None:
            work = workspace(np.float64, (X.shape[1] + 1, BLOCK))
            for first in range(start, stop, 256):  # so that a band of `out` stays in the cache
                band = slice(first, min(first + 256, stop))
                left = right.prepare(X[band])[0]
                expansion.gram(right.shape, left, right.values, work, out[band])

        for_rows(task, len(X), 2 * len(vectors) * right.pair_cost)
        return out


class PreparedRows:
    """Rows in the form that `kernels.expansion` describes, and the recipe to prepare others."""

    def __init__(self, kernel: Kernel, rows: Array, centre: Array | None = None) -> None:
        form, n_features = FORMS[kernel.name], rows.shape[1]
        scale, per_norm, constant = math.sqrt(kernel.gamma), 0.0, kernel.coef0 / 2
        if form == LINEAR:
            scale, constant = 1.0, 0.0
        elif form == GAUSSIAN:
            scale, per_norm, constant = math.sqrt(2 * LOG2_E * kernel.gamma), -0.5, 0.0
            if len(rows):  # a median, which no outlier can pull away from the rest
                sample = np.sort(rows[:: 1 + len(rows) // 64], axis=0)
                centre = sample[len(sample) // 2].astype(float)
        self.recipe = np.zeros(n_features) if centre is None else centre, scale, per_norm, constant
        self.values, self.norms = self.prepare(rows)
        if form == GAUSSIAN and self.norms.max(initial=0) > expansion.NEAR:
            form = FAR_GAUSSIAN
        self.shape = form, kernel.degree if form == POLYNOMIAL else 1
        self.pair_cost = (n_features + 8) / 100
        """About how many nanoseconds a float32 kernel value takes."""

    def prepare(self, rows: Array) -> tuple[Array, Array]:
        """`rows`, prepared in the same way, and their squared norms."""
        values, norms = np.empty((len(rows), rows.shape[1] + 1)), np.empty(len(rows))
        expansion.prepare(native(rows), self.recipe, values, norms)
        return values, norms


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Expansion(Model):
    """Outputs of the form intercept + sum_v coef_v K(x, vectors[v]).

    Group g holds the vectors from ``bounds[g]`` to ``bounds[g + 1]``. In it, row s of `coefs` adds
    to output ``targets[g, s]``, so that a support vector carries its own class pairs alone.
    """

    kind = "expansion"

    kernel: Kernel
    vectors: Array
    coefs: Array
    bounds: Array
    targets: Array
    intercepts: Array

    @classmethod
    def dense(cls, kernel: Kernel, vectors: Array, coefs: Array, intercepts: Array) -> "Expansion":
        """One group, with a row of `coefs` for each output."""
        vectors, coefs, intercepts = (
            np.array(a, float, order="C") for a in (vectors, coefs, intercepts)
        )
        bounds, targets = np.array([0, len(vectors)]), np.arange(len(coefs))[None]
        return cls(
            kernel=kernel,
            vectors=vectors,
            coefs=coefs,
            bounds=bounds,
            targets=targets,
            intercepts=intercepts,
        )

    def check(self) -> None:
        require(isinstance(self.kernel, Kernel), "it has no kernel")
        require_array("vectors", self.vectors, (None, None))
        require_array("coefs", self.coefs, (None, len(self.vectors)))
        require_array("intercepts", self.intercepts, (None,))
        require_array("targets", self.targets, (None, len(self.coefs)), int)
        require_array("bounds", self.bounds, (len(self.targets) + 1,), int)
        bounds, targets = self.bounds, self.targets
        in_order = (
            bounds[0] == 0 and bounds[-1] == len(self.vectors) and (bounds[1:] >= bounds[:-1]).all()
        )
        require(in_order, "its groups of vectors overlap")
        require(
            targets.size and 0 <= targets.min() <= targets.max() < len(self.intercepts),
            "an output is missing",
        )

    @property
    def n_features(self) -> int:
        """The length of a row."""
        return self.vectors.shape[1]

    @cached_property
    def _prepared(self) -> PreparedRows:
        return PreparedRows(self.kernel, self.vectors)

    @cached_property
    def row_cost(self) -> float:
        """About how many nanoseconds a row takes in float32."""
        return (len(self.vectors) + 16) * (self._prepared.pair_cost + len(self.coefs) / 50)

    def _plan(self, dtype: type) -> tuple:
        prepared = self._prepared
        with np.errstate(over="ignore"):  # an infinity in float32 leaves its rows in doubt
            arrays: list[Array] = [
                np.array(a, dtype, order="C") for a in (prepared.values, self.coefs)
            ]
        others = [np.array(a, order="C") for a in (self.bounds, self.targets, self.intercepts)]
        return (prepared.shape, prepared.recipe, *arrays, *others), self.error_terms(dtype)

    @cached_property
    def _plans(self) -> dict[type, tuple]:
        return {dtype: self._plan(dtype) for dtype in (np.float32, np.float64)}

    def error_terms(self, dtype: type) -> tuple[float, ...]:
        """The coefficients of a worst-case bound on the rounding error of any output.

        With unit roundoff u, a dot product of d terms is off by (d + 6) u times its terms'
        magnitudes at most, and a block's sum by (BLOCK / 4 + 4) u times its own.
        """
        prepared, (form, degree) = self._prepared, self._prepared.shape
        # In float64 the bound also covers the one-row kernel's rounding, and its longer sums.
        unit = 2.0**-24 if dtype is np.float32 else 2.0**-51 * (1 + len(self.vectors) / BLOCK)
        dot, summing = (self.n_features + 6) * unit, (BLOCK / 4 + 14) * unit
        coef_sum = self._largest_sum(np.ones(len(self.vectors)))
        flat = 1e-36 * (1 + coef_sum) + 2.0**-50 * np.abs(self.intercepts).max()
        if form < GAUSSIAN:
            # Cauchy-Schwarz: |z . z' + coef0| <= sqrt(|z|^2 + |coef0|) sqrt(|z'|^2 + |coef0|).
            coef0 = 2 * abs(prepared.recipe[3]) + 1e-30
            reach = self._largest_sum((prepared.norms + coef0) ** (degree / 2))
            flat += summing * coef_sum * (form == SIGMOID)
            return flat, 0.0, (degree * dot + summing) * reach, coef0, coef_sum
        flat += coef_sum * 2.0 ** (-59 if dtype is np.float32 else -199)  # where exp2 levels off
        # With K = exp(-t): by products t is off by dot (|z| + |z'|)^2 ln(2) / 2, which is at most
        # dot (2.1 |z|^2 + 3 t); by differences, by u |z|^2 + dot t.
        per_norm, per_exponent = (2.1 * dot, 3 * dot) if form == GAUSSIAN else (unit, dot)
        if self._mixes_signs:  # then no mass is known; K t < 1, and K |z|^2 < (|z'| + 2)^2
            farthest = (prepared.norms.max() ** 0.5 + 2) ** 2
            flat += coef_sum * (summing + per_exponent + per_norm * farthest)
        return flat, summing, per_norm, per_exponent, coef_sum

    @cached_property
    def _mixes_signs(self) -> bool:
        groups = np.split(self.coefs, self.bounds[1:-1], axis=1)
        return any(((group > 0).any(axis=1) & (group < 0).any(axis=1)).any() for group in groups)

    def _largest_sum(self, weights: Array) -> float:
        """The greatest sum of |coef_v| weights_v that any output has."""
        groups = np.repeat(np.arange(len(self.targets)), np.diff(self.bounds))
        sums = np.bincount(self.targets[groups].T.ravel(), (abs(self.coefs) * weights).ravel())
        return float(sums.max(initial=0))

    def _work(self, dtype: type, n_classes: int = 0) -> tuple[Array, ...]:
        n_features, n_outputs = self.n_features, len(self.intercepts)
        return workspace(
            dtype, (n_features, n_outputs, n_outputs, n_classes), (n_features + 1, BLOCK)
        )

    def evaluate(self, X: Array) -> Array:
        """The float64 outputs of each row, on all threads; NaN for a row that is not finite."""
        out, plan = np.empty((len(X), len(self.intercepts))), self._plans[np.float64][0]

        def task(start: int, stop: int) -> None:
            expansion.expand(native(X[start:stop]), plan, self._work(np.float64), out[start:stop])

        for_rows(task, len(X), 2 * self.row_cost)
        return out

    def decide(self, rows: Array, dtype: type, n_voters: int, index: Array, scores: Array) -> int:
        """`Classifier.run`: by the greatest output, or the pairwise wins of `n_voters`."""
        plan, error_terms = self._plans[dtype]
        work = self._work(dtype, n_voters)
        return decision.decide(rows, plan, (n_voters > 0, error_terms), work, index, scores)

    def row_plan(self, method: int) -> RowPlan:
        """The parts of a state that `kernels.expansion.expand_row` reads."""
        prepared, lanes = self._prepared, strip_width(float)
        (form, degree), (centre, scale, _, constant) = prepared.shape, prepared.recipe
        bounds = np.cumsum([0, *(round_up(b - a, lanes) for a, b in pairwise(self.bounds))])
        places = np.arange(len(self.vectors)) + np.repeat(
            (bounds - self.bounds)[:-1], np.diff(self.bounds)
        )
        vectors, coefs = (
            np.zeros((bounds[-1], self.n_features)),
            np.zeros((len(self.coefs), bounds[-1])),
        )
        vectors[places], coefs[:, places] = prepared.values[:, :-1], self.coefs
        settings = [FAR_GAUSSIAN if form == GAUSSIAN else form, degree, scale, 2 * constant]
        parts = [
            settings,
            centre,
            to_panel(vectors),
            coefs,
            bounds // lanes,
            self.targets,
            self.intercepts,
        ]
        return RowPlan(method, parts, expansion.ROW_BLOCK + len(self.intercepts))
