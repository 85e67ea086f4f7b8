import asyncio

import pytest

from rsvr.core.common.errors import InputError
from rsvr.core.options import FitOptions
from rsvr.service.common.refusals import Conflict, QueueFull


def test_each_fit_adds_a_version_that_is_served_at_once(connect, database_url):
    caller = connect(database_url, worker=True)
    assert caller.jobs.workers_alive() == 1
    for version in (1, 2, 3):
        job = caller.fit(level=version)
        assert (job.version, job.attempts, job.progress.fraction) == (version, 1, 1)
        assert caller.level() == version
    assert job.metrics == caller.registry.describe("default").metrics
    assert len(caller.registry.verdicts("default").outlier) == len(caller.registry.training_table("default"))

    assert caller.fit(level=4, promote=False).version == 4
    assert (caller.level(), caller.level("default:4")) == (3, 4)
    assert caller.jobs.cancel(job.id) == job
    page = caller.jobs.page(limit=2, offset=1, status="succeeded", model="default")
    assert (page.total, [item.version for item in page.items]) == (4, [3, 2])


def test_a_process_with_no_worker_follows_a_job_to_its_end(connect, database_url):
    api = connect(database_url)
    job = api.submit()
    assert api.jobs.workers_alive() == 0

    async def follow():
        with api.jobs.watchers.watch(job) as watch:
            assert not await watch.change(0.01)
            await asyncio.to_thread(connect, database_url, worker=True)
            events = [job]
            while not events[-1].finished:
                assert await watch.change(240)
                events.append(watch.job)
        return events

    events = asyncio.run(follow())
    assert (events[0].status, events[-1].status) == ("queued", "succeeded")


def test_a_repeated_key_gives_the_same_job_even_when_the_queue_is_full(connect, database_url):
    caller = connect(database_url, max_queued_jobs=1)
    job = caller.submit(idempotency_key="once")
    caller.jobs.require_room("once")
    assert caller.submit(idempotency_key="once") == job
    for change in ({"level": 1}, {"name": "other"}, {"promote": False}, {"options": caller.ENDLESS}):
        with pytest.raises(Conflict, match=job.id):
            caller.submit(idempotency_key="once", **change)
    for refused in (caller.submit, caller.jobs.require_room):
        with pytest.raises(QueueFull):
            refused()

    assert caller.jobs.cancel(job.id).status == "cancelled"
    assert caller.submit().status == "queued"
    assert caller.jobs.counts() == {"queued": 1, "running": 0, "succeeded": 0, "failed": 0, "cancelled": 1}


def test_bad_input_stores_nothing(connect, sqlite_url):
    caller = connect(sqlite_url)
    for fault in ({"options": FitOptions(target="missing")}, {"name": "a:1"}):
        with pytest.raises(InputError):
            caller.submit(**fault)
    assert caller.jobs.page().total == 0
