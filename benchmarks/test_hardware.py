"""The share of one core's limit that the hottest kernels reach, through the public interface.

A limit is measured too: it is the rate of a loop that does nothing but the kernel's main step.
"""

import functools

import numba
import numpy as np
import pytest

import lvqsvm
from benchmarks.races.kalman import KalmanForward
from benchmarks.races.lvq import LvqFit, LvqPredict
from benchmarks.races.perceptron import SlpPredict
from benchmarks.races.svm import SvmPredict
from benchmarks.timing import Budget, best_time
from lvqsvm.kernels import simd

pytestmark = pytest.mark.hardware

_TURNS = 1_000_000


@numba.njit(inline="always")
def _product(total, a, b):
    return simd.add_product(total, a, b)


@numba.njit(inline="always")
def _square(total, a, b):
    difference = total - a
    return simd.fma(difference, difference, b)


@functools.cache
def _repeater(step):
    @numba.njit
    def repeat(values):
        """Enough independent chains to hide the latency of a step."""
        like = simd.register(values)
        a, b = simd.load(values, 0, like), simd.load(values, 1, like)
        s0, s1, s2, s3, s4, s5 = a, a + 1, a + 2, a + 3, a + 4, a + 5
        s6, s7, s8, s9, s10, s11 = a + 6, a + 7, a + 8, a + 9, a + 10, a + 11
        for _ in range(_TURNS):
            s0, s1, s2, s3 = step(s0, a, b), step(s1, a, b), step(s2, a, b), step(s3, a, b)
            s4, s5, s6, s7 = step(s4, a, b), step(s5, a, b), step(s6, a, b), step(s7, a, b)
            s8, s9, s10, s11 = step(s8, a, b), step(s9, a, b), step(s10, a, b), step(s11, a, b)
        return simd.lane_sum(s0 + s1 + s2 + s3 + s4 + s5 + s6 + s7 + s8 + s9 + s10 + s11)

    return repeat


def _arithmetic(step, dtype):
    """A call, and how many terms it gets through. An int32 lane holds two."""
    terms = _TURNS * 12 * simd.register_width(dtype) * (2 if dtype is np.int32 else 1)
    return functools.partial(_repeater(step), np.zeros(64, dtype)), terms


def _svm(method, dtype, n_exp_terms):
    race = SvmPredict(rows=20_000, train_rows=20_000, method=method)

    def measure(race):
        call = race.ours()
        terms = race.rows * len(call.func.__self__.support_) * (10 + n_exp_terms + 1)
        return (call, terms), _arithmetic(_product, dtype)

    return race, measure, f"{np.dtype(dtype)} multiply-adds"


def _grid_screen(race):
    if not simd.multiplies_pairs():
        pytest.skip("this CPU has no products of int16 pairs")
    terms = race.rows * race.fitted.prototypes_.size
    return (race.ours(), terms), _arithmetic(_product, np.int32)


def _training(race):
    return (race.ours(), race.steps * race.codebook[0].size), _arithmetic(_square, np.float32)


def _reading(race):
    X = race.queries[0]
    return (race.ours(), X.nbytes), (X.max, X.nbytes)


def _copying(race):
    flux = np.ones((race.rows, race.pixels))
    return (race.ours(), flux.nbytes), (flux.copy, flux.nbytes)


KERNELS = {
    "SVM predict": _svm("predict", np.float32, 5),
    "SVM decision_function": _svm("decision_function", np.float64, 10),
    "LVQ predict": (LvqPredict(rows=200_000, dtype="float32"), _grid_screen, "int16 multiply-adds"),
    "OLVQ1 training": (LvqFit(rows=2773), _training, "float32 squared differences"),
    "SLP predict": (SlpPredict(rows=2_000_000), _reading, "bytes read from memory"),
    "Kalman filter": (KalmanForward(rows=3000), _copying, "bytes copied in memory"),
}


@pytest.mark.parametrize("name", KERNELS)
def test_share_of_the_limit(benchmark, record, quick, name):
    race, measure, unit = KERNELS[name]
    budget, benchmark.group = Budget(0.0 if quick else 0.7, 9.0), "hardware"
    with lvqsvm.thread_limit(1):
        (call, count), (plain_call, plain_count) = measure(race.shrunk() if quick else race)
        reached = count / best_time(call, budget, benchmark)[1]
        limit = plain_count / best_time(plain_call, budget)[1]
    record(name=name, unit=unit, reached=reached, limit=limit)
