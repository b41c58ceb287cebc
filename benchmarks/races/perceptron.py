"""The perceptrons against scikit-learn's, with equal epochs, batches and no early stop.

The rows come in random order, so the peers are spared their shuffling in every epoch.
"""

import functools

import lvqsvm
from benchmarks.race import as_accurate, peer, race
from benchmarks.races.tables import FitRace, SharedModelRace

_HIDDEN, _BATCH = (16,), 32


def slp(epochs):
    return lvqsvm.SLP(n_epochs=epochs, batch_size=1, random_state=0)


def _mlp(epochs, batch=_BATCH):
    return lvqsvm.MLP(hidden=_HIDDEN, n_epochs=epochs, batch_size=batch, random_state=0)


def sgd_classifier(epochs, threads):
    from sklearn.linear_model import SGDClassifier

    plain = {"penalty": None, "learning_rate": "constant", "eta0": 0.01, "tol": None}
    return SGDClassifier("log_loss", max_iter=epochs, n_jobs=threads, shuffle=False, **plain)


def _mlp_classifier(epochs, batch=_BATCH):
    from sklearn.neural_network import MLPClassifier

    plain = {"solver": "sgd", "learning_rate_init": 0.05, "n_iter_no_change": epochs}
    return MLPClassifier(
        _HIDDEN,
        "logistic",
        max_iter=epochs,
        batch_size=batch,
        shuffle=False,
        random_state=0,
        **plain,
    )


@race
class _PerceptronFit(FitRace):
    unit = "updates"
    epochs: int = 1000

    @property
    def count(self):
        return self.rows * self.epochs

    def agreement(self, ours, theirs):
        X, y = self.table(2000, seed=1)
        return as_accurate(ours.predict(X), theirs.predict(X), y)


@race
class SlpFit(_PerceptronFit):
    def ours(self):
        return self.fitting(slp(self.epochs))

    @peer("SGDClassifier", "scikit-learn")
    def sgd(self):
        return self.fitting(sgd_classifier(self.epochs, self.threads))


@race
class MlpFit(_PerceptronFit):
    unit = "rows"
    batch: int = _BATCH

    def ours(self):
        return self.fitting(_mlp(self.epochs, self.batch))

    @peer("MLPClassifier", "scikit-learn")
    def mlp(self):
        return self.fitting(_mlp_classifier(self.epochs, self.batch))


@race
class SlpPredict(SharedModelRace):
    @functools.cached_property
    def fitted(self):
        return slp(epochs=30).fit(*self.training)

    @peer("SGDClassifier", "scikit-learn")
    def sgd(self):
        theirs = sgd_classifier(1, self.threads).fit(*self.training)
        theirs.coef_[:], theirs.intercept_[:] = self.fitted.coefs_[0].T, self.fitted.intercepts_[0]
        return functools.partial(theirs.predict, self.queries[0])


@race
class MlpPredict(SharedModelRace):
    @functools.cached_property
    def fitted(self):
        return _mlp(epochs=30).fit(*self.training)

    @peer("MLPClassifier", "scikit-learn")
    def mlp(self):
        theirs = _mlp_classifier(1).fit(*self.training)
        for name in ("coefs_", "intercepts_"):
            for target, source in zip(
                getattr(theirs, name), getattr(self.fitted, name), strict=True
            ):
                target[:] = source
        return functools.partial(theirs.predict, self.queries[0])
