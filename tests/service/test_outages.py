"""The database fails under a running service, and comes back."""

import gzip
import resource
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest

from rsvr.service.common.refusals import Unavailable
from rsvr.service.storage.database import _Silence

TABLE = {"X": list(range(30)), "y": [x % 7 for x in range(30)], "method": "svr"}


@pytest.fixture
def outage(database_url, tmp_path, request):
    @contextmanager
    def lock_sqlite():
        with closing(sqlite3.connect(tmp_path / "rsvr.db", timeout=60)) as other_program:
            other_program.execute("BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def crash_postgresql():
        postgres = request.getfixturevalue("postgres")
        postgres.stop()
        try:
            yield
        finally:
            postgres.start()

    return lock_sqlite if database_url.startswith("sqlite") else crash_postgresql


def test_an_outage_refuses_new_work_and_loses_none(connect, database_url, outage, caplog, eventually):
    caller = connect(database_url, worker=True, database_timeout=1, worker_lease=1)
    caller.fit(level=5)
    assert caller.level() == 5
    running = caller.start_endless()
    accepted = [caller.submit(name="later") for _ in range(5)]

    with outage():
        with pytest.raises(Unavailable, match="database is unavailable"):
            caller.submit()
        assert [caller.level(ref) for ref in ("default", "default:1", "default@live")] == [5, 5, 5]
        eventually(lambda: "database unavailable" in caplog.messages)

    assert sorted(caller.finish(job).version for job in accepted) == [1, 2, 3, 4, 5]
    assert caller.fit(level=6).version == 2
    eventually(lambda: caller.jobs.workers_alive() == 1)
    assert caller.jobs.get(running.id).status == "running"


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_is_a_503_and_the_service_recovers_alone(start_server):
    server = start_server()
    assert server.http.post("/fit?wait=240", json=TABLE).status_code == 201
    prediction = server.http.get("/predict?x=3").json()
    accepted = [server.http.post("/fit?name=later", json=TABLE).json()["id"] for _ in range(5)]

    # With a file size limit of nothing, each of the process's writes fails as on a full disk.
    process = psutil.Process(server.pid)
    usual = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, usual[1]))
    refusal = server.http.post("/fit", json=TABLE)
    assert refusal.status_code == 503
    assert "disk" in refusal.json()["detail"]
    assert server.http.get("/predict?x=3").json() == prediction
    process.rlimit(resource.RLIMIT_FSIZE, usual)

    jobs = [server.http.get(f"/jobs/{id}?wait=240").json() for id in accepted]
    assert sorted(job["version"] for job in jobs) == [1, 2, 3, 4, 5]
    assert server.http.post("/fit?wait=240", json=TABLE).json()["version"] == 2


def test_a_frozen_postgresql_is_a_503_and_loaded_models_go_on(
    start_server, postgres, postgresql_url, eventually
):
    server = start_server(database_url=postgresql_url, database_timeout=1)
    assert server.http.post("/fit?wait=240", json=TABLE).status_code == 201
    packed = {"content": gzip.compress(b"x\n3\n"), "headers": {"Content-Encoding": "gzip"}}
    prediction = server.http.post("/predict", **packed).json()
    with postgres.frozen(), ThreadPoolExecutor(60) as pool:  # more than the API has threads
        waiting = [pool.submit(server.http.get, path) for path in ("/models", "/ready", "/jobs") * 20]
        assert server.http.post("/predict", **packed).json() == prediction
        assert {reply.result().status_code for reply in waiting} == {503}
        assert server.http.post("/fit", json=TABLE).status_code == 503
    eventually(lambda: server.http.get("/ready").is_success)
    assert server.http.post("/fit?wait=240", json=TABLE).json()["version"] == 2


def test_an_idle_postgresql_is_not_taken_for_a_frozen_one(connect, postgresql_url, monkeypatch):
    silences = []
    monkeypatch.setattr(_Silence, "begin", lambda self: silences.append(self))
    caller = connect(postgresql_url, worker=True, database_timeout=1)
    time.sleep(3)  # it is given up on after two seconds
    assert not silences
    assert caller.jobs.workers_alive() == 1
