"""The SVM against LIBSVM (scikit-learn), oneDAL (intelex), LIBLINEAR and ONNX Runtime."""

import functools

import numpy as np

import lvqsvm
from benchmarks.race import Absent, close, peer, race, same_labels
from benchmarks.races.tables import FitRace, PredictRace

INTELEX = ("intelex", "scikit-learn-intelex")
_CACHE_MB = 4000
_MOST_DENSE_ROWS = 2000


def stock_svc(**settings):
    from sklearn.svm import SVC

    return SVC(cache_size=_CACHE_MB, **settings)


def intel_svc(threads, **settings):
    from sklearnex.svm import SVC

    SVC(n_jobs=threads).fit(np.eye(4), [0, 1, 0, 1])  # loads oneDAL, should only one call be timed
    return SVC(cache_size=_CACHE_MB, n_jobs=threads, **settings)


@race
class SvmFit(FitRace):
    kernel: str = "rbf"
    C: float = 1

    @property
    def settings(self):
        return {"kernel": self.kernel, "C": self.C}

    def ours(self):
        return self.fitting(lvqsvm.SVM(cache_size=_CACHE_MB, **self.settings))

    @peer(*INTELEX)
    def intelex(self):
        return self.fitting(intel_svc(self.threads, **self.settings))

    @peer("scikit-learn")
    def scikit_learn(self):
        return self.fitting(stock_svc(**self.settings))

    def agreement(self, ours, theirs):
        return same_labels(ours.predict(self.sample[0]), theirs.predict(self.sample[0]), 0.99)


@race
class LinearSvmFit(SvmFit):
    kernel: str = "linear"

    @peer("LIBLINEAR", "scikit-learn", counts=False)
    def liblinear(self):
        """It penalises the bias too, and stops far from the optimum."""
        from sklearn.svm import LinearSVC

        return self.fitting(LinearSVC(C=self.C, loss="hinge"))


@race
class SvmSolvers(SvmFit):
    @peer("lvqsvm qp, tol=1e-8", "lvqsvm", counts=False)
    def tight(self):
        return self.fitting(lvqsvm.SVM(tol=1e-8))

    @peer("lvqsvm smo", "lvqsvm", counts=False)
    def smo(self):
        return self.fitting(lvqsvm.SVM(solver="smo"))

    @peer("lvqsvm dense", "lvqsvm", counts=False)
    def dense(self):
        if self.rows > _MOST_DENSE_ROWS:
            raise Absent("the whole dual takes minutes at this size")
        return self.fitting(lvqsvm.SVM(solver="dense"))


@race
class SvmPredict(PredictRace):
    kernel: str = "rbf"
    method: str = "predict"

    @property
    def settings(self):
        """Values for each pair can be compared; those for each class jump by whole votes."""
        return {"kernel": self.kernel, "decision_function_shape": "ovo"}

    def ours(self):
        return self.predicting(lvqsvm.SVM(**self.settings), self.method)

    @peer(*INTELEX)
    def intelex(self):
        return self.predicting(intel_svc(self.threads, **self.settings), self.method)

    @peer("scikit-learn")
    def scikit_learn(self):
        return self.predicting(stock_svc(**self.settings), self.method)

    def agreement(self, ours, theirs):
        if self.method == "predict":
            return same_labels(ours, theirs, 0.99)
        return close(ours, theirs, 0.02)  # each solved the dual to its own 1e-3


@race
class OneRow(PredictRace):
    """`rows` calls from Python, each with one float32 row: ONNX Runtime's SVM takes no other."""

    dtype: str = "float32"

    def ours(self):
        predict_one = lvqsvm.freeze(lvqsvm.SVM().fit(*self.training)).predict_one
        rows = list(self.queries[0])
        return lambda: [predict_one(row) for row in rows]

    @functools.cached_property
    def svc(self):
        return stock_svc().fit(*self.training)

    @peer("ONNX Runtime", "onnxruntime")
    def onnx(self):
        import onnxruntime
        from skl2onnx import to_onnx

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the fastest for one row
        plain = {"zipmap": False}  # no dictionary of scores for each row
        graph = to_onnx(self.svc, self.queries[0][:1], options=plain).SerializeToString()
        run = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"]).run
        inputs = [{"X": row[None]} for row in self.queries[0]]
        return lambda: [run(["label"], row)[0][0] for row in inputs]

    @peer("scikit-learn")
    def scikit_learn(self):
        predict, rows = self.svc.predict, list(self.queries[0][:, None])
        return lambda: [predict(row)[0] for row in rows]
