"""The baseline of simple cuts: Zhang & Zhao (2004), Table 2."""

from typing import Any, ClassVar, Self

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.estimators import base
from lvqsvm.kernels.arrays import Array
from lvqsvm.models.cut import CutModel

_Cut = tuple[int, float, float]
"""A feature, its threshold, and +1 if rows at or above it pass, or -1 if those at or below."""


class Cut(base.FrozenClassifier):
    """Threshold cuts on single features. A row that passes any cut is `positive`.

    With more than two classes each learns its own cuts against the rest, and a row goes to the
    class whose cut it passes by the most standard deviations, times the class weight.

    Parameters
    ----------
    thresholds : one for each of `features`, passed by values at or above it; None learns them.
    features : the columns to cut on, by index or name; None means all.
    positive : of two classes, the one that passes. None means the rarer.
    union : when learning, add cuts on further features while each lowers the error.
    class_weight : None, "balanced" or a dict; it weighs the errors when learning.

    Attributes
    ----------
    features_, thresholds_, directions_, labels_ : for each cut, its column, its threshold,
        +1 if it passes values above or -1 if below, and the class that it picks.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "union": ["boolean"],
        "class_weight": base.SHARED_CONSTRAINTS["class_weight"],
    }
    model_: CutModel

    def __init__(
        self,
        thresholds: Any = None,
        *,
        features: Any = None,
        positive: Any = None,
        union: bool = False,
        class_weight: Any = None,
    ) -> None:
        self.thresholds = thresholds
        self.features = features
        self.positive = positive
        self.union = union
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the cuts, or check the given ones."""
        X, codes, classes = self._training_data(X, y)
        columns = self._columns(X.shape[1])
        by_class = base.class_weights(self.class_weight, classes, codes)
        weights = by_class[codes]
        cuts = [
            (owner, *cut)
            for owner in self._owners(classes, codes)
            for cut in self._given(columns)
            or _learn(X, np.where(codes == owner, weights, -weights), columns, self.union)
        ]
        owners, self.features_, self.thresholds_, self.directions_ = map(
            np.array, zip(*cuts, strict=True)
        )
        spreads = X[:, self.features_].std(axis=0, dtype=float)
        self.labels_ = classes[owners]
        self.model_ = CutModel(
            classes=classes,
            feature_names=self._names(),
            n_columns=X.shape[1],
            owners=owners,
            features=self.features_.copy(),
            thresholds=self.thresholds_.copy(),
            slopes=self.directions_ * by_class[owners] / np.where(spreads > 0, spreads, 1),
        )
        return self

    def _columns(self, n_features: int) -> list[int]:
        if self.features is None:
            return list(range(n_features))
        known: dict[Any, int] = {j: j for j in range(n_features)}
        known |= {name: j for j, name in enumerate(self._names())}
        wanted = np.ravel(np.array(self.features, object)).tolist()
        if not wanted or any(feature not in known for feature in wanted):
            raise InputError(f"features must list some of {list(known)}, not {self.features!r}.")
        return [known[feature] for feature in wanted]

    def _owners(self, classes: Array, codes: Array) -> list[int]:
        labels = classes.tolist()
        if len(labels) > 2:
            if self.thresholds is not None or self.positive is not None:
                raise InputError(
                    f"Given thresholds or a positive class need two classes, not {len(labels)}: "
                    "merge the others into one (on the command line, with --positive)."
                )
            return list(range(len(labels)))
        if self.positive is None:
            return [int(2 * codes.sum() <= len(codes))]
        if self.positive not in labels:
            raise InputError(f"positive is {self.positive!r}, which is not among {labels}.")
        return [labels.index(self.positive)]

    def _given(self, columns: list[int]) -> list[_Cut]:
        if self.thresholds is None:
            return []
        values = np.ravel(self.thresholds)
        if (
            values.dtype.kind not in "iuf"
            or len(values) != len(columns)
            or not np.isfinite(values).all()
        ):
            raise InputError(
                f"thresholds must hold one number for each of {len(columns)} features."
            )
        return [(column, float(value), 1.0) for column, value in zip(columns, values, strict=True)]


def _best_cut(values: Array, gains: Array) -> tuple[float, float, float]:
    """The greatest sum of `gains` that a cut on `values` lets pass, its threshold and direction."""
    order = np.argsort(values)
    ranked, below = values[order].astype(float), np.cumsum(gains[order])
    gaps = np.flatnonzero(ranked[1:] > ranked[:-1])
    if not len(gaps):
        return -np.inf, float(ranked[0]), 1.0
    passed = np.stack([below[-1] - below[gaps], below[gaps]])
    side, place = np.unravel_index(passed.argmax(), passed.shape)
    low, high = ranked[gaps[place] : gaps[place] + 2]
    return passed[side, place], float(low / 2 + high / 2), -1.0 if side else 1.0


def _learn(X: Array, gains: Array, columns: list[int], union: bool) -> list[_Cut]:
    """Greedily, the cuts that let pass the most of `gains`: weights, negative for other classes."""
    cuts: list[_Cut] = []
    gains = gains + gains.mean() / (4 * len(gains))  # near ties go to the side with more weight
    while columns and len(X):
        options = [(*_best_cut(X[:, column], gains), column) for column in columns]
        gain, threshold, direction, column = max(options, key=lambda option: option[0])
        if cuts and gain <= 0:
            break
        cuts.append((column, threshold, direction))
        fails = (X[:, column].astype(float) - threshold) * direction < 0
        X, gains, columns = X[fails], gains[fails], [j for j in columns if union and j != column]
    return cuts
