"""Kills processes at seeded random moments while jobs run. FAULT_JOBS=200 gives the long form."""

import os
import random
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest

SEED = int(os.environ.get("FAULT_SEED", "0"))
JOBS_PER_FAULT = 5


class Fleet:
    """A service and one more worker. Each is started again when it dies, as a supervisor would do."""

    def __init__(self, start_server, start_worker, **settings):
        self._starters = {
            "worker": lambda: start_worker(**settings),  # first, since nothing waits for it to be up
            "serve": lambda: start_server(**settings),
        }
        self.members = {name: start() for name, start in self._starters.items()}
        self.children = set()

    def post(self, number):
        """A fit of some hundredths of a second, whose target's mean is `number`."""
        rows = {"X": list(range(20)), "y": [number + (-1) ** x for x in range(20)]}
        body = {**rows, "method": "rsvr", "params": {"epochs": 300, "tolerance": 0}}
        reply = self.members["serve"].http.post("/fit", json=body, headers={"Idempotency-Key": str(number)})
        assert reply.is_success, reply.text
        return reply.json()["id"]

    def working_on(self, job_ids):
        for name, member in self.members.items():
            if any(record["job_id"] in job_ids for record in member.records("fit started")):
                return name
        return None

    def strike(self, name, fault):
        member = self.members[name]
        self.children.update(member.descendants())
        fault(member)
        if member.popen.poll() is not None:
            self.members[name] = self._starters[name]()


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def kill_fit(member):
    with suppress(psutil.NoSuchProcess):
        kill([psutil.Process(member.records("fit started")[-1]["pid"])])


FAULTS = [
    kill_fit,
    lambda member: member.kill(),
    lambda member: kill(psutil.Process(member.pid).children()),  # The fork server.
    lambda member: member.close(),  # With all its children.
    lambda member: member.stop(),
]
JOBS = int(os.environ.get("FAULT_JOBS", JOBS_PER_FAULT * len(FAULTS)))


def test_every_accepted_job_gives_exactly_one_model(
    database_url, start_server, start_worker, connect, eventually
):
    rng = random.Random(SEED)
    fleet = Fleet(start_server, start_worker, database_url=database_url, worker_lease=2)
    ids = []
    for round_ in range(JOBS // JOBS_PER_FAULT):
        ids += map(fleet.post, range(len(ids), len(ids) + JOBS_PER_FAULT))
        victim = eventually(partial(fleet.working_on, ids[-JOBS_PER_FAULT:]))
        time.sleep(rng.uniform(0, 0.1))
        fleet.strike(victim, FAULTS[round_ % len(FAULTS)])
        repeated = rng.randrange(len(ids))  # As by a client that never saw its reply.
        assert fleet.post(repeated) == ids[repeated]

    observer = connect(database_url)
    jobs = [observer.finish(observer.jobs.get(id)) for id in ids]
    assert [job for job in jobs if job.status != "succeeded"] == []
    assert observer.jobs.page().total == JOBS
    assert observer.registry.entry("default").versions == list(range(1, JOBS + 1))
    means = [
        observer.registry.resolve(f"default:{job.version}").model.summary.data.target_mean for job in jobs
    ]
    assert means == pytest.approx(list(range(JOBS)))

    for member in fleet.members.values():
        fleet.children.update(member.descendants())
        member.kill()
    eventually(lambda: not psutil.wait_procs(fleet.children, timeout=0)[1])
    print(f"{JOBS} models, {round_ + 1} faults, {sum(job.attempts - 1 for job in jobs)} fits started again")
