"""Linear algebra in tiles, made small here so that small matrices have several."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lvqsvm import InputError, KalmanRegression, RBFRegressor
from lvqsvm.estimators import algebra, rbf_layer
from lvqsvm.kernels import cholesky
from lvqsvm.kernels.threads import thread_limit


def shrink_tiles(monkeypatch):
    sizes = {"MOST_UNTILED": 20, "_TILE_SIDE": 16, "_TILE_DEPTH": 50, "_STEP_PRODUCTS": 1}
    for name, size in sizes.items():
        monkeypatch.setattr(algebra, name, size)
    monkeypatch.setattr(rbf_layer, "MOST_UNTILED", 20)
    monkeypatch.setattr(cholesky, "_LARGEST_WHOLE", 20)
    monkeypatch.setattr(cholesky, "_LARGEST_TILE", 16)
    monkeypatch.setattr(rbf_layer, "_CHUNK_ROWS", 64)


@pytest.mark.parametrize("side", [21, 48, 65])
def test_tiles_match_numpy(rng, monkeypatch, side):
    shrink_tiles(monkeypatch)
    rows, others = rng.normal(size=(side, 130)), rng.normal(size=(70, 130))
    gram, right = algebra.squares(rows), algebra.inner_products(rows, others)
    assert_allclose(gram, rows @ rows.T, atol=1e-12)
    assert_allclose(right, rows @ others.T, atol=1e-12)
    matrix, factor = gram + np.eye(side), algebra.cholesky(gram.copy(), 1.0)
    assert_allclose(factor, np.linalg.cholesky(matrix), atol=1e-12)
    assert_allclose(algebra.inverse_factor(factor), np.linalg.inv(factor), atol=1e-12)
    assert_allclose(factor @ algebra.whiten(factor, right), right, atol=1e-11)
    assert_allclose(matrix @ algebra.solve(factor, right), right, atol=1e-11)
    trace = np.trace(np.linalg.solve(matrix, gram))
    assert algebra.trace_of_solution(factor, gram) == pytest.approx(trace, rel=1e-12)
    gram[-1, -1] = 0
    with pytest.raises(InputError, match="alpha is too small"):
        algebra.cholesky(gram)


def test_tiles_change_no_fit(rng, monkeypatch):
    X, Y, weights = rng.normal(size=(500, 150)), rng.normal(size=(500, 2)), rng.uniform(1, 2, 500)

    def results():
        networks = [RBFRegressor(count, gamma=0.5, alpha=0.1) for count in (40, "all")]
        found = [net.fit_leave_one_out(X[:200, :3], Y[:200], weights[:200]) for net in networks]
        found += [KalmanRegression().fit_leave_one_out(X[:n], Y[:n]) for n in (90, 500)]
        stream = KalmanRegression()
        for part in np.split(np.arange(500), [40, 90, 200, 236]):
            found.append(stream.partial_fit(X[part], Y[part]).predict(X))
        return np.vstack(found)

    whole = results()
    shrink_tiles(monkeypatch)
    tiled = results()
    assert_allclose(tiled, whole, atol=1e-9)
    with thread_limit(1):
        assert_array_equal(results(), tiled)
