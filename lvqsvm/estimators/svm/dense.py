"""The whole dual handed to cvxopt as the paper prints it: the reference for the other solvers."""

import numpy as np

from lvqsvm.errors import InputError
from lvqsvm.estimators.svm.dual import DualBatch, make_feasible
from lvqsvm.estimators.svm.qp import import_cvxopt, snap
from lvqsvm.kernels.arrays import Array

_MATRICES_HELD = 5


def check_memory(n_rows: int, cache_size: float) -> None:
    """Refuse a problem whose n x n matrices would not fit in `cache_size` megabytes."""
    megabytes = _MATRICES_HELD * 8 * n_rows**2 / 1e6
    if megabytes > cache_size:
        raise InputError(
            f'solver="dense" needs about {megabytes:,.0f} MB for {n_rows:,} rows, and cache_size '
            f'is {cache_size:,.0f} MB: use solver="qp", or raise cache_size.'
        )


def solve_printed_dual(K: Array, y: Array, C: Array) -> dict:
    """Zhang & Zhao (2004), Eqs. 14, 15 and 17, in cvxopt's form:

    minimise alpha' P alpha / 2 + q' alpha  such that  G alpha <= h  and  A alpha = b.
    """
    cvxopt, n = import_cvxopt(), len(y)
    identity = cvxopt.spdiag([1.0] * n)
    return cvxopt.solvers.qp(
        P=cvxopt.matrix(np.outer(y, y) * K),  # Eq. 14, negated
        q=cvxopt.matrix(-np.ones(n)),
        G=cvxopt.sparse([identity, -identity]),  # Eq. 17: alpha <= C and -alpha <= 0
        h=cvxopt.matrix(np.append(C, np.zeros(n))),
        A=cvxopt.matrix(y[None]),  # Eq. 15
        b=cvxopt.matrix(0.0),
        options={
            "show_progress": False,
            "abstol": 1e-12 * min(C.min(), 1),
            "reltol": 1e-14,
            "feastol": 1e-9,
        },
    )


def solve_dense(batch: DualBatch) -> None:
    """Solve a batch of one problem."""
    n, y, C = len(batch.rows), batch.y, batch.high - batch.low
    K = batch.source.grams(batch.rows, batch.starts, np.float64)[3].reshape(n, -1)[:, :n]
    try:
        result = solve_printed_dual(K, y, C)
    except (ArithmeticError, ValueError):  # cvxopt blames the ranks for any failed factorisation
        raise InputError(
            'The kernel matrix is too ill-conditioned for solver="dense": scale the features, '
            'or use solver="qp".'
        ) from None
    batch.effort.qp_iterations += result["iterations"]
    batch.effort.qp_failures += result["status"] != "optimal"
    units = 1 / np.maximum(K.diagonal(), 1 / C)
    alpha = snap(np.ravel(result["x"]), np.zeros(n), C, np.ravel(result["z"]), units)
    batch.move_all(make_feasible(batch, y * alpha))
