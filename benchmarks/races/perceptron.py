"""The perceptrons against scikit-learn's, with equal epochs, batches and no early stop."""

import lvqsvm
from benchmarks.race import as_accurate, peer, race
from benchmarks.races.tables import FitRace, PredictRace

_HIDDEN, _BATCH = (16,), 32


def slp(epochs):
    return lvqsvm.SLP(n_epochs=epochs, batch_size=1, random_state=0)


def _mlp(epochs, batch=_BATCH):
    return lvqsvm.MLP(hidden=_HIDDEN, n_epochs=epochs, batch_size=batch, random_state=0)


def sgd_classifier(epochs, threads):
    from sklearn.linear_model import SGDClassifier

    plain = {"penalty": None, "learning_rate": "constant", "eta0": 0.01, "tol": None}
    return SGDClassifier("log_loss", max_iter=epochs, n_jobs=threads, random_state=0, **plain)


def _mlp_classifier(epochs, batch=_BATCH):
    from sklearn.neural_network import MLPClassifier

    plain = {"solver": "sgd", "learning_rate_init": 0.05, "n_iter_no_change": epochs}
    return MLPClassifier(
        _HIDDEN, "logistic", max_iter=epochs, batch_size=batch, random_state=0, **plain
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
class _PerceptronPredict(PredictRace):
    """Each has its own weights, of the same shapes; the cost does not depend on their values."""

    epochs: int = 30

    def agreement(self, ours, theirs):
        return as_accurate(ours, theirs, self.queries[1])


@race
class SlpPredict(_PerceptronPredict):
    def ours(self):
        return self.predicting(slp(self.epochs))

    @peer("SGDClassifier", "scikit-learn")
    def sgd(self):
        return self.predicting(sgd_classifier(self.epochs, self.threads))


@race
class MlpPredict(_PerceptronPredict):
    def ours(self):
        return self.predicting(_mlp(self.epochs))

    @peer("MLPClassifier", "scikit-learn")
    def mlp(self):
        return self.predicting(_mlp_classifier(self.epochs))
