"""Radial basis function networks, for classes and for continuous targets."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight, validate_data

from lvqsvm.errors import InputError
from lvqsvm.estimators import base
from lvqsvm.estimators.new_rows import new_rows
from lvqsvm.estimators.rbf_rows import TrainingRows
from lvqsvm.estimators.rbf_search import Problem, best_gamma, try_gammas
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import one_blas_thread
from lvqsvm.models.expansion import Expansion, Kernel
from lvqsvm.models.rbf import RBFNetworkModel, RBFRegressorModel
from lvqsvm.models.rows import as_rows, gaps_as_nan

MAX_CENTERS = 10_000
_LARGEST = 1e100  # so that no sum of squares overflows
_FEW_ROWS = 1500
_AUTO_OR_POSITIVE = [StrOptions({"auto"}), Interval(Real, 0, None, closed="neither")]


class _Network(BaseEstimator):
    """The training that the classifier and the regressor share."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_centers": [
            StrOptions({"auto", "all"}),
            Interval(Integral, 1, None, closed="left"),
            "array-like",
        ],
        "gamma": _AUTO_OR_POSITIVE,
        "alpha": _AUTO_OR_POSITIVE,
        "callback": base.SHARED_CONSTRAINTS["callback"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_centers: Any = "auto",
        *,
        gamma: float | str = "auto",
        alpha: float | str = "auto",
        callback: base.Callback | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_centers = n_centers
        self.gamma = gamma
        self.alpha = alpha
        self.callback = callback
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the centres and their width, and solve for the output layer."""
        self._fit(X, y, sample_weight)
        return self

    def fit_leave_one_out(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """`fit`, and give each row the outputs of a layer solved without it and its repeats.

        The centres, `gamma_` and `alpha_` stay as they are. The shape is that of the
        classifier's `decision_function`, or of the regressor's `predict`.
        """
        return self._fit(X, y, sample_weight)()

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Callable[[], Array]:
        """Fit, and return the means to compute the leave-one-out outputs."""
        raise NotImplementedError

    def _train(
        self, X: Array, targets: Array, weights: Array
    ) -> tuple[Expansion, Callable[[], Array]]:
        """The network for a vector or a matrix of targets, and its leave-one-out outputs."""
        _require_in_range(X, "X")
        _require_in_range(targets, "y")
        seed = int(base.generator(self.random_state).integers(2**63))
        rows, places = TrainingRows.merged(X, targets.reshape(len(X), -1), weights, seed)
        alpha = None if self.alpha == "auto" else float(self.alpha)
        curve = base.LearningCurve(self.callback)
        with one_blas_thread():
            problem = Problem(rows, self._centres(rows), len(rows))
            gamma = self._gamma(problem, alpha, curve)
            solution, alpha = problem.solve(gamma, alpha)
        if not curve.stopped:
            curve.report(len(curve.points) + 1, solution.error)
        expansion = Expansion.dense(
            Kernel(gamma=gamma), problem.points, solution.coefs.T, solution.intercepts
        )
        self.centers_, self.gamma_, self.alpha_ = expansion.vectors, gamma, alpha
        self.coef_, self.intercept_ = expansion.coefs, expansion.intercepts
        self.learning_curve_ = curve.as_array()

        def left_out() -> Array:
            if len(rows) < 2:
                raise InputError("Leaving one row out needs at least two distinct rows.")
            with one_blas_thread():
                outputs = solution.left_out()[places]
            outputs[places < 0] = expansion.evaluate(X[places < 0])
            return outputs.reshape(targets.shape)

        return expansion, left_out

    def _centres(self, rows: TrainingRows) -> Array | None:
        """The centres, or None for one on every row."""
        given, count = None, self.n_centers
        if isinstance(count, str):
            on_all = count == "all" or len(rows) <= _FEW_ROWS
            count = len(rows) if on_all else min(max(3 * math.isqrt(len(rows)), 300), 1000)
        elif isinstance(count, Integral):
            count = min(int(count), len(rows))
        else:
            given = as_rows(count, rows.X.shape[1], tuple(getattr(self, "feature_names_in_", ())))
            count = len(given)
            if not count:
                raise InputError("n_centers holds no centres: give at least one.")
            _require_in_range(given, "n_centers")
        if count > MAX_CENTERS:
            raise InputError(
                f"{count:,} centres are too many: set n_centers to {MAX_CENTERS:,} or fewer."
            )
        if given is not None:
            return given.astype(float)
        return None if count == len(rows) else rows.k_means(count)

    def _gamma(self, problem: Problem, alpha: float | None, curve: base.LearningCurve) -> float:
        if self.gamma != "auto":
            return float(self.gamma)
        tried = {}
        for gamma, error in try_gammas(problem, alpha):
            tried[gamma] = error
            if curve.report(len(tried), min(tried.values())):
                break
        return best_gamma(tried)


class RBFNetwork(_Network, base.FrozenClassifier):
    """Gaussian units under a linear output layer, fitted to the class indicators.

    The classifier of Bai, Li & Guo (2003). All units share one width, so put the features on one
    scale first.

    Parameters
    ----------
    n_centers : how many centres k-means finds, or "all" for one on each row, or the centres
        themselves. "auto" is "all" up to 1,500 rows, and from 300 to 1,000 for more.
    gamma : a unit gives ``exp(-gamma |x - centre|^2)``. "auto" chooses it by cross-validation.
    alpha : the penalty on roughness, as in kernel ridge regression. "auto" likewise.
    class_weight : None, "balanced" or a dict. It multiplies `sample_weight`.
    callback : gets a `Progress` with the estimated squared error, after each gamma tried and at
        the end. True stops the search, and the best gamma so far is used.

    Attributes
    ----------
    centers_, gamma_, alpha_ : the choices made.
    coef_, intercept_ : the output layer, (n_outputs, n_centers) and (n_outputs,). Two classes
        share one output.
    learning_curve_ : rows of (step, estimated mean squared error on new rows).
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Network._parameter_constraints,
        **base.SHARED_CONSTRAINTS,
    }
    model_: RBFNetworkModel

    def __init__(
        self,
        n_centers: Any = "auto",
        *,
        gamma: float | str = "auto",
        alpha: float | str = "auto",
        class_weight: Any = None,
        callback: base.Callback | None = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            n_centers, gamma=gamma, alpha=alpha, callback=callback, random_state=random_state
        )
        self.class_weight = class_weight

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Callable[[], Array]:
        X, codes, classes = self._training_data(X, y)
        weights = _weights(sample_weight, X)
        present = np.flatnonzero(np.bincount(codes, weights))  # no weight is the same as no rows
        base.require_two_classes(classes[present])
        weights = weights * base.class_weights(self.class_weight, classes, codes, weights)[codes]
        targets = (codes[:, np.newaxis] == present).astype(float)
        if len(present) == 2:
            targets = targets[:, 1] - targets[:, 0]
        expansion, left_out = self._train(X, targets, weights)
        self.model_ = RBFNetworkModel(
            classes=classes[present], feature_names=self._names(), expansion=expansion
        )
        return left_out


