import ctypes
import dataclasses

import numba
import numpy as np
import pytest
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose, assert_array_equal

import lvqsvm
from lvqsvm import InputError, predict_row
from lvqsvm.models.expansion import Kernel
from lvqsvm.models.lvq import LVQModel
from lvqsvm.models.nearest import NearestVectors
from tests.core import naive
from tests.core.random_models import KINDS, random_model, twin

every_kind = pytest.mark.parametrize("kind", KINDS)


@numba.njit
def users_loop(state, X):
    return np.array([predict_row(state, x) for x in X])


def through_c(model, X):
    return np.array([model.cfunc(x.ctypes.data, len(x)) for x in X])


@every_kind
@pytest.mark.parametrize(("d", "k"), [(1, 2), (10, 2), (3, 3), (37, 6)])
def test_every_entry_point_agrees_with_the_twin(rng, kind, d, k):
    model = random_model(rng, kind, d, k)
    for X in (rng.normal(size=(203, d)), rng.normal(size=(70, d)).astype(np.float32)):
        index, scores = twin(model, X)
        assert_array_equal(model.predict_index(X), index)
        assert_array_equal(model.predict(X), model.classes[index])
        assert [model.predict_one(x) for x in X] == list(model.classes[index])
        assert_array_equal(users_loop(model.state, X.astype(float)), index)
        if scores is not None:
            found = model.decision_function(X).reshape(scores.shape)
            assert_allclose(found, scores, rtol=1e-10, atol=1e-13)


def rows_on_a_boundary(model, rng):
    """Pairs of rows of different classes, brought together by bisection, at every distance."""
    a, b = rng.normal(size=(2, 300, model.n_features))
    differ = model.predict_index(a) != model.predict_index(b)
    a, b, rows = a[differ], b[differ], []
    for _ in range(56):
        middle = (a + b) / 2
        same = (model.predict_index(middle) == model.predict_index(a))[:, None]
        a, b = np.where(same, middle, a), np.where(same, b, middle)
        rows.append(middle)
    return np.array(rows)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "calibrated" not in kind])
@pytest.mark.parametrize("k", [2, 4])
def test_float32_screen_never_changes_a_label(rng, kind, k):
    model = random_model(rng, kind, 7, k)
    rows = rows_on_a_boundary(model, rng)
    assert rows.shape[1] > 5
    X, beyond_float32 = rows.reshape(-1, 7), rows[18:30, :30].reshape(-1, 7)
    assert_array_equal(model.predict_index(X), users_loop(model.state, X))
    assert_array_equal(model.predict_index(beyond_float32), twin(model, beyond_float32)[0])


@every_kind
def test_a_row_scores_the_same_alone_as_in_any_batch(rng, kind):
    model, X = random_model(rng, kind, 5, 3), rng.normal(size=(150, 5))
    whole = model.decision_function(X)
    for step in (1, 7, 64):
        pieces = [model.decision_function(X[i : i + step]) for i in range(0, 150, step)]
        assert_array_equal(np.concatenate(pieces), whole)


@every_kind
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_row_that_is_not_finite_gets_no_class(rng, kind, bad):
    model, X = random_model(rng, kind, 9, 2), rng.normal(size=(18, 9))
    expected = model.predict_index(X)
    X[np.arange(0, 18, 2), np.arange(9)], expected[::2] = bad, -1
    assert_array_equal(model.predict_index(X), expected)
    assert_array_equal(model.predict_index(X.astype(np.float32)), expected)
    assert_array_equal(users_loop(model.state, X), expected)
    assert_array_equal(np.isnan(model.decision_function(X)), expected < 0)
    assert [model.predict_one(x) for x in X[::2]] == [None] * 9
    with pytest.raises(InputError, match="Row 1 of X holds NaN"):
        model.predict(X[1:])


@pytest.mark.parametrize("kind", ["lvq", "svm-rbf", "calibrated-mlp"])
def test_the_c_function(rng, kind):
    model, X = random_model(rng, kind, 4, 3), rng.normal(size=(50, 4))
    X[3, 1] = np.nan
    assert_array_equal(through_c(model, X), model.predict_index(X))
    pointer = ctypes.POINTER(ctypes.c_double)
    by_address = ctypes.CFUNCTYPE(ctypes.c_int32, pointer, ctypes.c_int64)(model.cfunc.address)
    found = [by_address(X.ctypes.data_as(pointer), n) for n in (4, 3, 5, 0, -1)]
    assert found == [model.predict_index(X)[0], -2, -2, -2, -2]


