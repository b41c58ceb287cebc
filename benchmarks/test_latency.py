"""The time for one row, call by call, through each of the three entry points.

Each figure includes one reading of the clock.
"""

import ctypes
import functools
import time

import numba
import numpy as np
import pytest

import lvqsvm
from lvqsvm.study.simulate import simulate_workload

pytestmark = [
    pytest.mark.latency,
    pytest.mark.skipif(not hasattr(time, "CLOCK_MONOTONIC"), reason="needs POSIX's clock_gettime"),
]


@functools.cache
def _model(method, rows):
    return lvqsvm.freeze(getattr(lvqsvm, method)().fit(*simulate_workload(rows)))


@functools.cache
def _compiled_timer(predict):
    """A compiled loop that reads the clock around each ``predict(handle, row)``."""
    clock, monotonic = ctypes.CDLL(None).clock_gettime, time.CLOCK_MONOTONIC
    clock.argtypes = [ctypes.c_int, ctypes.c_void_p]

    @numba.njit
    def loop(handle, X, answers):
        stamps = np.zeros((len(X) + 1, 2), np.int64)
        clock(monotonic, stamps[0].ctypes.data)
        for i in range(len(X)):
            answers[i] = predict(handle, X[i])
            clock(monotonic, stamps[i + 1].ctypes.data)
        return stamps[:, 0] * 10**9 + stamps[:, 1]

    return loop


@numba.njit
def _through_pointer(function, row):
    return function(row.ctypes.data, len(row))


def predict_one(model, X):
    predict, clock, rows = model.predict_one, time.perf_counter_ns, list(X)
    labels, stamps = [], [clock()]
    for row in rows:
        labels.append(predict(row))
        stamps.append(clock())
    return labels, stamps


def predict_row(model, X):
    indices = np.empty(len(X), np.int32)
    stamps = _compiled_timer(lvqsvm.predict_row)(model.state, X, indices)
    return model.classes[indices], stamps


def cfunc(model, X):
    function = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64)(
        model.cfunc.address
    )
    indices = np.empty(len(X), np.int32)
    stamps = _compiled_timer(_through_pointer)(function, X, indices)
    return model.classes[indices], stamps


@pytest.mark.parametrize("entry", [predict_one, predict_row, cfunc])
@pytest.mark.parametrize("method", ["LVQ", "SVM", "SLP", "MLP", "RBFNetwork", "Cut"])
def test_latency(benchmark, record, quick, method, entry):
    model = _model(method, 300 if quick else 2773)
    X, _ = simulate_workload(200 if quick else 50_000, seed=1)
    benchmark.group = "latency"
    labels, stamps = benchmark.pedantic(entry, (model, X), warmup_rounds=1)
    np.testing.assert_array_equal(labels, model.predict(X))
    median, p99 = np.percentile(np.diff(stamps), [50, 99]) / 1e9
    facts = {"method": method, "entry": entry.__name__, "median": median, "p99": p99}
    benchmark.extra_info.update(record(name=f"{method}-{entry.__name__}", **facts))
