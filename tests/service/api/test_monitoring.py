from prometheus_client.parser import text_string_to_metric_families


def sample(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = [each for family in families for each in family.samples if each.name == name]
    return sum(each.value for each in samples if labels.items() <= each.labels.items())


def test_readiness_tells_whether_a_worker_is_alive(http, keyed, refusal):
    assert http.get("/ready").json()["workers"] == 1
    assert "No worker" in refusal(keyed.http.get("/ready"), 503)


def test_metrics_count_requests_rows_and_jobs(http, plane):
    def counts():
        return (
            sample(http, "rsvr_http_requests_total", route="/predict", status="200"),
            sample(http, "rsvr_predicted_rows_total", model=plane),
            sample(http, "rsvr_http_request_duration_seconds_count", route="/models/{ref}"),
        )

    before = counts()
    http.get(f"/predict?model={plane}&z=1&a=1&z=2&a=2")
    http.get("/models/made-up")
    http.get("/made-up")
    assert [after - earlier for after, earlier in zip(counts(), before, strict=True)] == [1, 2, 1]
    assert "made-up" not in http.get("/metrics").text
    assert sample(http, "rsvr_jobs", status="succeeded") == http.get("/jobs?status=succeeded").json()["total"]


def test_logs_tie_a_request_to_its_job_and_hold_no_rows(server, plane):
    body = b"x,y\n1,271828\n2,3\n3,5\n"
    job = server.http.post("/fit?name=logged&target=y", content=body, headers={"X-Request-ID": "trace-1"})
    assert job.headers["x-request-id"] == "trace-1"
    assert {line["job_id"]: line["request_id"] for line in server.records("job accepted")}[
        job.json()["id"]
    ] == "trace-1"

    quiet = server.http.get(f"/predict?model={plane}&z=1&a=1").headers["x-request-id"]
    refused = server.http.get(f"/predict?model={plane}&z=private&a=1", headers={"X-Request-ID": "not fit"})
    server.wait_for(lambda: refused.headers["x-request-id"] in server.log)
    assert [word for word in (quiet, "private", "not fit", "1,271828") if word in server.log] == []


def test_a_models_series_goes_with_it(http, plane):
    http.put("/models/counted", content=http.get(f"/models/{plane}/export").content)
    http.get("/predict?model=counted&z=1&a=1")
    assert 'rsvr_predicted_rows_total{model="counted"} 1.0' in http.get("/metrics").text
    http.delete("/models/counted?all=true")
    assert '"counted"' not in http.get("/metrics").text


def test_a_models_series_are_at_zero_before_its_first_request(http, plane):
    http.put("/models/unused", content=http.get(f"/models/{plane}/export").content)
    before = http.get("/metrics").text
    for kind in "predicted", "scored", "flagged":
        assert f'rsvr_{kind}_rows_total{{model="unused"}} 0.0' in before
    http.post("/models/unused/score", json={"rows": [{"z": 1, "a": 1, "y": 11}]}).raise_for_status()
    assert sample(http, "rsvr_scored_rows_total", model="unused") == 1
