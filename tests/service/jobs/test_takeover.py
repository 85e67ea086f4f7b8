"""Real `rsvr worker` processes that stop, die or freeze in the middle of a fit."""

import signal
from contextlib import suppress

import psutil

LEASE = 1


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_job_outlives_its_workers_and_no_process_does(
    connect, start_worker, database_url, database, eventually
):
    api = connect(database_url)
    job = api.submit(options=api.ENDLESS)

    # SIGTERM hands the job back at once, however long the lease.
    worker = start_worker(database_url=database_url, worker_lease=1000)
    api.running(job)
    family = worker.descendants()
    assert worker.stop() == 0
    assert (api.jobs.get(job.id).status, api.jobs.workers_alive()) == ("queued", 0)
    assert worker.records("fit started")[0]["job_id"] == job.id
    assert '"level": "error"' not in worker.log
    with database.read() as connection:
        turns = "workflow_status" if database.is_sqlite else "dbos.workflow_status"
        assert "ENQUEUED" in connection.exec_driver_sql(f"SELECT status FROM {turns}").scalars().all()

    worker = start_worker(database_url=database_url, worker_lease=LEASE)
    api.running(job, attempt=2)
    family += worker.descendants()
    worker.kill()
    eventually(lambda: all(map(is_gone, family)))
    eventually(lambda: api.jobs.workers_alive() == 0)

    connect(database_url, worker=True, worker_lease=LEASE)
    assert api.running(job, attempt=3)


def test_a_frozen_worker_that_returns_drops_its_fit_and_works_on(
    connect, start_worker, database_url, database, eventually
):
    api = connect(database_url)
    frozen = start_worker(database_url=database_url, worker_lease=LEASE)
    job = api.start_endless()
    stale_fit = psutil.Process(frozen.records("fit started")[0]["pid"])
    with database.write():  # Frozen while it held SQLite's one write lock, it would stop everyone.
        frozen.popen.send_signal(signal.SIGSTOP)
        eventually(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED)

    with connect(database_url, worker=True, worker_lease=LEASE):
        api.running(job, attempt=2)
        frozen.popen.send_signal(signal.SIGCONT)
        eventually(lambda: is_gone(stale_fit))
        assert api.jobs.get(job.id).status == "running"
        api.jobs.cancel(job.id)

    assert api.fit().version == 1
    eventually(lambda: api.jobs.workers_alive() == 1)
