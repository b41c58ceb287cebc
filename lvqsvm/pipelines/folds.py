"""The fits that one training takes: on folds, for each trial setting, and on all rows."""

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

from lvqsvm.kernels.arrays import Array
from lvqsvm.kernels.threads import map_chunks

Progress = Callable[[float, float], Any]

_MANY_ROWS = 20_000  # beyond this, three folds teach enough, at half the cost of five
_TUNING_ROWS = 10_000
_SEQUENTIAL = ("LVQ", "SLP", "MLP")  # one fit keeps one thread busy, so several run at once


class Fits:
    """Fits clones of an estimator to `X` and `y`, and tells ``progress(done, total)`` of each."""

    def __init__(
        self, X: Array, y: Array, n_trials: int, seed: int, progress: Progress | None
    ) -> None:
        self.X, self.y, self.seed, self.progress = X, y, seed, progress
        self.classes, self.known, self.sizes = np.unique(y, return_inverse=True, return_counts=True)
        self.n_folds = min(3 if len(y) > _MANY_ROWS else 5, int(self.sizes.max()))
        self.shares_done = np.zeros(1 + self.n_folds * (1 + n_trials))
        self.n_started = 0

    def final(self, estimator: Any, method: str) -> tuple[Any, Array]:
        """A fit on all rows, and what `method` gives for each row in a fit that left it out."""
        rows = np.arange(len(self.y))
        trains, tests = self._split(rows)
        fitted, *partial = self._fit_each(estimator, [rows, *trains])
        return fitted, self._held_out(partial, tests, method)

    def best(
        self, estimator: Any, trials: Sequence[Mapping[str, Any]], class_weights: Array
    ) -> Mapping[str, Any]:
        """The first of `trials` with the least weight of errors.

        It has folds of its own, so that less of the winner's luck returns in the final ones.
        """
        rng = np.random.default_rng(self.seed)
        quotas = np.maximum(self.sizes * _TUNING_ROWS // len(self.y), 10 * self.n_folds)
        picks = [rng.permutation(np.flatnonzero(self.known == c))[:n] for c, n in enumerate(quotas)]
        rows = np.concatenate(picks)
        trains, tests = self._split(rng.permutation(rows))
        known = self.known[np.sort(rows)]

        def errors(trial: Mapping[str, Any]) -> float:
            partial = self._fit_each(clone(estimator).set_params(**trial), trains)
            wrong = self._held_out(partial, tests, "predict_index") != known
            return float(np.bincount(known[wrong], minlength=len(quotas)) @ class_weights)

        return min(trials, key=errors)

    def _split(self, rows: Array) -> tuple[list[Array], list[Array]]:
        """Each fit must know every class, so a class's only row is in all of them."""
        is_lone = self.sizes[self.known[rows]] == 1
        lone, rows = rows[is_lone], rows[~is_lone]
        splitter = StratifiedKFold(self.n_folds, shuffle=True, random_state=self.seed)
        with warnings.catch_warnings():  # a rare class is just absent from some tests
            warnings.filterwarnings("ignore", "The least populated class")
            folds = list(splitter.split(rows, self.known[rows]))
        tests = [rows[test] for _, test in folds]
        tests[0] = np.append(tests[0], lone)
        return [np.append(rows[train], lone) for train, _ in folds], tests

    def _held_out(self, partial: list[Any], tests: list[Array], method: str) -> Array:
        """The results for the rows of all `tests`, in the table's order."""
        pairs = zip(partial, tests, strict=True)
        results = [getattr(fitted.model_, method)(self.X[rows]) for fitted, rows in pairs]
        return np.concatenate(results)[np.argsort(np.concatenate(tests))]

    def _fit_each(self, estimator: Any, row_sets: list[Array]) -> list[Any]:
        first, self.n_started = self.n_started, self.n_started + len(row_sets)
        abandoned = threading.Event()  # so that Ctrl-C does not wait for the other threads' fits

        def fit(number: int, _: int) -> Any:
            def relay(at: Any) -> bool:
                self._report(first + number, at.step / at.total if at.total else 0)
                return abandoned.is_set() or (own is not None and own(at) is True)

            fitted, rows = clone(estimator), row_sets[number]
            if "callback" in settings:
                fitted.callback = relay
            try:
                fitted.fit(self.X[rows], self.y[rows])
            except BaseException:
                abandoned.set()
                raise
            self._report(first + number, 1)
            return fitted.set_params(callback=own) if "callback" in settings else fitted

        settings = estimator.get_params()
        own = settings.get("callback")
        try:
            if own is None and type(estimator).__name__ in _SEQUENTIAL:
                return map_chunks(fit, len(row_sets), 1)
            return [fit(number, number + 1) for number in range(len(row_sets))]
        finally:
            abandoned.set()

    def _report(self, number: int, share: float) -> None:
        if self.progress:
            self.shares_done[number] = share
            self.progress(float(self.shares_done.sum()), len(self.shares_done))
