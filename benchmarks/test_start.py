"""Whole processes from start to finish, with an empty cache of compiled code and a full one."""

import os
import subprocess
import sys
import time

import pytest

import lvqsvm
from lvqsvm.study.simulate import simulate_catalog, simulate_workload

pytestmark = pytest.mark.start

_PREDICT = "import sys, lvqsvm; lvqsvm.load(sys.argv[1]).predict_one([0.0] * 10)"


@pytest.fixture
def time_process(benchmark, record):
    def run(name, arguments, rounds, **environment):
        def call():
            start = time.perf_counter()
            command = [sys.executable, *map(str, arguments)]
            subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
            times.append(time.perf_counter() - start)

        times, benchmark.group = [], "start"
        benchmark.pedantic(call, rounds=rounds)
        record(name=name, seconds=min(times))

    return run


def test_help(time_process, quick):
    time_process("`lvqsvm --help`", ["-m", "lvqsvm", "--help"], 1 if quick else 3)


def test_load_and_predict(time_process, quick, tmp_path):
    lvqsvm.save(lvqsvm.SVM().fit(*simulate_workload(2773)), tmp_path / "model")
    name = "load an SVM and predict one row, warm cache"
    time_process(name, ["-c", _PREDICT, tmp_path / "model"], 1 if quick else 4)


def test_import_scikit_learn(time_process, quick):
    time_process("`import sklearn.svm`, for scale", ["-c", "import sklearn.svm"], 1 if quick else 3)


@pytest.mark.parametrize("method", ["lvq", "svm", "slp", "rbf", "cut"])
def test_first_training(time_process, quick, tmp_path, method):
    if quick and method != "cut":
        pytest.skip("a quick run compiles only the least method from nothing")
    simulate_catalog(2773).write(tmp_path / "simulated.csv")
    arguments = ["-m", "lvqsvm", "train", tmp_path / "simulated.csv", "--label", "class"]
    arguments += ["--positive", "AGN", "--features", "10d", "--method", method]
    name = f"first `lvqsvm train --method {method}`, empty cache"
    time_process(name, [*arguments, "-o", tmp_path / "model"], 1, NUMBA_CACHE_DIR=str(tmp_path))
