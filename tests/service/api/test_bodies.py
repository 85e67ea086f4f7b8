import gzip
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

MEGABYTE = b"1,2\n" * (1 << 18)


def test_a_declared_size_past_the_limit_is_refused_before_the_body_is_sent(keyed):
    head = b"POST /fit HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer full-secret\r\n"
    with socket.create_connection(("127.0.0.1", keyed.http.base_url.port), timeout=60) as connection:
        connection.sendall(head + b"Content-Length: 99999999999\r\nExpect: 100-continue\r\n\r\n")
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    ("path", "opening", "headers"),
    [
        ("/predict", b"", {}),
        ("/v2/models/default/infer", b"", {}),
        (
            "/fit",
            b'--b\r\nContent-Disposition: form-data; name="file"; filename="t"\r\n\r\n',
            {"Content-Type": "multipart/form-data; boundary=b"},
        ),
    ],
)
def test_a_chunked_body_past_the_limit_is_refused(keyed, path, opening, headers):
    reply = keyed.http.post(path, content=iter([opening, *[MEGABYTE] * 41]), headers=keyed.full | headers)
    assert reply.status_code == 413
    assert "RSVR_MAX_BODY_BYTES" in reply.text


def test_a_packed_body_is_refused_in_flat_memory(keyed, refusal):
    def peak():
        sizes = [process.memory_info().rss]
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)
        return max(sizes) - sizes[0]

    process, done = psutil.Process(keyed.pid), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        growth = pool.submit(peak)
        headers = {"Content-Encoding": "gzip", **keyed.full}
        reply = keyed.http.post("/predict", content=gzip.compress(MEGABYTE * 8) * 200, headers=headers)
        done.set()
    assert "limit" in refusal(reply, 413)
    assert growth.result() < 100 << 20


def test_a_body_that_waited_on_disk_arrives_whole(keyed):
    body = b'{"X": [[8, 1],' + b" " * (34 << 20) + b"[2, 6]]}"
    reply = keyed.http.post(
        "/predict", content=body, headers={"Content-Type": "application/json", **keyed.full}
    )
    assert reply.json()["predictions"] == pytest.approx([81, 26], abs=0.5)


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"content": b"z,a\n" + b"1,2\n" * 1001}, "1,000 rows"),
        ({"json": {"X": [[1.25, 2.25]] * 20_000}}, "1,000 rows"),
        ({"json": {"rows": [{"z": 1, "a": 2}] * 20_000}}, "1,000 rows"),
        ({"json": {"rows": [{"z": 1, "a": 2} | {str(i): i for i in range(49)}]}}, "50 columns"),
    ],
)
def test_too_many_rows_or_columns(keyed, refusal, request_, words):
    assert words in refusal(keyed.http.post("/predict", headers=keyed.full, **request_), 413)


def test_an_unknown_content_encoding(http, refusal):
    assert "gzip" in refusal(http.post("/fit", content=b"x", headers={"Content-Encoding": "br"}), 415)


def test_a_full_queue_refuses_new_jobs_but_answers_retries(keyed, refusal):
    def send(key, content=b"x,y\n1,2\n2,3\n3,5\n"):
        return keyed.http.post(
            "/fit?target=y", content=content, headers={"Idempotency-Key": key, **keyed.full}
        )

    accepted = [send(key).raise_for_status().json()["id"] for key in "ab"]
    for refused in (send("c"), send("c", MEGABYTE)):
        assert "RSVR_MAX_QUEUED_JOBS" in refusal(refused, 429)
        assert refused.headers["retry-after"]
    assert send("a").json()["id"] == accepted[0]
    for job in accepted:
        keyed.http.post(f"/jobs/{job}/cancel", headers=keyed.full).raise_for_status()
