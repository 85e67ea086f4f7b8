import socket
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from rsvr.core.common.errors import RsvrError
from rsvr.service.server import serve
from rsvr.service.settings import Settings

CSV = b"x,y\n1,2\n2,3\n3,5\n"


@pytest.mark.parametrize(
    ("host", "keys", "words"),
    [
        ("0.0.0.0", {}, "Set RSVR_API_KEY"),
        ("", {}, "Set RSVR_API_KEY"),
        ("0.0.0.0", {"api_key": " "}, "RSVR_API_KEY"),
        ("127.0.0.1", {"predict_key": "p"}, "RSVR_PREDICT_KEY"),
        ("127.0.0.1", {"predict_key": "p", "api_key": "p"}, "RSVR_PREDICT_KEY"),
        ("127.0.0.1", {}, "Cannot listen"),
    ],
)
def test_an_unsafe_or_impossible_start_touches_nothing(tmp_path, sqlite_url, host, keys, words):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(RsvrError, match=words):
        serve(Settings(database_url=sqlite_url, **keys), host, taken.getsockname()[1], worker=True)
    assert list(tmp_path.iterdir()) == []


def test_it_listens_on_loopback_alone(server):
    connections = psutil.Process(server.pid).net_connections()
    assert {each.laddr.ip for each in connections if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize("path", ["/health", "/ready"])
def test_a_probe_may_ask_with_head(http, path):
    assert http.head(path).status_code == 200


def test_the_life_of_a_replica_that_only_predicts(start_server, http, plane, tmp_path, refusal):
    service = start_server("--no-worker", database_timeout=0.2, allowed_hosts="Rsvr.internal")
    service.http.put(
        "/models/default", content=http.get(f"/models/{plane}/export").content
    ).raise_for_status()
    assert service.http.get("/predict?z=1&a=1&interval=0.9", headers={"Host": "rsvr.internal:80"}).is_success
    if sys.platform == "linux":
        mapped = {
            part for each in psutil.Process(service.pid).memory_maps() for part in Path(each.path).parts
        }
        assert mapped & {"numpy", "cvxopt", "sklearn", "matplotlib"} == {"numpy"}

    with closing(sqlite3.connect(tmp_path / "rsvr.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        refused = service.http.post("/fit?target=y", content=CSV)
        assert "database" in refusal(refused, 503)
        assert refused.headers["retry-after"]
        assert service.http.get("/predict?z=1&a=1").is_success

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(service.http.post, "/fit?target=y&wait=200", content=CSV)
        service.wait_for(lambda: service.records("job accepted"))
        with service.http.stream("GET", "/jobs/default/events") as events:
            assert service.stop() == 0
            assert b'"queued"' in events.read()
    assert '"level": "error"' not in service.log
    assert (waiting.result().status_code, waiting.result().json()["status"]) == (202, "queued")
