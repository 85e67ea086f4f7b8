import gzip
import io
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest


def frame(first, end):
    x = pl.int_range(first, end, eager=True)
    return pl.DataFrame({"x": x + 0.5, "note": "n" + x.cast(str), "y": 2 * x + x % 3 / 8})


def csv(first, end):
    return frame(first, end).write_csv().encode()


def written(table, method):
    getattr(table, method)(file := io.BytesIO())
    return file.getvalue()


def stored(http, ref):
    return pl.read_csv(http.get(f"/models/{ref}/rows").content).select("x", "note", "y")


@pytest.fixture
def name(fit):
    return fit(content=csv(0, 20), target="y", ignore="note", method="svr")["model"]


def test_every_kind_of_body_adds_its_new_rows_under_the_same_options(http, name):
    bodies = [
        lambda rows: {"content": rows.write_csv(separator=";", decimal_comma=True).encode()},
        lambda rows: {"files": {"file": written(rows, "write_excel")}, "data": {"sheet": "1"}},
        lambda rows: {"content": written(rows, "write_parquet")},
        lambda rows: {"content": gzip.compress(rows.write_ndjson().encode())},
        lambda rows: {"json": {"rows": rows.to_dicts()}},
        lambda rows: {"json": {"X": rows.drop("y").rows(), "y": rows["y"].to_list()}},
    ]
    for number, body in enumerate(bodies):
        end = 25 + 5 * number
        reply = http.post(f"/models/{name}/rows?wait=240", **body(frame(end - 8, end)))
        assert (reply.status_code, reply.json().get("version")) == (201, 2 + number), reply.text
        assert reply.headers["Location"] == f"/jobs/{reply.json()['id']}"
        assert "3 were already there" in " ".join(reply.json()["warnings"])
        assert stored(http, name).equals(frame(0, end))
    described = http.get(f"/models/{name}").json()
    assert (described["method"], described["features"]) == ("svr", ["x"])
    assert stored(http, f"{name}:1").equals(frame(0, 20))


def test_keep_rows_and_promote(http, name):
    http.post(f"/models/{name}/rows?keep_rows=12&promote=false&wait=240", content=csv(20, 25))
    assert stored(http, f"{name}:2").equals(frame(13, 25))
    assert http.get(f"/models/{name}").json()["version"] == 1


def test_weights_go_with_their_rows(http, fit, name, refusal):
    weighted = fit({"X": [1, 2, 3, 4], "y": [2, 4, 6, 8], "weights": [1, 1, 2, 2]}, method="svr")["model"]
    body = {"X": [5], "y": [10], "weights": [3]}
    http.post(f"/models/{weighted}/rows?wait=240", json=body).raise_for_status()
    assert pl.read_csv(http.get(f"/models/{weighted}/rows").content)["weights"].to_list() == [1, 1, 2, 2, 3]
    assert "'weights'" in refusal(http.post(f"/models/{weighted}/rows", json={"X": [6], "y": [12]}))
    assert "without weights" in refusal(http.post(f"/models/{name}/rows", json=body))


def test_a_key_gives_one_job(http, name, refusal):
    def send(content):
        return http.post(f"/models/{name}/rows?wait=240", content=content, headers={"Idempotency-Key": name})

    assert send(csv(20, 25)).json() == send(csv(20, 25)).json()
    assert "differed" in refusal(send(csv(20, 26)), 409)


def test_bad_requests_are_refused_at_once_and_store_nothing(http, name, refusal):
    url = f"/models/{name}/rows"
    assert "'x'" in refusal(http.post(url, content=b"z,y\n1,2\n"))
    assert "keep_rows" in refusal(http.post(f"{url}?keep_rows=1", content=csv(20, 25)))
    assert "'target'" in refusal(http.post(f"{url}?target=y", content=csv(20, 25)))
    assert "not allowed" in refusal(http.post(f"/models/{name}:1/rows", content=csv(20, 25)))
    assert "no model" in refusal(http.post("/models/nothing/rows", content=csv(20, 25)), 404)
    http.put(f"/models/{name}", content=http.get(f"/models/{name}/export").content)
    assert "was imported" in refusal(http.post(url, content=csv(20, 25)), 409)
    assert http.get(f"/jobs?model={name}").json()["total"] == 1


