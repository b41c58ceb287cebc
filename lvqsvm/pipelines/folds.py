"""The fits that one training takes: on folds, for each trial setting, and on all rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from lvqsvm.kernels.arrays import Array
from lvqsvm.models.base import freeze

Progress = Callable[[float, float], Any]

_MANY_ROWS = 20_000  # beyond this a fold of a third teaches enough, and costs half as much
_TUNING_ROWS = 10_000


class Fits:
    """Fits clones of an estimator to `X` and `y`, and tells ``progress(done, total)`` of each."""

    def __init__(
        self, X: Array, y: Array, n_trials: int, seed: int, progress: Progress | None
    ) -> None:
        self.X, self.y, self.seed, self.progress = X, y, seed, progress
        self.classes, self.known, self.sizes = np.unique(y, return_inverse=True, return_counts=True)
        self.n_folds = min(3 if len(y) > _MANY_ROWS else 5, int(self.sizes.min()))
        self.n_done, self.n_total = 0, 1 + self.n_folds * (1 + n_trials)

    def fit(self, estimator: Any, rows: Array | slice = slice(None)) -> Any:
        """A clone of `estimator`, fitted on these rows."""
        fitted = clone(estimator)
        relay = self.progress and fitted.get_params().get("callback", False) is None
        if relay:
            fitted.callback = lambda at: self._report(at.step / at.total if at.total else 0)
        fitted.fit(self.X[rows], self.y[rows])
        if relay:
            fitted.callback = None
        self.n_done += 1
        self._report(0)
        return fitted

    def _report(self, part: float) -> None:
        if self.progress:
            self.progress(self.n_done + part, self.n_total)

    def held_out(self, estimator: Any, method: str, rows: Array | None = None) -> Array:
        """What `method` of the frozen model gives for each row, from a fit that left it out."""
        rows = np.arange(len(self.y)) if rows is None else rows
        splitter = StratifiedKFold(self.n_folds, shuffle=True, random_state=self.seed)
        folds = list(splitter.split(rows, self.known[rows]))
        results = [
            getattr(freeze(self.fit(estimator, rows[train])), method)(self.X[rows[test]])
            for train, test in folds
        ]
        return np.concatenate(results)[np.argsort(np.concatenate([test for _, test in folds]))]

    def best(
        self, estimator: Any, trials: Sequence[Mapping[str, Any]], class_weights: Array
    ) -> Mapping[str, Any]:
        """The first of `trials` with the least weight of errors.

        Its rows are shuffled, so that the winner's luck does not return in the reported folds.
        """
        rng = np.random.default_rng(self.seed)
        members = [np.flatnonzero(self.known == index) for index in range(len(self.sizes))]
        quotas = np.maximum(self.sizes * _TUNING_ROWS // len(self.y), 10 * self.n_folds)
        rows = np.concatenate(
            [rng.permutation(m)[:n] for m, n in zip(members, quotas, strict=True)]
        )
        rng.shuffle(rows)
        known = self.known[rows]

        def errors(trial: Mapping[str, Any]) -> float:
            predicted = self.held_out(clone(estimator).set_params(**trial), "predict_index", rows)
            return float(class_weights[known[predicted != known]].sum())

        return min(trials, key=errors)
