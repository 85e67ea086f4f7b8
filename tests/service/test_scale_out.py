"""Two API processes and a worker that share only PostgreSQL, used over HTTP."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

ENDLESS = {"method": "rsvr", "params": {"epochs": 10**9, "tolerance": 0}}


def table(level):
    return {"X": list(range(12)), "y": [level + x % 2 / 10 for x in range(12)], "method": "svr"}


def test_replicas_agree_on_jobs_and_models(postgresql_url, start_server, start_worker, eventually):
    one, other = (start_server("--no-worker", database_url=postgresql_url).http for _ in range(2))
    with ThreadPoolExecutor(2) as pool:
        retries = pool.map(
            lambda http: http.post("/fit", json=table(1), headers={"Idempotency-Key": "k"}), (one, other)
        )
    [job] = {reply.headers["location"] for reply in retries}
    assert other.get("/ready").status_code == 503

    worker = start_worker(database_url=postgresql_url)
    assert '"succeeded"' in other.get(f"{job}/events").text
    assert other.get("/ready").json()["workers"] == 1

    def served_by_other():
        reply = other.get("/predict?x=3").raise_for_status().json()
        assert round(reply["predictions"][0]) == reply["version"]
        return reply["version"]

    assert served_by_other() == 1
    assert one.post("/fit?wait=240", json=table(2)).json()["version"] == 2
    eventually(lambda: served_by_other() == 2)
    one.put("/models/default/aliases/live", json={"version": 1}).raise_for_status()
    eventually(lambda: served_by_other() == 1)
    one.delete("/models/default:2").raise_for_status()
    eventually(lambda: other.get("/predict?model=default:2&x=3").status_code == 404)

    # A fit whose process is killed starts again. It is then cancelled elsewhere, and the next one works.
    job = one.post("/fit", json=table(0) | ENDLESS).headers["location"]
    eventually(lambda: other.get(job).json()["progress"]["fraction"] > 0)
    os.kill(worker.records("fit started")[-1]["pid"], signal.SIGKILL)
    eventually(lambda: other.get(job).json()["attempts"] == 2)
    assert other.post(f"{job}/cancel").json()["status"] == "cancelled"
    assert one.post("/fit?wait=240", json=table(3)).json()["version"] == 3
