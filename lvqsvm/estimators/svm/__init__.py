"""The support vector machine and its solvers."""

from lvqsvm.estimators.svm.estimator import SVM

__all__ = ["SVM"]
