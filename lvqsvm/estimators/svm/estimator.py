"""The support vector machine as a scikit-learn estimator."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _check_sample_weight

from lvqsvm.errors import InputError
from lvqsvm.estimators import base
from lvqsvm.estimators.new_rows import new_rows
from lvqsvm.estimators.svm import dense
from lvqsvm.estimators.svm.dual import DualBatch, make_feasible
from lvqsvm.estimators.svm.pairs import ClassPairs
from lvqsvm.estimators.svm.solver import Solver
from lvqsvm.estimators.svm.source import FEATURES_WORTH_KEEPING, KernelSource
from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import one_blas_thread
from lvqsvm.models.expansion import FORMS, MAX_DEGREE, Kernel
from lvqsvm.models.svm import SVMModel

_LARGEST_BLOCK = 4096
_WIDE_QP_SHARE = 0.1
_BATCH_ROWS = 16_384
_BYTES_PER_ENTRY = 20  # of a block's kernel matrix and its factor


class SVM(base.FrozenClassifier):
    """The soft-margin support vector machine: Zhang & Zhao (2004), Section 2.2, one against one.

    Parameters
    ----------
    C, kernel, gamma, degree, coef0, class_weight, decision_function_shape : as in `SVC`.
    tol : the largest violation of the optimality conditions that is accepted, as in `SVC`.
    solver : "qp" screens the multipliers and has cvxopt solve for the undecided ones. "smo" is the
        screen alone. "dense" hands cvxopt the whole dual, and is slow.
    cache_size : the megabytes that kernel matrices may take.
    max_rounds : the most rounds of screen, QP and check.
    warm_start : start from the last fit's multipliers, scaled to the new `C`, if the rows match.
    callback : gets a `Progress` with the iterations so far and the violation; True stops the fit.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_ : as in `SVC`.
    dual_objective_, duality_gap_ : summed over the class pairs, in float64 over all rows.
    kkt_violation_ : the largest violation of the optimality conditions, likewise.
    tol_ : `tol`, or float64's rounding bound for this problem if that is greater.
    converged_ : whether `kkt_violation_` is within `tol_`.
    n_iter_ : for each pair, its SMO steps and the QP iterations that it took part in.
    n_qp_iter_, n_qp_failures_ : cvxopt's iterations, and its solves that did not end "optimal".
    learning_curve_ : rows of (iterations, violation).
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "C": [Interval(Real, 0, None, closed="neither")],
        "kernel": [StrOptions({*FORMS, "precomputed"})],
        "gamma": [Interval(Real, 0, None, closed="left"), StrOptions({"scale", "auto"})],
        "degree": [Interval(Integral, 0, MAX_DEGREE, closed="both")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "solver": [StrOptions({"qp", "smo", "dense"})],
        "cache_size": [Interval(Real, 1, None, closed="left")],
        "max_rounds": [Interval(Integral, 1, None, closed="left")],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "warm_start": ["boolean"],
        **base.SHARED_CONSTRAINTS,
    }
    model_: SVMModel

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        solver: str = "qp",
        class_weight: Any = None,
        cache_size: float = 1000,
        max_rounds: int = 100,
        decision_function_shape: str = "ovr",
        warm_start: bool = False,
        callback: base.Callback | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.solver = solver
        self.class_weight = class_weight
        self.cache_size = cache_size
        self.max_rounds = max_rounds
        self.decision_function_shape = decision_function_shape
        self.warm_start = warm_start
        self.callback = callback

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    @property
    def _sign(self) -> float:
        """`SVC`'s pairs are positive for their first class, except when there is only one."""
        return 1.0 if len(self.classes_) == 2 else -1.0

    @property
    def coef_(self) -> Array:
        if self.kernel != "linear":
            raise AttributeError("coef_ exists only for the linear kernel.")
        return self._sign * self.model_.expansion.vectors

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the dual. A weight of 0 drops its row, and one of 2 repeats it."""
        X, y = self._checked_data(X, y)
        weights = np.ones(len(X)) if sample_weight is None else _checked_weights(sample_weight, X)
        used = slice(None) if weights.all() else weights > 0
        classes, used_codes = base.encode_labels(y[used])
        base.require_two_classes(classes)
        codes = np.zeros(len(X), int)
        codes[used] = used_codes
        self.class_weight_ = base.class_weights(self.class_weight, classes, codes, weights)
        pairs = ClassPairs(codes, self.C * self.class_weight_[codes] * weights, len(classes))
        with one_blas_thread():
            kernel = self._kernel(X, None if sample_weight is None else weights)
            largest = self._largest_block(X)
            source = KernelSource(kernel, X, self.cache_size - largest**2 * _BYTES_PER_ENTRY / 1e6)
            biases = self._solve(pairs, source, largest)
            expansion = pairs.expansion(kernel, X, source.centre, biases)

        certificate = {
            "dual objective": self.dual_objective_,
            "duality gap": self.duality_gap_,
            "KKT violation": self.kkt_violation_,
        }
        self.model_ = SVMModel(
            classes=classes,
            feature_names=self._names(),
            expansion=expansion,
            certificate=certificate,
        )
        self.support_ = pairs.support.astype(np.int32)
        self.support_vectors_ = (
            np.empty((0, 0)) if kernel is None else X[self.support_].astype(float)
        )
        self.n_support_ = np.bincount(codes[self.support_], minlength=len(classes)).astype(np.int32)
        self.dual_coef_ = self._sign * pairs.coefs[:, self.support_]
        self.intercept_ = self._sign * expansion.intercepts
        self.shape_fit_, self._fitted_c = X.shape, self.C
        return self

    def _kernel(self, X: Array, weights: Array | None) -> Kernel | None:
        if self.kernel == "precomputed":
            if X.shape[0] != X.shape[1]:
                raise InputError(f"A precomputed kernel must be a square matrix, not {X.shape}.")
            return None
        if self.kernel == "linear":
            return Kernel(name="linear")
        if self.gamma == "scale":
            variance = _variance(X, weights)
            gamma = 1 / (X.shape[1] * variance) if variance > 1e-300 else 1.0
        else:
            gamma = 1 / X.shape[1] if self.gamma == "auto" else float(self.gamma)
        return Kernel(
            name=self.kernel, gamma=gamma, degree=int(self.degree), coef0=float(self.coef0)
        )

    def _largest_block(self, X: Array) -> int:
        """The QP may have all of `cache_size`, unless kernel values that are dear need it more."""
        is_short = X.shape[1] >= FEATURES_WORTH_KEEPING and 8 * len(X) ** 2 > self.cache_size * 1e6
        share = _WIDE_QP_SHARE if is_short and self.kernel in ("rbf", "poly", "sigmoid") else 1
        return int(min((share * self.cache_size * 1e6 / _BYTES_PER_ENTRY) ** 0.5, _LARGEST_BLOCK))

    def _earlier_coefs(self, pairs: ClassPairs) -> Array | None:
        if (
            not (self.warm_start and hasattr(self, "model_"))
            or (len(self.dual_coef_), self.shape_fit_[0]) != pairs.coefs.shape
        ):
            return None
        coefs = np.zeros_like(pairs.coefs)
        coefs[:, self.support_] = self._sign * self.dual_coef_
        # A multiplier that was at its bound must land exactly on the new one.
        scaled, at_bound = coefs * (self.C / self._fitted_c), np.copysign(pairs.costs, coefs)
        return np.where(np.isclose(scaled, at_bound, rtol=1e-12, atol=0), at_bound, scaled)

    def _solve(self, pairs: ClassPairs, source: KernelSource, largest: int) -> Array:
        """Fill `pairs.coefs`, record the certificate, and give each pair's bias."""
        entries = self.cache_size * 1e6 / _BYTES_PER_ENTRY
        most_rows = int(min(_BATCH_ROWS, entries / 2 / min(largest, pairs.sizes.max()))) or 1
        if self.solver == "dense":
            if self.kernel == "sigmoid":
                raise InputError('The sigmoid kernel is not convex: use solver="qp", not "dense".')
            dense.check_memory(int(pairs.sizes.max()), self.cache_size)
            most_rows = 1
        curve, earlier = base.LearningCurve(self.callback), self._earlier_coefs(pairs)
        results, self.n_qp_iter_, self.n_qp_failures_, done = [], 0, 0, 0

        def report(violation: float) -> bool:
            return curve.stopped or curve.report(done + batch.effort.iterations, float(violation))

        solver = Solver(float(self.tol), self.solver == "qp", self.max_rounds, largest, report)
        for batch, places in pairs.batches(source, most_rows):
            if earlier is not None:
                batch.move_all(make_feasible(batch, earlier[places]))
            if not curve.stopped:
                (dense.solve_dense if self.solver == "dense" else solver.solve)(batch)
            pairs.coefs[places], done = batch.beta, done + batch.effort.iterations
            self.n_qp_iter_ += batch.effort.qp_iterations
            self.n_qp_failures_ += batch.effort.qp_failures
            results.append(_certificate(batch))
        biases, objectives, gaps, violations, floors, iterations = np.hstack(results)
        self.dual_objective_, self.duality_gap_ = float(objectives.sum()), float(gaps.sum())
        self.kkt_violation_, self.tol_ = float(violations.max()), float(max(self.tol, floors.max()))
        self.converged_ = self.kkt_violation_ <= self.tol_
        self.fit_status_, self.n_iter_ = int(not self.converged_), iterations.astype(int)
        curve.points.append((done, self.kkt_violation_))
        self.learning_curve_ = curve.as_array()
        if not curve.stopped:
            self._warn()
        return biases

    def _warn(self) -> None:
        if not self.converged_:
            cause = f' and {self.n_qp_failures_} of cvxopt\'s solves ended "unknown"' * bool(
                self.n_qp_failures_
            )
            other = "raise max_rounds" if self.solver == "qp" else 'use solver="qp"'
            message = (
                f"The SVM did not converge (its violation is {self.kkt_violation_:.2g}{cause}): "
                f"scale the features, lower C, or {other}."
            )
        elif self.tol_ > self.tol:
            message = (
                f"tol={self.tol:g} is below float64's rounding for this problem, "
                f"and was raised to {self.tol_:.2g}."
            )
        else:
            return
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def decision_function(self, X: Any) -> Array:
        """Eq. 16's sum for two classes. For more, a score for each class, or each pair if "ovo"."""
        X = new_rows(self, X)
        if self.decision_function_shape == "ovr" or len(self.classes_) == 2:
            return base.refuse_nan(self.model_.decision_function(X))
        return -base.refuse_nan(self.model_.expansion.evaluate(X))


def _checked_weights(sample_weight: Any, X: Array) -> Array:
    weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
    if not weights.any():
        raise InputError("Every sample weight is zero: give some rows of each class a weight.")
    return weights


def _variance(X: Array, weights: Array | None) -> float:
    """The variance of all of `X`'s values, each row counted `weights` times."""
    shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    centred = X - (shares @ X).sum() / X.shape[1]
    return float(shares @ np.einsum("ij,ij->i", centred, centred)) / X.shape[1]


def _certificate(batch: DualBatch) -> Array:
    survey, bias, effort = batch.survey, batch.bias(), batch.effort
    gaps, floors = batch.duality_gap(bias), batch.rounding_bound()
    iterations = effort.smo_steps + effort.qp_iterations
    return np.array([bias, batch.objective(), gaps, survey.violation, floors, iterations])
