import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from rsvr.core.common import parallel
from rsvr.core.common.parallel import parallel_map, serial_blas, thread_count


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(parallel, "cpu_quota", lambda: 4)
    monkeypatch.setattr(parallel, "_limit", None)
    thread_count()  # loads every BLAS, so that a limit reaches them all


def blas_threads():
    """Of numpy's and scipy's. That of cvxopt always has one."""
    ours = [
        each for each in threadpool_info() if each["user_api"] == "blas" and "cvxopt" not in each["filepath"]
    ]
    return {library["num_threads"] for library in ours}


@pytest.mark.parametrize("limit", [1, 3, 2])
def test_the_callers_limit_holds_during_the_work_and_after_it(limit):
    with threadpool_limits(limit):
        with serial_blas():
            assert (blas_threads(), thread_count()) == ({1}, limit)
            assert len(set(parallel_map(lambda _: threading.get_ident(), range(500)))) <= limit
        assert blas_threads() == {limit}


def test_the_last_of_overlapping_users_puts_the_threads_back():
    first, second = serial_blas(), serial_blas()
    with threadpool_limits(2):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}
