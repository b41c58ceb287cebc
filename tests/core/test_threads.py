import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info, threadpool_limits

from lvqsvm import LVQ, MLP, SLP, SVM, thread_limit
from lvqsvm.kernels import threads
from tests.core.random_models import random_model


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(threads, "_limit", 3)


def blas_threads():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def test_chunks_come_back_in_order_from_several_threads():
    meeting = threading.Barrier(3, timeout=30)
    found = threads.map_chunks(lambda a, b: (a, b, meeting.wait())[:2], 25, 10)
    assert found == [(0, 10), (10, 20), (20, 25)]


def test_items_are_drawn_in_turn_and_no_further_than_asked():
    meeting, items = threading.Barrier(3, timeout=30), (n for n in range(4))
    assert threads.map_next(lambda n: (n, meeting.wait())[0], items, 3) == [0, 1, 2]
    assert threads.map_next(str, items, 3) == ["3"]
    assert threads.map_next(str, items, 3) == []


def test_an_error_reaches_the_caller_after_all_chunks_in_hand_end():
    meeting, ended = threading.Barrier(2, timeout=30), []

    def task(start, stop):
        meeting.wait()
        if start == 0:
            raise ZeroDivisionError
        time.sleep(0.05)
        ended.append(start)

    with pytest.raises(ZeroDivisionError):
        threads.map_chunks(task, 2, 1)
    assert ended == [1]


def test_a_task_may_use_the_pool_itself():
    found = threads.map_chunks(lambda a, b: sum(threads.map_chunks(lambda c, d: c, 9, 1)), 9, 1)
    assert found == [36] * 9


@pytest.mark.parametrize("kind", ["lvq", "svm-rbf", "mlp", "calibrated-lvq"])
def test_small_calls_never_wake_a_thread(rng, kind, monkeypatch):
    model, woken = random_model(rng, kind, 10, 2), []
    monkeypatch.setattr(threads._pool, "run", lambda job, n: woken.append(job.work()))
    model.predict(rng.normal(size=(200, 10)))
    assert not woken
    model.predict(rng.normal(size=(100_000, 10)))
    assert woken


@pytest.mark.parametrize("kind", ["lvq-vote", "svm-rbf", "mlp"])
def test_predicting_from_eight_threads_at_once(rng, kind):
    model, X = random_model(rng, kind, 10, 3), rng.normal(size=(8, 30_000, 10))
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(model.predict_index, X))
    with thread_limit(1):
        assert_array_equal(found, [model.predict_index(rows) for rows in X])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_predicting_in_a_child_forked_after_a_prediction(rng):
    model, X = random_model(rng, "svm-rbf", 10, 3), rng.normal(size=(50_000, 10))
    expected = model.predict_index(X)
    child = os.fork()
    if child == 0:
        agrees = False
        try:
            agrees = (model.predict_index(X) == expected).all() and threading.active_count() == 3
        finally:
            os._exit(0 if agrees else 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    "estimator",
    [LVQ(), SVM(), SVM(kernel="linear"), SVM(gamma=1.0), SLP(20), MLP(n_epochs=3)],
    ids=repr,
)
def test_a_fit_is_the_same_on_any_number_of_threads(estimator):
    X, y = make_classification(4000, 12, n_informative=8, n_classes=3, random_state=0)
    on_three = estimator.fit(X, y).decision_function(X)
    with thread_limit(1):
        assert_array_equal(estimator.fit(X, y).decision_function(X), on_three)


def test_blas_has_one_thread_during_a_fit_and_its_own_after():
    SVM().fit(np.eye(2), [0, 1])
    with threadpool_limits(2, "blas"):
        before, during = blas_threads(), set()
        SVM(callback=lambda progress: during.update(blas_threads())).fit(np.eye(2), [0, 1])
        assert (during, blas_threads()) == ({1}, before)
        assert 2 in before
