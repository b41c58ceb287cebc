"""The RBF network against the same network put together from library parts."""

import functools
from importlib import import_module

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import label_binarize

import lvqsvm
from benchmarks.race import as_accurate, peer, race
from benchmarks.races.svm import INTELEX
from benchmarks.races.tables import FitRace, SharedModelRace

_ALPHA = 0.1
_BLOCK = 1024  # rows whose activations stay in cache, which is faster than all rows at once


def _network(case):
    return lvqsvm.RBFNetwork(case.centers, gamma=1 / case.features, alpha=_ALPHA, random_state=0)


def _predict(X, centers, gamma, weights, bias, classes):
    blocks = (X[start : start + _BLOCK] for start in range(0, len(X), _BLOCK))
    scores = np.concatenate([rbf_kernel(block, centers, gamma) @ weights.T for block in blocks])
    scores = scores.reshape(len(X), -1) + bias
    return classes.take(scores[:, 0] > 0 if len(classes) == 2 else scores.argmax(axis=1))


@race
class RbfFit(FitRace):
    """Each entrant finds its own centres, equal in number and in width."""

    centers: int = 200

    def ours(self):
        return self.fitting(_network(self))

    @peer("KMeans + Ridge", "scikit-learn")
    def scikit_learn(self):
        return self._assembled("sklearn")

    @peer("intelex KMeans + Ridge", INTELEX[1])
    def intelex(self):
        return self._assembled("sklearnex")

    def _assembled(self, library):
        means = import_module(f"{library}.cluster").KMeans(self.centers, n_init=1, random_state=0)
        ridge = import_module(f"{library}.linear_model").Ridge(_ALPHA)
        (X, y), gamma = self.data, 1 / self.features

        def call():
            centers, classes = means.fit(X).cluster_centers_, np.unique(y)
            targets = label_binarize(y, classes=classes, neg_label=-1).astype(X.dtype)
            ridge.fit(rbf_kernel(X, centers, gamma), targets)
            return centers, gamma, ridge.coef_, ridge.intercept_, classes

        return call

    def agreement(self, ours, theirs):
        X, y = self.table(2000, seed=1)
        return as_accurate(ours.predict(X), _predict(X, *theirs), y)


@race
class RbfPredict(SharedModelRace):
    centers: int = 200

    @functools.cached_property
    def fitted(self):
        return _network(self).fit(*self.training)

    @peer("rbf_kernel", "scikit-learn")
    def scikit_learn(self):
        ours = self.fitted
        centers, weights = ours.centers_.astype(self.dtype), ours.coef_.astype(self.dtype)
        network = (centers, ours.gamma_, weights, ours.intercept_, ours.classes_)
        return functools.partial(_predict, self.queries[0], *network)
