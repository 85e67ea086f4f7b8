"""Spreads blocks of work over this process's share of the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: int | None = None
_serial_users: set[object] = set()


@cache
def cpu_quota() -> int:
    """The cores that this process may use, counting its affinity and a container's limit."""
    from joblib import cpu_count

    return int(cpu_count())


def thread_count() -> int:
    return _limit or cpu_quota()


def limit_threads(count: int) -> None:
    """Keep this process's numerics, BLAS included, to `count` threads from now on."""
    global _limit
    _limit = count
    _set_blas_threads()


@contextmanager
def serial_blas() -> Iterator[None]:
    """For many small matrices, which gain more from `parallel_map` than from BLAS's own threads."""
    token = object()
    _serial_users.add(token)
    _set_blas_threads()
    try:
        yield
    finally:
        _serial_users.remove(token)
        _set_blas_threads()


def _set_blas_threads() -> None:
    for library, usual in _blas_libraries():
        library.set_num_threads(1 if _serial_users else _limit or usual)


@cache
def _blas_libraries() -> list[tuple[Any, int]]:
    """Each with the thread count that it came with."""
    import_module("scipy.linalg")  # it brings a BLAS of its own
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [(library, library.num_threads) for library in libraries]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(cpu_quota() - 1, 1), "rsvr-block")


os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, in order. It pays only when `work` releases the GIL."""
    numbered = list(enumerate(items))
    helpers = min(thread_count(), len(numbered)) - 1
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


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
