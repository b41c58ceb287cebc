"""The library inside other people's processes."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import joblib
import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_array_equal

import lvqsvm
from lvqsvm.kernels.threads import thread_count
from lvqsvm.study.warmup import warm_up
from tests.core.random_models import random_model

SMALL_KERNEL = """
    import logging, sys
    import numpy as np
    from lvqsvm.kernels.calibration import scale_rows
    logging.basicConfig(level="INFO", stream=sys.stdout, format="%(message)s")
    out = np.empty((1, 1))
    scale_rows(np.array([[5]], sys.argv[1]), None, np.array([[1.0], [2.0]]), out)
    print(out[0, 0])
"""
COMPILED = "compiling lvqsvm.kernels.calibration.scale_rows\n"


def start(code, *arguments, cwd=None, **variables):
    environment = {k: v for k, v in (os.environ | variables).items() if v is not None}
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True)


def finish(process):
    out = process.communicate(timeout=200)[0]
    assert process.returncode == 0
    return out


def run(*arguments, **named):
    return finish(start(*arguments, **named))


@pytest.fixture
def package_copy(tmp_path):
    source = Path(lvqsvm.__file__).parent
    shutil.copytree(source, tmp_path / "lvqsvm", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_importing_compiles_nothing_and_predicting_loads_no_training_library(rng, tmp_path):
    model = random_model(rng, "calibrated-svm-rbf", 3, 2)
    lvqsvm.save(model, tmp_path / "model")
    expected = f"{model.predict_one([1, 2, 3])} {model.predict([[1, 2, 3]])[0]} 0\n"
    code = """
        import sys
        sys.modules["cvxopt"] = sys.modules["sklearn"] = None
        import lvqsvm
        assert "numba" not in sys.modules
        from numba.core import event
        with event.install_recorder("numba:compile") as compiled:
            model = lvqsvm.load(sys.argv[1])
            print(model.predict_one([1, 2, 3]), model.predict([[1, 2, 3]])[0], len(compiled.buffer))
    """
    assert run(code, tmp_path / "model") == expected


def test_without_cvxopt_the_solver_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxopt", None)
    with pytest.raises(ImportError, match="pip install cvxopt"):
        lvqsvm.SVM().fit(np.eye(2), [0, 1])
    assert lvqsvm.SVM(solver="smo").fit(np.eye(2), [0, 1]).converged_


def test_it_works_with_nowhere_to_write(package_copy):
    # A file in place of each folder stops even root, whom permissions do not.
    blocked = package_copy / "lvqsvm/kernels/__pycache__"
    blocked.touch()
    places = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "NUMBA_CACHE_DIR": None}
    assert run(SMALL_KERNEL, "f8", cwd=package_copy, **places) == COMPILED + "8.0\n"
    assert not list(package_copy.rglob("*.nbc"))


def test_editing_a_shared_helper_outdates_its_callers(package_copy):
    assert run(SMALL_KERNEL, "f8", cwd=package_copy, NUMBA_CACHE_DIR=None) == COMPILED + "8.0\n"
    helper = package_copy / "lvqsvm/kernels/simd/vector_type.py"
    helper.write_text(helper.read_text().replace('"sub", "fsub"', '"sub", "fadd"'))
    assert run(SMALL_KERNEL, "f8", cwd=package_copy, NUMBA_CACHE_DIR=None) == COMPILED + "12.0\n"


def test_processes_share_an_empty_cache_and_survive_a_damaged_one(tmp_path):
    def together(*dtypes):
        return [
            finish(p)
            for p in [start(SMALL_KERNEL, t, NUMBA_CACHE_DIR=str(tmp_path)) for t in dtypes]
        ]

    assert all(out.endswith("8.0\n") for out in together("f4", "f8", "f8"))
    entry, _ = tmp_path.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:1000])
    assert sorted(together("f4", "f8")) == ["8.0\n", COMPILED + "8.0\n"]


def test_a_users_cached_loop_follows_a_retrained_model(rng, tmp_path):
    (tmp_path / "host.py").write_text(
        "import numba, lvqsvm\n"
        "@numba.njit(cache=True)\n"
        "def label(state, X, out):\n"
        "    for i in range(len(X)):\n"
        "        out[i] = lvqsvm.predict_row(state, X[i])\n"
    )
    code = """
        import sys
        sys.path.insert(0, sys.argv[1])
        import host, lvqsvm, numpy as np
        from numba.core.runtime import rtsys
        state, X = lvqsvm.load(sys.argv[1] + "/model").state, np.load(sys.argv[1] + "/X.npy")
        out, counts = np.empty(len(X), int), []
        for n in (len(X), 1, len(X)):
            host.label(state, X[:n], out)
            counts.append(rtsys.get_allocation_stats().alloc)
        assert counts[2] - counts[1] == counts[1] - counts[0], "a row allocates"
        print(out.tolist(), sum(host.label.stats.cache_hits.values()))
    """
    X = rng.normal(size=(30, 4))
    np.save(tmp_path / "X.npy", X)
    for cache_hits, kind in enumerate(["lvq", "svm-rbf"]):
        model = random_model(rng, kind, 4, 3)
        lvqsvm.save(model, tmp_path / "model")
        assert (
            run(code, tmp_path, NUMBA_NRT_STATS="1")
            == f"{model.predict_index(X).tolist()} {cache_hits}\n"
        )


@pytest.mark.parametrize("kind", ["lvq", "svm-rbf", "mlp", "cut", "calibrated-svm-rbf"])
def test_any_layout_gives_the_same_answers_and_compiles_nothing(rng, kind, tmp_path):
    model, X = random_model(rng, kind, 3, 3), rng.integers(-3, 4, (90, 3)).astype(float)
    expected = model.predict(X)
    model.predict(X.astype("f4")), model.predict_one(X[0])
    np.save(tmp_path / "X.npy", X)
    read_only = X.copy()
    read_only.setflags(write=False)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    variants = [
        read_only, unaligned, np.asfortranarray(X), X.repeat(2, 0)[::2], X.repeat(2, 1)[:, ::2],
        np.load(tmp_path / "X.npy", "r"),
        *(X.astype(t) for t in (">f8", ">f4", ">i2", "i8", "f2", "f4")),
    ]  # fmt: skip
    with event.install_recorder("numba:compiler_lock") as compiled_or_loaded:
        for variant in variants:
            assert_array_equal(model.predict(variant), expected)
            assert [model.predict_one(x) for x in variant] == list(expected)
            assert_array_equal(variant, X)
    assert not compiled_or_loaded.buffer


def test_the_thread_limit_holds_in_joblib_workers():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)(joblib.delayed(thread_count)() for _ in range(2)) == [1, 1]


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_a_fit_that_would_not_end():
    code = """
        import signal
        import numpy as np
        from lvqsvm import LVQ, MLP, SLP, SVM
        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).normal(size=(100_000, 5))
        y = np.arange(len(X)) % 2
        for small, large in [
            (LVQ(), LVQ(n_steps=10**12)), (SVM(), SVM(1e5)),
            (SLP(1), SLP(10**6)), (MLP(n_epochs=1), MLP(n_epochs=10**6)),
        ]:
            small.fit(X[:99], y[:99])
            try:
                notices = iter(["fitting\\n"])
                large.callback = lambda _: print(next(notices, ""), end="", flush=True)
                large.fit(X, y)
            except KeyboardInterrupt:
                print("stopped", hasattr(large, "model_"), flush=True)
    """
    child = start(code)
    try:
        for _ in range(4):
            assert child.stdout.readline() == "fitting\n"
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "stopped False\n"
    finally:
        child.kill()
        child.communicate()


def test_every_cached_kernel_runs_where_nothing_has_been_compiled():
    """Numba starts its runtime only when it compiles, so no kernel may need a symbol of that."""
    warm_up()
    code = """
        from numba.core.base import BaseContext
        from lvqsvm.kernels import pointers
        from lvqsvm.study.warmup import warm_up

        def refuse(context):
            raise SystemExit("the compiler was started")

        def shared_entry(state):  # in place of each model's own, which is compiled every time
            call = pointers._any_model().ctypes
            doubles = state.ctypes.data_as(call.argtypes[0])
            return lambda x, n: call(doubles, len(state), doubles, n)

        BaseContext.refresh, pointers.c_entry = refuse, shared_entry
        warm_up()
    """
    run(code)