class RBFRegressor(MultiOutputMixin, RegressorMixin, _Network):
    """`RBFNetwork` for one or several continuous targets, with its parameters but `class_weight`.

    The targets share the centres, `gamma` and `alpha`, which are chosen for the sum of their
    squared errors.
    """

    model_: RBFRegressorModel

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Callable[[], Array]:
        self._validate_params()
        X, y = validate_data(
            self,
            gaps_as_nan(X),
            gaps_as_nan(y),
            dtype=(np.float64, np.float32),
            multi_output=True,
            y_numeric=True,
        )
        expansion, left_out = self._train(X, y.astype(float), _weights(sample_weight, X))
        self.model_ = RBFRegressorModel(
            expansion=expansion,
            one_output=y.ndim == 1,
            feature_names=tuple(getattr(self, "feature_names_in_", ())),
        )
        return left_out

    def predict(self, X: Any) -> Array:
        """The targets of each row, in the shape that `fit` got them."""
        rows = new_rows(self, X)
        return self.model_.predict(rows)


def _require_in_range(values: Array, name: str) -> None:
    if not -_LARGEST < float(values.min()) <= float(values.max()) < _LARGEST:
        raise InputError(f"{name} holds NaN or a number beyond {_LARGEST:g}: rescale or drop it.")


def _weights(sample_weight: Any, X: Array) -> Array:
    return _check_sample_weight(sample_weight, X, dtype=float, ensure_non_negative=True)
