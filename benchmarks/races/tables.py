"""The labelled tables that the classifiers race on."""

import functools
import os
from pathlib import Path

import numpy as np

from benchmarks.race import Absent, Race, race
from lvqsvm.study.simulate import simulate_workload

_REAL = {  # path, what np.loadtxt needs, the feature columns; the label is last
    "magic": ("catalogs/benchmarks/magic04.data.gz", {"delimiter": ",", "skiprows": 1}, range(10)),
    "sdss": ("catalogs/sdss/dr17_20000.csv.gz", {"delimiter": ",", "skiprows": 1}, range(2, 7)),
    "speech": ("lvq_pak/ex1.dat", {"skiprows": 2, "comments": None}, range(20)),
}


def data_folder():
    if "LVQSVM_DATA" not in os.environ:
        raise Absent("set LVQSVM_DATA to the folder of real data")
    return Path(os.environ["LVQSVM_DATA"])


@race
class TableRace(Race):
    """`source` is "simulated" (from Table 1), "blobs", "noise" or a real table, standardised."""

    source: str = "simulated"
    features: int = 10
    classes: int = 2
    dtype: str = "float64"
    strings: bool = False

    def table(self, rows, seed=0):
        if self.source == "simulated":
            X, y = simulate_workload(rows, seed)
        elif self.source == "blobs":
            X, y = _blobs(rows, self.features, self.classes, seed)
        elif self.source == "noise":
            rng = np.random.default_rng(seed)
            X, y = rng.standard_normal((rows, self.features)), (rng.random(rows) < 0.3).astype(int)
        else:
            X, y = _real(self.source, rows)
        labels = np.strings.add("class ", y.astype(str)) if self.strings else y
        return np.ascontiguousarray(X, self.dtype), labels


@race
class FitRace(TableRace):
    """Calls return fitted estimators, which are compared on the first training rows."""

    @functools.cached_property
    def data(self):
        return self.table(self.rows)

    @functools.cached_property
    def sample(self):
        return tuple(part[:2000] for part in self.data)

    def fitting(self, estimator):
        return functools.partial(estimator.fit, *self.data)


@race
class PredictRace(TableRace):
    """Fitted on `train_rows`, and timed on `rows` others."""

    train_rows: int = 2773

    @functools.cached_property
    def training(self):
        return self.table(self.train_rows)

    @functools.cached_property
    def queries(self):
        return self.table(self.rows, seed=1)

    def predicting(self, estimator, method="predict"):
        return functools.partial(getattr(estimator.fit(*self.training), method), self.queries[0])


@race
class SharedModelRace(PredictRace):
    """The peers are given the codebook or weights of lvqsvm's `fitted`, so labels must be equal."""

    def ours(self):
        return functools.partial(self.fitted.predict, self.queries[0])


def _blobs(rows, features, classes, seed):
    """Two normal clouds a class, which overlap about as much in any number of features."""
    centres = np.random.default_rng(12).normal(0, 3 / np.sqrt(features), (2 * classes, features))
    rng = np.random.default_rng(seed)
    cloud = rng.permutation(np.arange(rows) % len(centres))
    X = rng.standard_normal((rows, features)) + centres[cloud]
    return X / np.sqrt(1 + 9 / features), cloud % classes


def _real(source, rows):
    path, options, columns = _REAL[source]
    cells = np.loadtxt(data_folder() / path, str, **options)
    cells = np.random.default_rng(0).permutation(cells)[:rows]
    X = cells[:, columns].astype(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), np.unique(cells[:, -1], return_inverse=True)[1]
