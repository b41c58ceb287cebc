"""The RBF network against the same network put together from library parts."""

import functools
from importlib import import_module

import numpy as np

import lvqsvm
from benchmarks.race import as_accurate, peer, race
from benchmarks.races.svm import INTELEX
from benchmarks.races.tables import FitRace, PredictRace

_ALPHA = 0.1
_BLOCK = 2048  # rows whose activations stay in cache, which is faster than all rows at once


class _Assembled:
    """``KMeans``, ``rbf_kernel`` and ``Ridge``, from scikit-learn or from intelex."""

    def __init__(self, library, centers, gamma):
        from sklearn.metrics.pairwise import rbf_kernel

        self.means = import_module(f"{library}.cluster").KMeans(centers, n_init=1, random_state=0)
        self.ridge = import_module(f"{library}.linear_model").Ridge(_ALPHA)
        self.kernel = functools.partial(rbf_kernel, gamma=gamma)

    def fit(self, X, y):
        self.centers = self.means.fit(X).cluster_centers_
        self.classes, codes = np.unique(y, return_inverse=True)
        self.ridge.fit(
            self.kernel(X, self.centers), np.eye(len(self.classes), dtype=X.dtype)[codes]
        )
        return self

    def predict(self, X):
        blocks = (X[start : start + _BLOCK] for start in range(0, len(X), _BLOCK))
        scores = [self.kernel(block, self.centers) @ self.ridge.coef_.T for block in blocks]
        return self.classes[(np.concatenate(scores) + self.ridge.intercept_).argmax(axis=1)]


@race
class _Networks:
    centers: int = 200

    def ours(self):
        settings = {"gamma": 1 / self.features, "alpha": _ALPHA, "random_state": 0}
        return self.timed(lvqsvm.RBFNetwork(n_centers=self.centers, **settings))

    @peer("KMeans + Ridge", "scikit-learn")
    def scikit_learn(self):
        return self.timed(_Assembled("sklearn", self.centers, 1 / self.features))

    @peer("intelex KMeans + Ridge", INTELEX[1])
    def intelex(self):
        return self.timed(_Assembled("sklearnex", self.centers, 1 / self.features))


@race
class RbfFit(_Networks, FitRace):
    timed = FitRace.fitting

    def agreement(self, ours, theirs):
        X, y = self.table(2000, seed=1)
        return as_accurate(ours.predict(X), theirs.predict(X), y)


@race
class RbfPredict(_Networks, PredictRace):
    timed = PredictRace.predicting

    def agreement(self, ours, theirs):
        return as_accurate(ours, theirs, self.queries[1])
