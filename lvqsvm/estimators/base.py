"""What the estimators share: validation, class weights, progress and prediction."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from lvqsvm.errors import InputError
from lvqsvm.estimators.new_rows import new_rows
from lvqsvm.kernels.arrays import Array, native
from lvqsvm.models.classifier import Classifier
from lvqsvm.models.rows import gaps_as_nan, not_finite

STEP_NANOSECONDS = 50_000_000
"""About the longest that a compiled training step runs before Python can see Ctrl-C."""


SHARED_CONSTRAINTS = {
    "class_weight": [None, StrOptions({"balanced"}), dict],
    "callback": [None, callable],
}

_PLAIN_KINDS = {bool, int, float, str, type(None)}
_valid_settings: deque[tuple] = deque(maxlen=32)


class Progress(NamedTuple):
    """What a `callback` gets. `value` is the method's learning curve; `total` may be unknown."""

    step: int
    total: int | None
    value: float


Callback = Callable[[Progress], Any]


class LearningCurve:
    """Records a fit's progress, and passes it to the user's callback."""

    def __init__(self, callback: Callback | None, total: int | None = None) -> None:
        self.callback, self.total, self.stopped = callback, total, False
        self.points: list[tuple[int, float]] = []

    def report(self, step: int, value: float) -> bool:
        """Add a point; True means that the callback has asked to stop."""
        self.points.append((step, value))
        answer = self.callback(Progress(step, self.total, value)) if self.callback else None
        self.stopped |= answer is True or answer is np.True_
        return self.stopped

    def as_array(self) -> Array:
        """A row of (step, value) for each report."""
        return np.array(self.points, float).reshape(-1, 2)


def generator(random_state: Any) -> np.random.Generator:
    """NumPy's quicker generator, seeded by any of scikit-learn's forms of `random_state`."""
    if not isinstance(random_state, int | np.integer):
        random_state = check_random_state(random_state).randint(2**31)
    return np.random.default_rng(random_state)


def encode_labels(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each label's index among them."""
    if y.dtype.kind in "OT":
        y = np.array(y.tolist())  # sorting Python objects is slow
    if y.dtype.kind not in "iubUS":
        check_classification_targets(y)
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def require_two_classes(classes: Array) -> None:
    """Refuse a training set of one class."""
    if len(classes) < 2:
        raise InputError(
            f"The training rows hold only one class, {classes[0]}: give two classes or more."
        )


def class_weights(
    setting: Any, classes: Array, codes: Array, weights: Array | None = None
) -> Array:
    """A weight for each class, from a `class_weight` of None, "balanced" or a dict."""
    if setting is None:
        return np.ones(len(classes))
    if isinstance(setting, str):
        totals = np.bincount(codes, weights, len(classes))
        return totals.sum() / len(classes) / np.where(totals > 0, totals, 1)
    labels = classes.tolist()
    unknown = [label for label in setting if label not in labels]
    if unknown and any(label not in setting for label in labels):
        raise InputError(f"class_weight names {unknown[0]!r}, which is not among {labels}.")
    found = np.array([setting.get(label, 1.0) for label in labels], float)
    for label, weight in zip(labels, found, strict=True):
        if not 0 < weight < np.inf:
            raise InputError(
                f"class_weight gives {label!r} {weight}: use a positive weight, or drop its rows."
            )
    return found


class FrozenClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose `fit` ends in a frozen `model_`, which makes every prediction."""

    model_: Classifier

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self.model_.classes

    def _check_parameters(self) -> None:
        """scikit-learn takes a tenth of a small fit over this, so plain settings pass only once."""
        values = [getattr(self, name, None) for name in self._parameter_constraints]
        kinds = tuple(map(type, values))
        setting = type(self), *kinds, *values
        if not _PLAIN_KINDS.issuperset(kinds):
            self._validate_params()
        elif setting not in tuple(_valid_settings):
            self._validate_params()
            _valid_settings.append(setting)

    def _checked_data(self, X: Any, y: Any, reset: bool = True) -> tuple[Array, Array]:
        """Check the parameters and the data; give native float rows, and the labels."""
        self._check_parameters()
        is_plain = _is_plain(X, y)
        if reset and is_plain:  # all that `validate_data` would do
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return native(X), y
        if np.ma.is_masked(y):
            raise InputError("Some labels are masked: leave those rows out.")
        finite = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
        X, y = validate_data(
            self,
            _numeric(X),
            y,
            reset=reset,
            dtype=(np.float64, np.float32),
            skip_check_array=is_plain,
            ensure_all_finite=finite,
        )
        return native(X), y

    def _training_data(self, X: Any, y: Any) -> tuple[Array, Array, Array]:
        """The checked rows, their class indices, and the classes."""
        X, y = self._checked_data(X, y)
        classes, codes = encode_labels(y)
        require_two_classes(classes)
        return X, codes, classes

    def _names(self) -> tuple[str, ...]:
        return tuple(getattr(self, "feature_names_in_", ()))

    def predict(self, X: Any) -> Array:
        """The label of each row."""
        rows = new_rows(self, X)
        return self.model_.predict(rows)

    def decision_function(self, X: Any) -> Array:
        """A score for each row and class, or the second's lead if there are two classes."""
        rows = new_rows(self, X)
        return refuse_nan(self.model_.decision_function(rows))


def _is_plain(X: Any, y: Any) -> bool:
    """Whether scikit-learn's checks, a tenth of a small fit, would pass these as they are."""
    return bool(
        type(X) is type(y) is np.ndarray
        and X.dtype.char in "fd"
        and y.dtype.kind in "iubU"
        and X.ndim == 2
        and y.shape == X.shape[:1]
        and X.size
        and np.isfinite(X).all()
    )


def _numeric(X: Any) -> Any:
    """A FITS table's big-endian float32 stays float32, as its native twin would."""
    X = gaps_as_nan(X)
    return (
        native(X)
        if isinstance(X, np.ndarray) and X.dtype.kind == "f" and not X.dtype.isnative
        else X
    )


def refuse_nan(scores: Array) -> Array:
    """`scores`, unless a row has none."""
    first = scores if scores.ndim == 1 else scores[:, 0]
    if np.isnan(first.min()):
        raise not_finite(int(np.isnan(first).argmax()))
    return scores
