"""Spreads blocks of work over this process's share of the cores."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from rsvr.core.common.arrays import Floats
from rsvr.core.common.forks import after_fork

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: int | None = None
_lock = threading.Lock()
_serial_users = 0
_set_aside: list[int] = []  # while BLAS is serial, the thread counts to give back to its libraries


@cache
def cpu_quota() -> int:
    """The cores that this process may use, counting its affinity and a container's limit."""
    from joblib import cpu_count

    return int(cpu_count())


def thread_count() -> int:
    """No more than BLAS has, so that a caller's `threadpool_limits` or OMP_NUM_THREADS holds here too."""
    if _limit:
        return _limit
    with _lock:
        # The most of any library, since cvxopt brings a BLAS that is built for one thread.
        return min(cpu_quota(), max(_set_aside or _blas_threads(), default=cpu_quota()))


def limit_threads(count: int) -> None:
    """Keep this process's numerics, BLAS included, to `count` threads from now on."""
    global _limit
    with _lock:
        _limit, counts = count, [count] * len(_blas_libraries())
        if _serial_users:
            _set_aside[:] = counts
        else:
            _set_blas_threads(counts)


@contextmanager
def serial_blas() -> Iterator[None]:
    """For many small matrices, which gain more from `parallel_map` than from BLAS's own threads.

    BLAS has one setting for the whole process, so the last of several users to leave puts it back.
    """
    global _serial_users
    with _lock:
        if not _serial_users:
            _set_aside[:] = _blas_threads()
            _set_blas_threads([1] * len(_set_aside))
        _serial_users += 1
    try:
        yield
    finally:
        with _lock:
            _serial_users -= 1
            if not _serial_users:
                _give_back()


def _give_back() -> None:
    _set_blas_threads(_set_aside)
    _set_aside.clear()


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _blas_libraries()]


def _set_blas_threads(counts: list[int]) -> None:
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)


@cache
def _blas_libraries() -> list[Any]:
    import_module("scipy.linalg")  # it brings a BLAS of its own
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(cpu_quota() - 1, 1), "rsvr-block")


def _forget_threads() -> None:
    """A forked child has none of its parent's threads, nor the fits that they were running."""
    global _lock, _serial_users
    _pool.cache_clear()
    _lock, _serial_users = threading.Lock(), 0
    if _set_aside:
        _give_back()


after_fork(_forget_threads)


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, in order. It pays only when `work` releases the GIL."""
    numbered = list(enumerate(items))
    helpers = min(thread_count(), len(numbered)) - 1 if len(numbered) > 1 else 0
    if helpers < 1:
        return [work(item) for _, item in numbered]
    waiting, results = iter(numbered), {}

    def drain() -> None:
        for number, item in waiting:
            results[number] = work(item)

    # The caller works too. So it never waits for a thread to wake, and a call from within `work` is safe.
    helping = [_pool().submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        for helper in helping:
            if not helper.cancel():
                helper.result()
    return [results[number] for number, _ in numbered]


def map_blocks(work: Callable[[Floats], Floats], X: Floats, size: int) -> Floats:
    """`work` on blocks of so many rows, joined."""
    if len(X) <= size:
        return work(X)
    return np.concatenate(parallel_map(lambda rows: work(X[rows]), blocks(len(X), size)))


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
