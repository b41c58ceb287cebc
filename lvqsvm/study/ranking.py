"""Feature selection by histograms: Fig. 1 and Table 1 of Zhang & Zhao (2004), made into a score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lvqsvm.errors import InputError
from lvqsvm.kernels.arrays import Array

_MOST_SCORE_BINS = 32
_PLOT_BINS = 36
_FOLDS = 5


@dataclass(frozen=True)
class FeatureSummary:
    """One feature, over the rows that have it. Arrays have an entry or a row for each class."""

    name: str
    separation: float
    n_rows: Array
    means: Array
    spreads: Array
    edges: Array
    histograms: Array  # the end bins also hold the outliers beyond them

    def moments(self) -> list[str]:
        """Each class's mean and deviation, as Table 1 prints them."""
        style = ".2f" if 0.1 <= self.edges[-1] - self.edges[0] < 1e6 else ".3g"
        return [
            f"{mean:{style}} ± {spread:{style}}".removesuffix(" ± nan") if n_rows else "-"
            for n_rows, mean, spread in zip(self.n_rows, self.means, self.spreads, strict=True)
        ]


def separation(X: ArrayLike, y: ArrayLike) -> Array:
    """How well each column's histograms part the classes: 0 if they coincide, 1 if disjoint.

    For two classes this is one minus the histograms' overlap. In general it is the mean
    completeness of the rule "the class whose histogram is highest in this bin", rescaled so that
    guessing gives 0. Classes count equally, and values that are not finite are left out; a class
    that has no value is never found. It is a score function for scikit-learn's ``SelectKBest``.
    """
    classes, codes = np.unique(np.asarray(y), return_inverse=True)
    columns = np.asarray(X, dtype=float).T
    return np.array([_separation(_by_class(column, codes, len(classes))) for column in columns])


def rank(X: ArrayLike, y: ArrayLike) -> Array:
    """Column indices, the best separated first. Ties keep the given order."""
    return np.argsort(-separation(X, y), kind="stable")


def summarize(X: ArrayLike, y: ArrayLike, names: Sequence[str]) -> list[FeatureSummary]:
    """Class means and histograms of every feature, the best first. Classes are in sorted order."""
    classes, codes = np.unique(np.asarray(y), return_inverse=True)
    summaries = [
        _summary(name, _by_class(column, codes, len(classes)))
        for name, column in zip(names, np.asarray(X, dtype=float).T, strict=True)
    ]
    return sorted(summaries, key=lambda summary: -summary.separation)


def best_features(
    X: ArrayLike, y: ArrayLike, k: int | None = None, estimator: Any = None, seed: int = 0
) -> Array:
    """Indices of the `k` best separated columns. Give it training rows alone.

    If `k` is None, it is the fewest features with which `estimator` (an SVM by default) comes
    within one standard error of its best cross-validated accuracy. Each fold ranks them afresh.
    """
    features, labels = np.asarray(X, dtype=float), np.asarray(y)
    if k is None:
        complete = np.isfinite(features).all(axis=1)
        k = _best_count(features, labels, complete, estimator, seed)
    if not 1 <= k <= features.shape[1]:
        raise InputError(f"Cannot keep {k} features: choose from 1 to {features.shape[1]}.")
    return rank(features, labels)[:k]


def _best_count(X: Array, y: Array, complete: Array, estimator: Any, seed: int) -> int:
    from sklearn.feature_selection import SelectKBest
    from sklearn.model_selection import StratifiedKFold, validation_curve
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from lvqsvm.estimators.svm import SVM

    classes, codes = np.unique(y, return_inverse=True)
    sizes = np.bincount(codes[complete], minlength=len(classes))
    if sizes.min() < _FOLDS:
        raise InputError(
            f"The class {classes[sizes.argmin()]} has {sizes.min()} rows with all the features, "
            f"and choosing how many to keep takes {_FOLDS}: state the number instead."
        )
    classifier = SVM() if estimator is None else estimator
    _, accuracies = validation_curve(
        make_pipeline(SelectKBest(separation), StandardScaler(), classifier),
        X[complete],
        y[complete],
        param_name="selectkbest__k",
        param_range=range(1, X.shape[1] + 1),
        cv=StratifiedKFold(_FOLDS, shuffle=True, random_state=seed),
        error_score="raise",
    )
    means = accuracies.mean(axis=1)
    error = accuracies[means.argmax()].std(ddof=1) / np.sqrt(_FOLDS)
    return int(np.argmax(means >= means.max() - error)) + 1


def _by_class(column: Array, codes: Array, n_classes: int) -> list[Array]:
    finite = np.isfinite(column)
    return [column[finite & (codes == code)] for code in range(n_classes)]


def _separation(groups: list[Array]) -> float:
    n_classes, groups = len(groups), [group for group in groups if len(group)]
    if len(groups) < 2:
        return 0.0
    sizes = np.array([len(group) for group in groups])
    # Bins of equal weight make the score blind to units, logarithms and outliers. Their number
    # follows the smallest class, whose sparse histogram would otherwise look well separated.
    n_bins = int(np.clip(np.sqrt(sizes.min()), 2, _MOST_SCORE_BINS)) * len(groups)
    edges = np.quantile(
        np.concatenate(groups),
        np.arange(1, n_bins) / n_bins - 1e-9,  # just under, so rounding cannot pass a class's end
        weights=np.repeat(1 / sizes, sizes),
        method="inverted_cdf",
    )
    shares = [np.bincount(np.searchsorted(edges, g), minlength=n_bins) / len(g) for g in groups]
    return float(np.clip((np.max(shares, axis=0).sum() - 1) / (n_classes - 1), 0, 1))


def _summary(name: str, groups: list[Array]) -> FeatureSummary:
    values = np.concatenate(groups)
    low, high = np.percentile(values, [0.5, 99.5]) if len(values) else (0.0, 1.0)
    edges = np.histogram_bin_edges([low, high], _PLOT_BINS)
    return FeatureSummary(
        name=name,
        separation=_separation(groups),
        n_rows=np.array([len(group) for group in groups]),
        means=np.array([group.mean() if len(group) else np.nan for group in groups]),
        spreads=np.array([group.std(ddof=1) if len(group) > 1 else np.nan for group in groups]),
        edges=edges,
        histograms=np.array([np.histogram(g.clip(low, high), edges)[0] for g in groups]),
    )
