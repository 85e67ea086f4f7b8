import json
from concurrent.futures import ThreadPoolExecutor

LINE = {"X": list(range(12)), "y": [x % 5 for x in range(12)], "method": "svr"}
ENDLESS = {**LINE, "method": "rsvr", "params": {"epochs": 10**9, "tolerance": 0}}


def states(lines):
    return (json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:"))


def test_a_job_is_accepted_at_once_and_can_be_awaited(http):
    accepted = http.post("/fit?name=awaited", json=LINE)
    assert (accepted.status_code, accepted.json()["version"]) == (202, None)
    job = http.get(accepted.headers["location"], params={"wait": 240}).json()
    assert (job["status"], job["progress"]["fraction"], job["version"]) == ("succeeded", 1, 1)
    assert http.get("/jobs/awaited").json() == job
    assert http.get("/jobs?model=awaited&status=succeeded").json() == {"total": 1, "jobs": [job]}
    assert http.post(f"/jobs/{job['id']}/cancel").json() == job


def test_events_follow_a_running_job_until_it_is_cancelled(http, plane):
    accepted = http.post("/fit?name=endless&wait=0.05", json=ENDLESS)
    assert accepted.status_code == 202
    path = accepted.headers["location"]
    with http.stream("GET", f"{path}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        events = states(stream.iter_lines())
        next(event for event in events if event["status"] == "running")
        assert http.get(f"/predict?model={plane}&z=1&a=1").is_success
        assert http.post(f"{path}/cancel").json()["status"] == "cancelled"
        assert list(events)[-1]["status"] == "cancelled"
    assert http.get("/models/endless").status_code == 404


def test_retries_with_one_key_make_one_job(http, refusal):
    def send(body):
        return http.post("/fit?name=once&wait=240", json=body, headers={"Idempotency-Key": "order 17"})

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(send, [LINE] * 4))
    assert len({(reply.status_code, reply.json()["id"]) for reply in replies}) == 1
    assert http.get("/models/once/versions").json()["total"] == 1
    assert "Idempotency-Key" in refusal(send({**LINE, "method": "rsvr"}), 409)


def test_an_unknown_job_is_404_on_every_route(http, refusal):
    for method, path in [
        ("GET", "/jobs/nope"),
        ("GET", "/jobs/no%20pe/events"),
        ("POST", "/jobs/nope/cancel"),
    ]:
        assert "job" in refusal(http.request(method, path), 404)
