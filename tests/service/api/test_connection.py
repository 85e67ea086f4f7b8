"""Joined writes lose no byte and hold none back, seen from a bare socket."""

import json
import socket
from http.client import HTTPResponse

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


def test_what_is_not_http_is_told_so(wire):
    wire.sendall(b"z,a\r\n\r\n")
    assert read_to_end(wire).startswith(b"HTTP/1.1 400")
