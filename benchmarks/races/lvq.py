"""LVQ against R's class package for training, and nearest-neighbour libraries for prediction."""

import functools
import shutil
import subprocess
from pathlib import Path

import numpy as np

import lvqsvm
from benchmarks.race import Absent, as_accurate, peer, race
from benchmarks.races.svm import INTELEX
from benchmarks.races.tables import FitRace, SharedModelRace
from benchmarks.timing import SelfTimed


def _rscript(*arguments):
    if not shutil.which("Rscript"):
        raise Absent("R is not installed")
    command = ["Rscript", "--vanilla", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@race
class LvqFit(FitRace):
    """OLVQ1 from one given codebook or, with `choose`, from each entrant's own k = 7 choice."""

    unit = "steps"
    vectors: int = 200
    steps: int = 500_000
    choose: bool = False

    @property
    def count(self):
        return self.steps

    @functools.cached_property
    def codebook(self):
        chosen = lvqsvm.LVQ(self.vectors, n_steps=1, random_state=0).fit(*self.data)
        return chosen.prototypes_, chosen.prototype_labels_

    def ours(self):
        start = {} if self.choose else {"init": self.codebook}
        return self.fitting(lvqsvm.LVQ(self.vectors, n_steps=self.steps, random_state=0, **start))

    @peer("R class")
    def r_class(self):
        for name, (X, y) in {"rows": self.data, "codebook": self.codebook}.items():
            np.column_stack([X, y]).astype(float).tofile(self.folder / f"{name}.bin")
        features, size = self.data[0].shape[1], len(self.codebook[1]) if self.choose else 0

        def call():
            _rscript(Path(__file__).with_name("olvq1.R"), self.folder, features, self.steps, size)
            output = np.fromfile(self.folder / "trained.bin")
            return SelfTimed(output[1:].reshape(-1, features + 1), output[0])

        return call

    def version(self, package):
        return _rscript("-e", "cat(format(packageVersion('class')))")

    def agreement(self, ours, theirs):
        from sklearn.metrics import pairwise_distances_argmin

        X, y = self.table(2000, seed=1)
        nearest = pairwise_distances_argmin(X, theirs[:, :-1])
        return as_accurate(ours.predict(X), theirs[nearest, -1], y)


@race
class LvqPredict(SharedModelRace):
    vectors: int = 200
    vote: int = 1

    @functools.cached_property
    def fitted(self):
        return lvqsvm.LVQ(self.vectors, vote=self.vote, random_state=0).fit(*self.training)

    @peer("faiss", "faiss-cpu")
    def faiss(self):
        import faiss

        index = faiss.IndexFlatL2(self.fitted.n_features_in_)
        index.add(self.fitted.prototypes_.astype(np.float32))
        X, labels = self.queries[0], self.fitted.prototype_labels_
        if self.vote == 1:
            return lambda: labels[index.search(X, 1)[1][:, 0]]
        classes, codes = np.unique(labels, return_inverse=True)
        assert len(classes) == 2, "the vote is counted for two classes"
        return lambda: classes[
            2 * codes[index.search(X, self.vote)[1]].sum(axis=1) // (self.vote + 1)
        ]

    @peer(*INTELEX)
    def intelex(self):
        from sklearnex.neighbors import KNeighborsClassifier

        return self._searching(KNeighborsClassifier)

    @peer("scikit-learn")
    def scikit_learn(self):
        from sklearn.neighbors import KNeighborsClassifier

        return self._searching(KNeighborsClassifier)

    def _searching(self, kind):
        neighbors = kind(self.vote, algorithm="brute", n_jobs=self.threads)
        neighbors.fit(self.fitted.prototypes_.astype(self.dtype), self.fitted.prototype_labels_)
        return functools.partial(neighbors.predict, self.queries[0])