def test_wrong_lengths_are_refused(rng):
    model = random_model(rng, "svm-rbf", 4, 2)
    for x in (np.zeros(3), np.zeros(5), [1, 2], np.zeros((1, 4)), 1.0):
        with pytest.raises(InputError, match="4 features"):
            model.predict_one(x)
    with pytest.raises(InputError, match="4 features"):
        model.predict(np.zeros((2, 5)))
    assert_array_equal(users_loop(model.state, np.zeros((1, 5))), [-2])


def test_out_is_filled_or_refused(rng):
    model, X = random_model(rng, "lvq", 4, 3), rng.normal(size=(20, 4))
    out = np.empty(20, model.classes.dtype)
    assert model.predict(X, out=out) is out
    assert_array_equal(out, model.predict(X))
    for wrong in (out[:19], np.empty(20, "U2"), np.empty(40, out.dtype)[::2]):
        with pytest.raises(InputError, match="out must be"):
            model.predict(X, out=wrong)


@pytest.mark.parametrize("masked", [np.ma.array, Masked])
def test_masked_cells_are_missing(rng, masked):
    model = random_model(rng, "slp", 2, 2)
    X = masked([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]])
    assert_array_equal(model.predict_index(X) < 0, [True, False])
    assert model.predict_one(X[0]) is None


@pytest.mark.parametrize("k", [1, 2, 4, 7])
def test_ties_fall_as_in_lvq_pak(rng, k):
    vectors, X = rng.integers(3, size=(40, 3)).astype(float), rng.integers(3, size=(200, 3))
    tags = np.arange(40) % 4
    model = LVQModel(classes=np.arange(4), prototypes=vectors, prototype_classes=tags, vote=k)
    expected = naive.vote(X, vectors, tags, k)
    assert_array_equal(model.predict(X), expected)
    assert [model.predict_one(x) for x in X] == list(expected)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1), (0, 1e-30), (0, 1e30)])
def test_nearest_vectors_at_any_offset_and_scale(rng, offset, scale):
    vectors, X = (rng.normal(size=(n, 6)) * scale + offset for n in (301, 500))
    expected = naive.squared_distances(X, vectors).argmin(axis=1)
    assert_array_equal(NearestVectors(vectors).find(X), expected)


@pytest.mark.parametrize("name", ["linear", "poly", "sigmoid", "rbf"])
@pytest.mark.parametrize("outlier", [0, 1e7])
def test_gram_matrix(rng, name, outlier):
    X, Y = rng.normal(size=(300, 5)), rng.normal(size=(45, 5))
    X[0] = Y[0] = outlier
    found = Kernel(name=name, gamma=0.3, coef0=0.5).gram(X, Y)
    assert_allclose(found, naive.kernel_matrix(X, Y, name, 0.3, 3, 0.5), rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("k", [2, 5])
def test_probabilities_never_contradict_the_label(rng, k):
    model, X = random_model(rng, "calibrated-svm-rbf", 4, k), rng.normal(size=(500, 4))
    scores = model.classifier.decision_function((X - model.offset) / model.scale)
    found = model.predict_proba(X)
    assert_allclose(found, naive.softmax(scores.reshape(500, -1) @ model.weights.T + model.bias))
    assert_array_equal(found.argmax(axis=1), model.predict_index(X))


@every_kind
def test_a_saved_model_predicts_the_same(rng, kind, tmp_path):
    model, X = random_model(rng, kind, 3, 3), rng.normal(size=(50, 3))
    lvqsvm.save(model, tmp_path / "model")
    loaded = lvqsvm.load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert loaded.describe() == model.describe()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1), (0, 1e-25), (0, 1e25)])
def test_a_large_codebook_labels_as_its_twin_near_and_far(rng, dtype, offset, scale):
    """So many vectors go through the screen in 16-bit integers."""
    vectors, tags = rng.normal(size=(203, 5)) * scale + offset, rng.integers(3, size=203)
    reach = 10 ** rng.uniform(-1, 2, (4000, 1))
    X = (rng.normal(size=(4000, 5)) * reach * scale + offset).astype(dtype)
    model = LVQModel(classes=np.arange(4), prototypes=vectors, prototype_classes=tags)
    assert_array_equal(model.predict(X), naive.vote(X.astype(float), vectors, tags, 1))


@pytest.mark.parametrize("length", [1, 7, 8, 9, 32, 33, 150])
@pytest.mark.parametrize("n_rows", [1, 3, 100])
def test_labels_of_any_length_fill_their_output_and_no_more(rng, length, n_rows):
    classes = np.array([letter * length for letter in (b"a", b"b", b"c")])
    model = dataclasses.replace(random_model(rng, "slp", 2, 3), classes=classes)
    X, out = rng.normal(size=(n_rows, 2)), np.zeros(n_rows + 80, classes.dtype)
    assert_array_equal(model.predict(X, out=out[:n_rows]), classes[model.predict_index(X)])
    assert set(out[n_rows:]) == {b""}
