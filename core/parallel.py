"""Spreads blocks of work over this process's share of the cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_NAME = "rsvr-block"
_limit: int | None = None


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
    threadpool_limits(count)


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, _THREAD_NAME)


os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item, in order. It pays only when `work` releases the GIL."""
    items = list(items)
    nested = threading.current_thread().name.startswith(_THREAD_NAME)
    if len(items) < 2 or nested or thread_count() == 1:
        return [work(item) for item in items]
    return list(_pool(thread_count()).map(work, items))


def blocks(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
