"""Joined writes lose no byte and hold none back, seen from a bare socket."""

import json
import socket
import time
from contextlib import ExitStack
from http.client import HTTPResponse

import httpx
import psutil
import pytest


@pytest.fixture
def wire(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60) as connection:
        yield connection


def head(line, *headers):
    return "\r\n".join([f"{line} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def read_reply(wire):
    with HTTPResponse(wire) as reply:
        reply.begin()
        return json.loads(reply.read())


def read_to_end(wire):
    return b"".join(iter(lambda: wire.recv(1 << 16), b""))


def test_one_connection_carries_replies_of_every_size(wire, plane):
    for rows in (1, 100, 150, 200, 200_000, 1):
        body = json.dumps({"X": [[8, 1]] * rows}).encode()
        wire.sendall(head(f"POST /predict?model={plane}", f"Content-Length: {len(body)}") + body)
        assert len(read_reply(wire)["predictions"]) == rows


def test_pipelined_replies_keep_their_order_and_come_before_the_close(wire):
    wire.sendall(
        head("GET /health", "X-Request-ID: first")
        + head("GET /openapi.json", "X-Request-ID: second")
        + head("GET /health", "X-Request-ID: third", "Connection: close")
    )
    received = read_to_end(wire)
    assert [part.split()[0] for part in received.split(b"x-request-id:")[1:]] == [
        b"first",
        b"second",
        b"third",
    ]
    assert received.endswith(b'{"status":"ok"}')


def test_a_client_that_waits_is_told_to_continue(wire, plane):
    body = b"z,a\n8,1\n"
    wire.sendall(head(f"POST /predict?model={plane}", f"Content-Length: {len(body)}", "Expect: 100-continue"))
    assert wire.recv(4096) == b"HTTP/1.1 100 Continue\r\n\r\n"
    wire.sendall(body)
    assert read_reply(wire)["predictions"] == pytest.approx([81], abs=0.5)


def test_a_client_that_sends_on_after_an_early_refusal_gets_it_and_can_go_on(wire):
    body = bytes(8 << 20)
    wire.sendall(head("POST /fit?colour=1", f"Content-Length: {len(body)}") + body)
    assert "'colour'" in read_reply(wire)["detail"]
    wire.sendall(head("GET /health"))
    assert read_reply(wire) == {"status": "ok"}


@pytest.mark.parametrize(
    ("opening", "status"),
    [
        (head("POST /fit?colour=1", "Connection: close", f"Content-Length: {8 << 20}"), b"422"),
        (head("POST /fit", *["X-Short: a"] * 300, f"Content-Length: {8 << 20}"), b"431"),
        (b"z,a\r\n", b"400"),
    ],
    ids=["422", "431", "400"],
)
def test_a_last_reply_reaches_a_client_that_is_still_sending(wire, opening, status):
    wire.sendall(opening + bytes(8 << 20))
    assert read_to_end(wire).startswith(b"HTTP/1.1 " + status)


def test_what_is_not_http_is_told_so(wire):
    wire.sendall(b"z,a\r\n\r\n")
    assert read_to_end(wire).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize("headers", [["X-Long: " + "a" * 100_000], ["X-Short: a"] * 300])
@pytest.mark.parametrize("ends", [True, False])
def test_headers_have_a_limit(wire, headers, ends):
    wire.sendall(head("GET /health", *headers)[: None if ends else -4])
    assert wire.recv(4096).startswith(b"HTTP/1.1 431")


def test_trailers_and_requests_sent_ahead_have_a_limit(server):
    trailers = head("POST /predict", "Transfer-Encoding: chunked") + b"0\r\n" + b"a: b\r\n" * 300
    for sent, replies in [(trailers, 1), (head("GET /health") * 200, 0)]:
        with socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=60) as wire:
            wire.sendall(sent)
            assert read_to_end(wire).count(b"HTTP/1.1 4") == replies


@pytest.mark.parametrize("chunked", [True, False])
def test_an_offer_to_upgrade_is_passed_over_and_the_body_kept(wire, plane, chunked):
    body = b"z,a\n8,1\n"
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
    offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAA"]
    for _ in range(2):
        wire.sendall(head(f"POST /predict?model={plane}", *offer, framing))
        wire.sendall(b"8\r\n%b\r\n0\r\n\r\n" % body if chunked else body)
        assert read_reply(wire)["predictions"] == pytest.approx([81], abs=0.5)


def read_slowly_at_first(wire, seconds):
    """At 400 kB a second, which is too little to empty a third of the kernel's usual buffer in a timeout."""
    with HTTPResponse(wire) as reply:
        reply.begin()
        pieces = []
        for _ in range(20 * seconds):
            pieces.append(reply.read(20_000))
            time.sleep(0.05)
        return json.loads(b"".join(pieces) + reply.read())


def test_clients_that_stall_are_dropped_slow_ones_are_not_and_their_number_is_bounded(
    start_server, server, plane, eventually
):
    strict = start_server("--no-worker", client_timeout=2, max_connections=6)
    strict.http.put("/models/default", content=server.http.get(f"/models/{plane}/export").content)
    body = json.dumps({"X": [[8, 1]] * 400_000, "interval": 0.9}).encode()
    long_request = head("POST /predict", f"Content-Length: {len(body)}") + body
    openings = [
        b"",
        b"GET /health HTTP/1.1\r\nHo",
        head("POST /predict", "Content-Length: 900000") + bytes(800_000),
        long_request,  # and never reads the long reply
        long_request,  # and reads it slowly
    ]
    with ExitStack() as stack:
        address = ("127.0.0.1", strict.http.base_url.port)
        wires = [stack.enter_context(socket.create_connection(address, timeout=60)) for _ in openings]
        refused = httpx.post(f"{strict.url}/predict", content=body, trust_env=False)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert "RSVR_MAX_CONNECTIONS" in refused.json()["detail"]
        for wire, opening in zip(wires, openings, strict=True):
            wire.sendall(opening)
        assert len(read_slowly_at_first(wires[4], seconds=4)["predictions"]) == 400_000
        assert [read_to_end(wire)[:12] for wire in wires[:3]] == [b"HTTP/1.1 408"] * 3
        unread = wires[3].getsockname()
        eventually(
            lambda: unread not in [each.raddr for each in psutil.Process(strict.pid).net_connections()]
        )
    assert strict.http.get("/predict?z=8&a=1").is_success
