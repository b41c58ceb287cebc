"""Learning vector quantisation."""

from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from lvqsvm.errors import InputError
from lvqsvm.estimators import base
from lvqsvm.estimators.codebook import Candidates, rebalance, share_out
from lvqsvm.kernels import lvq, winners
from lvqsvm.kernels.arrays import Array, aligned_zeros, native, round_up
from lvqsvm.kernels.calibration import scale_rows
from lvqsvm.kernels.simd import register_width
from lvqsvm.models.lvq import LVQModel
from lvqsvm.models.rows import gaps_as_nan

_ALGORITHMS = {"lvq1": lvq.LVQ1, "olvq1": lvq.OLVQ1, "lvq2.1": lvq.LVQ21, "lvq3": lvq.LVQ3}
_SCHEDULES = {"linear": lvq.LINEAR, "inverse_time": lvq.INVERSE_TIME}
_PAPER_STEPS = 5000
_STEPS_PER_ROW = 5
_CURVE_POINTS = 20
_FAR_FROM_ZERO = 16


class _Rows(NamedTuple):
    """Training rows, their class indices, and the order in which the steps take them."""

    X: Array
    codes: Array
    order: Array
    has_gaps: bool


class LVQ(base.FrozenClassifier):
    """Learning vector quantisation: Zhang & Zhao (2004), Section 2.1, and Kohonen's LVQ_PAK.

    Parameters
    ----------
    n_prototypes : the size of the codebook, if the data has so many eligible rows.
    n_neighbors : a row may start as a prototype if this many nearest rows vote for its class.
    algorithm : "olvq1", "lvq1", "lvq2.1" or "lvq3".
    n_steps : steps of one row each. "auto" is five for each row, and at least 5000.
    vote : how many nearest prototypes vote on a prediction.
    learning_rate : the starting rate. "auto" is 0.3 for OLVQ1, and 0.05 for the others.
    schedule : how that rate falls, "linear" or "inverse_time". OLVQ1 has its own rule, Eq. 8.
    init : "even" or "proportional" shares of the codebook, a dict of counts by label, or a
        codebook to start from: ``(vectors, labels)`` or a frozen LVQ model.
    balance : rounds of moving prototypes from crowded classes to sparse ones before training.
    shuffle : take rows in one random order, or else in the order given.
    window : for LVQ2.1 and LVQ3. As in LVQ_PAK, it applies to squared distances.
    epsilon : LVQ3's share of the rate when both nearest prototypes are right.
    ignore_missing : leave NaN components out of distances and moves; else they are refused.
    class_weight : None, "balanced" or a dict. It weighs a class's visits, and so its share.
    warm_start : `fit` goes on from the fitted codebook, perhaps by another `algorithm`.
    callback : gets a `Progress` with the share of recent steps that missed; True stops the fit.

    Attributes
    ----------
    prototypes_, prototype_labels_ : the codebook, (m, n_features) and (m,).
    learning_rates_ : OLVQ1's rate for each prototype.
    n_steps_ : the steps made.
    learning_curve_ : rows of (step, share of steps that missed).
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_prototypes": [Interval(Integral, 1, None, closed="left")],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "algorithm": [StrOptions(set(_ALGORITHMS))],
        "n_steps": [Interval(Integral, 0, None, closed="left"), StrOptions({"auto"})],
        "vote": [Interval(Integral, 1, None, closed="left")],
        "learning_rate": [Interval(Real, 0, 1, closed="neither"), StrOptions({"auto"})],
        "schedule": [StrOptions(set(_SCHEDULES))],
        "init": [StrOptions({"even", "proportional"}), dict, tuple, LVQModel],
        "balance": [Interval(Integral, 0, None, closed="left")],
        "shuffle": ["boolean"],
        "window": [Interval(Real, 0, 1, closed="both")],
        "epsilon": [Interval(Real, 0, 1, closed="both")],
        "ignore_missing": ["boolean"],
        "warm_start": ["boolean"],
        "random_state": ["random_state"],
        **base.SHARED_CONSTRAINTS,
    }
    model_: LVQModel
    learning_curve_: Array

    def __init__(
        self,
        n_prototypes: int = 200,
        *,
        n_neighbors: int = 7,
        algorithm: str = "olvq1",
        n_steps: int | str = "auto",
        vote: int = 1,
        learning_rate: float | str = "auto",
        schedule: str = "linear",
        init: Any = "even",
        balance: int = 0,
        shuffle: bool = True,
        window: float = 0.3,
        epsilon: float = 0.1,
        ignore_missing: bool = False,
        class_weight: Any = None,
        warm_start: bool = False,
        callback: base.Callback | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.n_steps = n_steps
        self.vote = vote
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.init = init
        self.balance = balance
        self.shuffle = shuffle
        self.window = window
        self.epsilon = epsilon
        self.ignore_missing = ignore_missing
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.callback = callback
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.ignore_missing
        return tags

    @property
    def prototypes_(self) -> Array:
        return self.model_.prototypes

    @property
    def prototype_labels_(self) -> Array:
        return self.model_.classes[self.model_.prototype_classes]

    def fit(self, X: Any, y: Any) -> Self:
        """Choose a codebook and train it."""
        resumes = self.warm_start and hasattr(self, "model_")
        X, y = self._checked_data(X, y, reset=not resumes)
        start = self._given_codebook(self.model_ if resumes else self.init, X.shape[1])
        rows, classes = self._arrange(X, y, None if start is None else start[1])
        if start is None:
            vectors, tags = self._choose_codebook(rows, classes, np.ones(len(classes), bool))
        else:
            vectors, tags = start[0], np.searchsorted(classes, start[1])
        if self.balance:
            vectors, tags = self._balance(rows, len(classes), vectors, tags)
        auto = max(_PAPER_STEPS, _STEPS_PER_ROW * len(rows.X))
        n_steps = auto if self.n_steps == "auto" else int(self.n_steps)
        self.n_steps_, self.learning_rates_ = 0, np.full(len(tags), self._rate)
        self._train(rows, classes, vectors, tags, _SCHEDULES[self.schedule], n_steps)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Make one pass over these rows. OLVQ1's rates carry on; other rules keep a fixed rate.

        A class gets its share of prototypes from the first batch that has rows of it. `classes`
        names labels that may come later.
        """
        resumes = hasattr(self, "model_")
        X, y = self._checked_data(X, y, reset=not resumes)
        start = self._given_codebook(self.model_ if resumes else self.init, X.shape[1])
        vectors, labels = start or (np.empty((0, X.shape[1])), y[:0])
        known = [
            labels,
            *([self.classes_] if resumes else []),
            *([] if classes is None else [classes]),
        ]
        rows, classes = self._arrange(X, y, np.concatenate(known))
        tags = np.searchsorted(classes, labels)
        lacking = np.isin(np.arange(len(classes)), np.setdiff1d(rows.codes, tags))
        if lacking.any():
            added, added_tags = self._choose_codebook(rows, classes, lacking)
            vectors, tags = np.vstack([vectors, added]), np.append(tags, added_tags)
        rates = np.full(len(tags), self._rate)
        if resumes:
            rates[: len(labels)] = self.learning_rates_
        self.n_steps_, self.learning_rates_ = self.n_steps_ if resumes else 0, rates
        self._train(rows, classes, vectors, tags, lvq.CONSTANT, len(rows.order))
        return self

    @property
    def _rate(self) -> float:
        if self.learning_rate == "auto":
            return 0.3 if self.algorithm == "olvq1" else 0.05
        return float(self.learning_rate)

    @staticmethod
    def _given_codebook(init: Any, n_features: int) -> tuple[Array, Array] | None:
        if isinstance(init, str | dict):
            return None
        if isinstance(init, LVQModel):
            init = init.prototypes, init.classes[init.prototype_classes]
        vectors, labels = np.array(gaps_as_nan(init[0]), float), np.array(list(init[-1]))
        if len(init) != 2 or vectors.shape != (len(labels), n_features) or np.isinf(vectors).any():
            raise InputError(
                f"init must be (vectors, labels): a label for each row of {n_features} numbers."
            )
        return np.nan_to_num(vectors), labels  # LVQ_PAK reads a missing component as 0

    def _arrange(self, X: Array, y: Array, other_labels: Array | None) -> tuple[_Rows, Array]:
        if self.ignore_missing:
            has_values = ~np.isnan(X).all(axis=1)
            if not has_values.any():
                raise InputError("Every training row is wholly missing: give rows with values.")
            X, y = native(X[has_values]), y[has_values]
        classes, codes = base.encode_labels(
            y if other_labels is None else np.append(y, other_labels)
        )
        base.require_two_classes(classes)
        codes, order = codes[: len(X)], np.arange(len(X))
        generator = base.generator(self.random_state)
        if self.class_weight is not None:
            # Evenly spaced draws, enough of them that a light class keeps most of its rows.
            weights = base.class_weights(self.class_weight, classes, codes)[codes]
            grouped = np.lexsort((generator.permutation(len(X)), codes))
            edges = np.cumsum(weights[grouped] / max(weights.min(), weights.mean() / 4))
            order = np.sort(np.repeat(grouped, np.diff(edges.round().astype(int), prepend=0)))
        order = generator.permutation(order) if self.shuffle else order
        return _Rows(X, codes, order, bool(self.ignore_missing)), classes

    def _candidates(self, rows: _Rows, n_classes: int) -> Candidates:
        X = rows.X
        if self.ignore_missing:  # a prototype needs every component
            present = ~np.isnan(X)
            X = np.where(present, X, np.nansum(X, axis=0) / np.maximum(present.sum(axis=0), 1))
        order = rows.order
        if self.class_weight is not None:  # it may repeat rows, and leave some out
            order = np.array(list(dict.fromkeys([*order.tolist(), *range(len(X))])))
        return Candidates(X, rows.codes, n_classes, self.n_neighbors, order)

    def _choose_codebook(self, rows: _Rows, classes: Array, wanted: Array) -> tuple[Array, Array]:
        weights = None
        if isinstance(self.init, dict):
            quotas = np.array([self.init.get(label, 0) for label in classes.tolist()])
            if quotas.dtype.kind != "i" or quotas.min() < 1:
                raise InputError(f"init must give each of {classes.tolist()} a count of 1 or more.")
        else:
            visits = np.bincount(rows.codes[rows.order], minlength=len(classes))
            by_size = (self.init == "proportional" or self.class_weight) and wanted.all()
            weights = visits if by_size else 1 + 1e-12 * visits  # the larger get the odd ones
            quotas = 1 + share_out(max(self.n_prototypes - len(classes), 0), weights)
            weights = weights * wanted
        candidates = self._candidates(rows, len(classes))
        chosen = candidates.choose(quotas * wanted, weights)
        return candidates.X[chosen], rows.codes[chosen]

    def _balance(
        self, rows: _Rows, n_classes: int, vectors: Array, tags: Array
    ) -> tuple[Array, Array]:
        candidates = self._candidates(rows, n_classes)
        candidates.seen.update(v.tobytes() for v in vectors.astype(candidates.X.dtype))
        rule = lvq.OLVQ1, lvq.CONSTANT, 0.3, len(rows.order), 0.0, 0.0
        for _ in range(self.balance):
            vectors, tags = rebalance(vectors, tags, candidates)
            vectors = _run(
                rows, vectors, tags, np.full(len(tags), 0.3), rule, base.LearningCurve(None)
            )
        return vectors, tags

    def _train(
        self, rows: _Rows, classes: Array, vectors: Array, tags: Array, schedule: int, n_steps: int
    ) -> None:
        least_ratio = (1 - self.window) / (1 + self.window)
        rule = (
            _ALGORITHMS[self.algorithm],
            schedule,
            self._rate,
            n_steps,
            least_ratio,
            float(self.epsilon),
        )
        curve = base.LearningCurve(self.callback, n_steps)
        vectors = _run(rows, vectors, tags, self.learning_rates_, rule, curve)
        if not np.isfinite(vectors).all():
            raise InputError("The codebook overflowed: scale the features or lower learning_rate.")
        points = curve.as_array() + np.array([self.n_steps_, 0])
        self.learning_curve_ = (
            np.vstack([self.learning_curve_, points]) if self.n_steps_ else points
        )
        self.n_steps_ += curve.points[-1][0] if curve.points else 0
        self.model_ = LVQModel(
            classes=classes,
            feature_names=self._names(),
            prototypes=vectors,
            prototype_classes=tags,
            vote=min(int(self.vote), len(tags)),
            ignore_missing=bool(self.ignore_missing),
        )