def add_three_at_once(http, name):
    def add(first):
        return http.post(f"/models/{name}/rows?wait=240", content=csv(first, first + 10))

    with ThreadPoolExecutor(3) as pool:
        assert sorted(reply.json()["version"] for reply in pool.map(add, [20, 30, 40])) == [2, 3, 4]
    assert stored(http, name).sort("x").equals(frame(0, 50))


def test_additions_that_are_sent_at_once_lose_no_rows(http, name):
    add_three_at_once(http, name)


def test_nor_on_postgresql_and_the_limits_hold_for_the_joined_table(start_server, postgresql_url, refusal):
    http = start_server(database_url=postgresql_url, max_rows=60).http
    http.post("/fit?target=y&ignore=note&method=svr&wait=240", content=csv(0, 20)).raise_for_status()
    add_three_at_once(http, "default")
    assert "60 rows" in refusal(http.post("/models/default/rows", content=csv(50, 61)), 413)


def start_endless(http, name):
    endless = '{"epochs": 1000000000, "tolerance": 0, "learning_rate": 1e-9}'
    query = {"target": "y", "name": name, "method": "rsvr", "params": endless}
    return http.post("/fit", params=query, content=csv(100, 120)).json()


def test_an_addition_waits_for_earlier_jobs_and_outlives_their_cancelling(http, name):
    earlier = start_endless(http, name)
    dropped, kept = (http.post(f"/models/{name}/rows", content=csv(20, end)).json() for end in (30, 25))
    assert (kept["status"], kept["progress"]["stage"]) == ("queued", "waiting")
    for job in dropped, earlier:
        assert http.post(f"/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    assert http.get(f"/jobs/{kept['id']}?wait=240").json()["version"] == 2
    assert stored(http, name).equals(frame(0, 25))


def test_rows_that_are_added_during_the_first_fit_wait_for_it(http, refusal):
    blocker = start_endless(http, "early")
    http.post("/fit?name=early&target=y&ignore=note&method=svr", content=csv(0, 20))
    assert "'x'" in refusal(http.post("/models/early/rows", content=b"z,y\n1,2\n"))
    *_, last = (http.post("/models/early/rows", content=csv(end - 8, end)).json() for end in (25, 30))
    http.post(f"/jobs/{blocker['id']}/cancel")
    assert http.get(f"/jobs/{last['id']}?wait=240").json()["version"] == 3
    assert stored(http, "early").equals(frame(0, 30))


def test_they_fail_if_that_fit_gives_no_model(http):
    first = start_endless(http, "never")
    added = http.post("/models/never/rows", content=csv(20, 25))
    assert (added.status_code, added.json()["progress"]["stage"]) == (202, "waiting")
    http.post(f"/jobs/{first['id']}/cancel")
    assert "no table to add the rows to" in http.get(f"/jobs/{added.json()['id']}?wait=240").json()["error"]


def test_a_rollback_or_a_deletion_stands_against_an_earlier_addition(http, name):
    def add_behind_another_job():
        blocker = start_endless(http, name)
        return blocker["id"], http.post(f"/models/{name}/rows", content=csv(25, 30)).json()["id"]

    http.post(f"/models/{name}/rows?wait=240", content=csv(20, 25))
    blocker, addition = add_behind_another_job()
    http.put(f"/models/{name}/aliases/live", json={"version": 1}).raise_for_status()
    http.post(f"/jobs/{blocker}/cancel")
    job = http.get(f"/jobs/{addition}?wait=240").json()
    assert (job["version"], http.get(f"/models/{name}").json()["version"]) == (3, 1)
    assert "did not go live, since version 1 was made live after" in job["warnings"][-1]

    unfinished = add_behind_another_job()
    http.delete(f"/models/{name}?all=true").raise_for_status()
    for id in unfinished:
        job = http.get(f"/jobs/{id}?wait=240").json()
        assert (job["status"], "was deleted" in job["error"]) == ("cancelled", True)
    assert http.get(f"/models/{name}").status_code == 404
