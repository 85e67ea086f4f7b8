"""A worker in the test's own process, with real fits in child processes."""

import logging
import os
import signal
import sqlite3
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
import sqlalchemy as sa
from dbos import DBOS

from rsvr.core.common.parallel import cpu_quota
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_array
from rsvr.service.jobs import attempt, checking
from rsvr.service.jobs.processes import Nursery
from rsvr.service.storage.schema import chunks


@pytest.fixture
def fit_pids(caplog):
    """Gives the ids of the processes that fits have started in."""
    caplog.set_level(logging.INFO, "rsvr")
    return lambda: [record.pid for record in caplog.records if record.message == "fit started"]


def test_cancel_from_another_process_ends_the_fit_and_removes_its_data(
    connect, database_url, database, fit_pids, eventually
):
    job = connect(database_url, worker=True).start_endless()
    [pid] = fit_pids()
    assert psutil.Process(pid).nice() > psutil.Process().nice()
    if psutil.LINUX:  # Each thread has its own priority. One only waits for the parent's end.
        priorities = [psutil.Process(thread.id).nice() for thread in psutil.Process(pid).threads()]
        assert priorities.count(psutil.Process().nice()) <= 1
    assert connect(database_url).jobs.cancel(job.id).status == "cancelled"
    eventually(lambda: not psutil.pid_exists(pid))
    with database.read() as connection:
        assert not connection.scalar(sa.select(sa.exists(chunks)))


@pytest.mark.parametrize(("setting", "value"), [("job_time_limit", 0.3), ("job_memory_limit", "10MB")])
def test_a_fit_that_passes_a_limit_fails_at_its_first_try(
    connect, sqlite_url, fit_pids, eventually, setting, value
):
    caller = connect(sqlite_url, worker=True, **{setting: value})
    job = caller.finish(caller.submit(options=caller.ENDLESS))
    assert (job.status, job.attempts) == ("failed", 1)
    assert f"RSVR_{setting.upper()}" in job.error
    eventually(lambda: not psutil.pid_exists(*fit_pids()))


def test_a_fit_that_always_crashes_fails_and_harms_no_other_job(connect, database_url, fit_pids):
    caller = connect(database_url, worker=True)
    job = caller.submit(options=caller.ENDLESS)
    for number in (1, 2, 3):
        caller.running(job, number)
        os.kill(fit_pids()[-1], signal.SIGKILL)
    job = caller.finish(job)
    assert (job.status, job.attempts) == ("failed", 3)
    assert "SIGKILL" in job.error
    assert caller.fit().version == 1


def test_a_refit_that_fails_leaves_the_model_serving(connect, sqlite_url):
    caller = connect(sqlite_url, worker=True)
    caller.fit(level=7)
    diverging = FitOptions(target="y", method="rsvr", params={"learning_rate": 1e200})
    job = caller.finish(caller.submit(options=diverging))
    assert (job.status, job.attempts, job.version) == ("failed", 1, None)
    assert "learning_rate" in job.error
    assert caller.level() == 7


def test_a_small_job_does_not_wait_behind_long_ones(connect, sqlite_url):
    caller = connect(sqlite_url, worker=True)
    caller.start_endless()
    waiting = [caller.submit(options=caller.ENDLESS) for _ in range(3)]
    caller.fit()
    assert {caller.jobs.get(job.id).status for job in waiting} == {"queued"}


def test_nor_behind_long_ones_that_were_taken_for_small(connect, sqlite_url, monkeypatch):
    monkeypatch.setattr(checking, "QUICK_EPOCHS", float("inf"))
    monkeypatch.setattr(attempt, "QUICK_CPU_SECONDS", 0.5)
    caller = connect(sqlite_url, worker=True)
    first, second = caller.start_endless(), caller.start_endless()
    caller.fit()
    assert [caller.jobs.get(job.id).status for job in (first, second)] == ["running", "queued"]
    caller.jobs.cancel(first.id)
    assert caller.running(second, attempt=2)


@pytest.mark.skipif(sys.platform != "linux", reason="needs the states of threads")
def test_two_fits_together_keep_to_the_cpu_quota(connect, sqlite_url, fit_pids, monkeypatch):
    def busy_threads():
        time.sleep(0.02)
        threads = [thread.id for pid in fit_pids() for thread in psutil.Process(pid).threads()]
        return sum(psutil.Process(thread).status() == psutil.STATUS_RUNNING for thread in threads)

    monkeypatch.setattr(checking, "QUICK_EPOCHS", float("inf"))  # So that both start.
    caller = connect(sqlite_url, worker=True)
    table = table_from_array(np.random.default_rng(0).normal(size=(2000, 4)))
    options = caller.ENDLESS.model_copy(update={"target": "x0", "method": "arrbfn"})
    for job in [caller.submit(options=options, table=table) for _ in range(2)]:
        caller.running(job)
    assert 0 < np.median([busy_threads() for _ in range(40)]) <= max(cpu_quota(), 2)


def test_a_job_that_breaks_the_workers_own_code_fails_too(connect, sqlite_url):
    caller = connect(sqlite_url)
    job = caller.submit()
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as connection:
        connection.execute(
            "CREATE TRIGGER obstacle BEFORE INSERT ON versions BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    job = connect(sqlite_url, worker=True, worker_lease=1, job_attempts=2).finish(job)
    assert (job.status, job.attempts) == ("failed", 2)
    assert "internal error" in job.error


def test_the_time_limit_holds_for_a_process_that_froze_before_reading_its_input(
    connect, sqlite_url, monkeypatch
):
    def take_and_freeze(nursery, timeout):
        if process := take(nursery, timeout):
            os.kill(process.pid, signal.SIGSTOP)
        return process

    take = Nursery.take
    monkeypatch.setattr(Nursery, "take", take_and_freeze)
    caller = connect(sqlite_url, worker=True, job_time_limit=0.3)
    table = table_from_array(np.random.default_rng(0).normal(size=(50_000, 4)))  # more than the pipe holds
    job = caller.finish(caller.submit(options=FitOptions(target="x0"), table=table))
    assert (job.status, job.attempts) == ("failed", 1)
    assert "RSVR_JOB_TIME_LIMIT" in job.error


def test_old_records_go_but_no_model_does(connect, database_url, eventually):
    caller = connect(database_url)
    cancelled = caller.jobs.cancel(caller.submit(idempotency_key="once").id)
    caller = connect(database_url, worker=True, job_retention=0.3)
    kept, deleted = caller.fit(level=3), caller.fit(name="gone")
    running = caller.start_endless(name="running")
    caller.registry.delete("gone", all_versions=True)

    eventually(lambda: {job.id for job in caller.jobs.page().items} == {kept.id, running.id})
    eventually(lambda: [workflow.workflow_id[:32] for workflow in DBOS.list_workflows()] == [running.id])
    assert (caller.level(), len(caller.registry.training_table("default"))) == (3, 30)
    assert caller.submit(idempotency_key="once").id not in (cancelled.id, deleted.id)
