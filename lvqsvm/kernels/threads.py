"""The one home of threading: a lazy pool that runs GIL-free kernels over ranges of rows.

Numba's ``parallel=True`` is not used, since it can abort a host that forks or that calls from
several threads. Here the caller takes chunks from the same queue as the workers, so a busy pool
slows a call but never blocks it, and Ctrl-C is seen after one chunk.
"""

import functools
import os
import queue
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba

# Work is counted in nanoseconds of one core, roughly: a factor of three either way does no harm.
_WAKING, _WORTH_WAKING = 40_000, 100_000
_LONGEST_CHUNK = 5_000_000

Task = Callable[[int, int], Any]


class _Job:
    """The chunks of one call, shared by its caller and the workers."""

    def __init__(self, task: Task, size: int, step: int) -> None:
        self.task, self.size, self.step = task, size, step
        self.starts = deque(range(0, size, step))
        self.results: list[Any] = [None] * len(self.starts)
        self.error: BaseException | None = None

    def work(self) -> None:
        while True:
            try:
                start = self.starts.popleft()
            except IndexError:
                return
            try:
                stop = min(start + self.step, self.size)
                self.results[start // self.step] = self.task(start, stop)
            except BaseException as error:
                self.starts.clear()
                self.error = error


class _Pool:
    """Everything here that a forked child must not inherit."""

    def __init__(self) -> None:
        self.tickets: queue.SimpleQueue[tuple[list[_Job], threading.Lock]] = queue.SimpleQueue()
        self.lock = threading.Lock()
        self.n_workers = 0
        self.blas_holders = 0
        self.blas_limits: list[Any] = []

    def serve(self) -> None:
        while True:
            jobs, busy = self.tickets.get()
            with busy:
                if jobs:
                    jobs[0].work()

    def run(self, job: _Job, n_workers: int) -> None:
        with self.lock:
            while self.n_workers < n_workers:
                threading.Thread(target=self.serve, name="lvqsvm", daemon=True).start()
                self.n_workers += 1
        jobs, locks = [job], [threading.Lock() for _ in range(n_workers)]
        try:
            for busy in locks:
                self.tickets.put((jobs, busy))
            job.work()
        finally:
            job.starts.clear()
            for busy in locks:  # held only by a worker that is still inside a chunk
                busy.acquire()
            jobs.clear()
            for busy in locks:
                busy.release()


_pool = _Pool()
_limit: int = numba.config.NUMBA_NUM_THREADS

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Pool.__init__(_pool))


def thread_count() -> int:
    """The most threads that one call uses, the caller's included."""
    return _limit


@contextmanager
def thread_limit(n_threads: int) -> Iterator[None]:
    """Use at most `n_threads` in this process for a while; ``NUMBA_NUM_THREADS`` bounds it."""
    global _limit
    before, _limit = _limit, max(1, min(n_threads, numba.config.NUMBA_NUM_THREADS))
    try:
        yield
    finally:
        _limit = before


def map_chunks(task: Task, size: int, step: int) -> list[Any]:
    """``task(start, stop)`` for each `step` items of `size`, on all threads; results in order.

    The chunks do not depend on the number of threads, so neither does a sum of the results.
    """
    if size <= step or _limit == 1:
        return [task(start, min(start + step, size)) for start in range(0, size, step)]
    job = _Job(task, size, step)
    _pool.run(job, min(_limit, len(job.results)) - 1)
    if job.error is not None:
        raise job.error
    return job.results


def map_next(function: Callable[[Any], Any], items: Iterator[Any], count: int) -> list[Any]:
    """`function` of the next `count` of `items`, in order. Threads take turns to draw them."""
    lock, numbered = threading.Lock(), enumerate(items)
    results: dict[int, Any] = {}

    def task(_start: int, _stop: int) -> None:
        with lock:
            drawn = next(numbered, None)
        if drawn:
            results[drawn[0]] = function(drawn[1])

    map_chunks(task, count, 1)
    return [results[number] for number in range(len(results))]


def for_rows(task: Task, size: int, cost: float, multiple: int = 64) -> list[Any]:
    """``task(start, stop)`` over `size` independent items of about `cost` nanoseconds each.

    Small calls stay on the caller's thread. Chunks start at multiples of `multiple`, but depend
    on the number of threads: sums across items need `map_chunks`.
    """
    work = size * cost
    if work < _WORTH_WAKING:
        return [task(0, size)]
    rounds = 1 + int(work / (_limit * _LONGEST_CHUNK))
    padded = size + int(_WAKING / cost)  # which leaves the last chunk, a late starter's, short
    return map_chunks(task, size, multiple * -(-padded // (multiple * rounds * _limit)))


@functools.lru_cache(maxsize=1)
def _blas_controller(n_modules: int) -> Any:
    """Finding the libraries takes milliseconds, so look again only after a new import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold every BLAS to one thread, until the last of any overlapping holders is done.

    Their idle workers spin against ours, and their sums depend on the number of threads.
    """
    controller = _blas_controller(len(sys.modules))
    with _pool.lock:
        _pool.blas_holders += 1
        if any(library.num_threads > 1 for library in controller.lib_controllers):
            _pool.blas_limits.append(controller.limit(limits=1))
    try:
        yield
    finally:
        with _pool.lock:
            _pool.blas_holders -= 1
            while _pool.blas_holders <= 0 and _pool.blas_limits:
                _pool.blas_limits.pop().restore_original_limits()
