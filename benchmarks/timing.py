"""One stopwatch for lvqsvm and its peers alike."""

import math
import threading
import time
import tracemalloc
from typing import Any, NamedTuple

import psutil

_SHORTEST_ROUND = 0.002
_MOST_ROUNDS = 50


class Budget(NamedTuple):
    seconds: float  # of timed rounds, for each entrant
    slow: float  # a peer whose first call takes longer is not called again


class SelfTimed(NamedTuple):
    """What a call returns if it runs in another process and leaves that one's start-up out."""

    answer: Any
    seconds: float


def settle():
    """Wait until this process is idle: BLAS, OpenMP and TBB workers spin on after a call."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def best_time(call, budget, benchmark=None):
    """The answer of `call`, and its least seconds over the rounds that follow a warm-up.

    lvqsvm's rounds go through pytest-benchmark's fixture, so that it can save and show them.
    """
    settle()
    answer, seconds = _time(call, 1)
    if benchmark is None and seconds > budget.slow:
        return answer, seconds
    start = time.perf_counter()
    times = [_time(call, 1)[1]]  # the first call may have compiled
    elapsed = time.perf_counter() - start
    repeats = math.ceil(_SHORTEST_ROUND / elapsed)
    rounds = min(int(budget.seconds / (elapsed * repeats)), _MOST_ROUNDS)
    if benchmark is None:
        times += [_time(call, repeats)[1] for _ in range(rounds)]
    else:
        benchmark.extra_info["calls_per_round"] = repeats
        benchmark.pedantic(lambda: times.append(_time(call, repeats)[1]), rounds=max(rounds, 1))
    return answer, min(times)


def _time(call, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        answer = call()
    seconds = (time.perf_counter() - start) / repeats
    return answer if isinstance(answer, SelfTimed) else (answer, seconds)


def peak_memory(call):
    """The most bytes that `call` holds beyond its input.

    Tracing misses what cvxopt and Arrow allocate, and resident size misses reused pages, so this
    is the larger of the two.
    """
    process = psutil.Process()
    before = process.memory_info().rss
    tracemalloc.start()
    try:
        resident = peak_resident(process, call)
        return max(tracemalloc.get_traced_memory()[1], resident - before)
    finally:
        tracemalloc.stop()


def peak_resident(process, call):
    """The largest resident size of `process`, sampled every 2 ms while `call` runs."""
    sizes, done = [0], threading.Event()

    def watch():
        try:
            while not done.wait(0.002):
                sizes.append(process.memory_info().rss)
        except psutil.NoSuchProcess:
            return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    return max(sizes)
