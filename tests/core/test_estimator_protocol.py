import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import lvqsvm
from lvqsvm import LVQ, MLP, SLP, SVM, Cut, InputError

METHODS = [LVQ, SVM, SLP, MLP, Cut]
every_method = pytest.mark.parametrize("method", METHODS)


def blobs(n=240, k=3):
    centres = 6 * np.eye(k, 4) + 1
    return make_blobs(n, centers=centres, random_state=0)


@parametrize_with_checks(
    [method() for method in METHODS] + [LVQ(vote=3, algorithm="lvq3"), SVM(kernel="linear")]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_method
def test_grid_search_in_a_pipeline(method):
    X, y = blobs()
    grid = {f"{method.__name__.lower()}__class_weight": [None, "balanced"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), method()), grid, cv=2).fit(X, y)
    assert search.best_score_ > 0.95


@every_method
@pytest.mark.parametrize(
    "labels",
    [
        [-1, 7, 3],
        ["star", "AGN", "galaxy"],
        [b"s", b"A", b"g"],
        [2.0, 1.0, 5.0],
        np.array(["b", "a", "c"], object),
    ],
)
def test_any_label_type_in_sorted_order(method, labels, tmp_path):
    X, codes = blobs()
    y = np.asarray(labels)[codes]
    fitted = method().fit(X, y)
    assert list(fitted.classes_) == sorted(labels)
    assert np.mean(fitted.predict(X) == y) > 0.95
    lvqsvm.save(fitted, tmp_path / "model")
    assert_array_equal(lvqsvm.load(tmp_path / "model").predict(X), fitted.predict(X))


@every_method
def test_a_frozen_model_takes_columns_by_name(method):
    X, y = blobs()
    table = pd.DataFrame(X, columns=list("abcd"))
    model = lvqsvm.freeze(method().fit(table, y))
    shuffled = table[list("dbac")].assign(extra=1.0)
    assert_array_equal(model.predict(shuffled), model.predict(X))
    assert model.predict_one(shuffled.iloc[0]) == model.predict(X)[0]
    with pytest.raises(InputError, match="'c'"):
        model.predict(shuffled.drop(columns="c"))


@every_method
def test_a_frozen_model_outlives_a_new_fit(method):
    X, y = blobs()
    estimator = method().fit(X, y)
    model, before = lvqsvm.freeze(estimator), estimator.predict(X)
    estimator.fit(X, (y + 1) % 3)
    X_copy, X[:] = X.copy(), 0
    assert_array_equal(model.predict(X_copy), before)


@every_method
def test_masked_cells_are_refused_not_used(method):
    X, y = blobs()
    masked = np.ma.masked_greater(X, 9)
    with pytest.raises(ValueError, match="NaN"):
        method().fit(masked, y)
    with pytest.raises(ValueError, match="NaN"):
        method().fit(X, y).predict(masked)


@every_method
def test_big_endian_input(method):
    X, y = blobs()
    native = method().fit(X.astype("f4"), y.astype("i2"))
    swapped = method().fit(X.astype(">f4"), y.astype(">i2"))
    assert_array_equal(swapped.decision_function(X.astype(">f8")), native.decision_function(X))


@every_method
def test_one_class_is_refused(method):
    with pytest.raises(InputError, match="only one class, AGN"):
        method().fit(np.eye(3), ["AGN"] * 3)


@pytest.mark.parametrize("method", [m for m in METHODS if m not in (Cut, SVM)])
def test_a_callback_sees_the_curve_and_can_stop_the_fit(method, rng):
    X, y, seen = rng.normal(size=(3000, 4)), rng.integers(2, size=3000), []
    whole = method(callback=seen.append).fit(X, y)
    assert [(p.step, p.value) for p in seen] == [tuple(row) for row in whole.learning_curve_]
    stopped = method(callback=lambda progress: True).fit(X, y)
    assert len(stopped.learning_curve_) == 1 < len(seen)
    assert stopped.predict(X).shape == y.shape