def _run(
    rows: _Rows, vectors: Array, tags: Array, rates: Array, rule: tuple, curve: base.LearningCurve
) -> Array:
    """The codebook after the steps of `rule`.

    They are made in float32, as LVQ_PAK's are: where two prototypes all but coincide, rounding
    picks the winner. So that any data fits, columns far from zero are centred, and all are scaled
    by a power of two, which changes no rounding.
    """
    sample = np.vstack([vectors, np.nan_to_num(rows.X[:: 1 + len(rows.X) // 64])])
    middle = sample.mean(axis=0)
    origin = np.where(abs(middle) > _FAR_FROM_ZERO * np.ptp(sample, axis=0), middle, 0)
    unit = 2.0 ** np.frexp(abs(sample - origin).max())[1]
    start = ((vectors - origin) / unit).astype(np.float32)
    (count, n_features), n_steps = start.shape, rule[3]
    order, stride = rows.order[:n_steps], round_up(n_features, register_width(np.float32))
    X = np.zeros((len(order) + winners.STEPS, n_features), np.float32)
    scale_rows(rows.X, order, np.stack([origin, np.full_like(origin, 1 / unit)]), X)
    # LVQ_PAK's search for two vectors prefers the later of equals, and the kernel's the first.
    turn = slice(None, None, -1 if rule[0] >= lvq.LVQ21 else 1)
    padded = aligned_zeros((round_up(count, 4), stride), np.float32)
    padded[:count, :n_features], padded[count:] = start[turn], np.inf
    data, codebook = (X, rows.codes[order]), (padded, tags[turn].copy(), rates)
    search = winners.new_search(len(padded), n_features, rows.has_gaps)
    at_once = max(1, min(n_steps // _CURVE_POINTS, 4 * base.STEP_NANOSECONDS // start.size))
    for first in range(0, n_steps, at_once):
        stop = min(first + at_once, n_steps)
        misses = lvq.train(data, codebook, rule, search, first, stop)
        if curve.report(stop, misses / (stop - first)):
            break
    trained = padded[:count, :n_features][turn]
    return np.where(trained == start, vectors, trained.astype(float) * unit + origin)
