"""Files that grow when read, and bodies that come many at once, under a cap on the API's memory."""

import gzip
import io
import json
import socket
import struct
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import numpy as np
import polars as pl
import psutil
import pytest
import xlsxwriter

MB = 1 << 20
SHARE = 200 * MB


@pytest.fixture(scope="module")
def capped(server, plane, shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    with closing(type(server)(folder, "--no-worker", api_memory_limit=3 * SHARE)) as started:
        started.wait_for(started.is_up)
        for name, model in {"default": plane, "shop": shop}.items():
            file = server.http.get(f"/models/{model}/export").content
            started.http.put(f"/models/{name}", content=file).raise_for_status()
        assert_serves(started)
        yield started


def assert_serves(server):
    reply = server.http.post("/predict", content=parquet(z=[8], a=[1]))
    assert reply.json()["predictions"] == pytest.approx([81], abs=0.5)


@contextmanager
def growing_less_than(server, api, reader):
    """Watches the resident memory of the API's process, and of each of its children."""

    def watch():
        while not done.wait(0.01):
            with suppress(psutil.Error):
                peaks["api"] = max(peaks["api"], process.memory_info().rss)
                peaks["reader"] = max(peaks["reader"], *(c.memory_info().rss for c in process.children()))

    process, done = psutil.Process(server.pid), threading.Event()
    before = process.memory_info().rss  # A reader holds the same code.
    peaks = {"api": before, "reader": 0}
    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        try:
            yield
        finally:
            done.set()
    assert peaks["api"] - before < api
    assert peaks["reader"] - before < reader


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def workbook(rows, text="a"):
    """With `rows` as the sheet's XML, and `text` as its one shared string."""
    with xlsxwriter.Workbook(plain := io.BytesIO()) as book:
        book.add_worksheet().write(0, 0, "TEXT")
    file = io.BytesIO()
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            content = source.read(name).decode().replace("TEXT", text)
            archive.writestr(name, content.replace("</sheetData>", f"{rows}</sheetData>"))
    return file.getvalue()


def long_level():
    return pl.Series(["a" * 500_000], dtype=pl.Categorical).gather([0] * 20_000)


GROWING = {
    "a far cell with no address": lambda: workbook(
        f'<row r="1000000">{"<c/>" * 16_000}<c><v>1</v></c></row>'
    ),
    "a shared string": lambda: workbook('<row><c t="s"><v>0</v></c></row>' * 100_000, "a" * 30_000),
    "a long level": lambda: parquet(z=long_level()),
    "a long level in lists": lambda: parquet(z=long_level().reshape((-1, 1)).arr.to_list()),
    "gzip": lambda: gzip.compress(b"1,2\n" * MB) * 100,
}


@pytest.mark.parametrize("kind", GROWING)
def test_a_file_that_grows_when_read_is_a_413(capped, refusal, kind):
    file = GROWING[kind]()
    with growing_less_than(capped, api=50 * MB, reader=4 * SHARE):  # The watch may be late on a busy machine.
        assert "limit" in refusal(capped.http.post("/predict", content=file), 413)
    assert_serves(capped)


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_model_file_that_is_damaged_or_understates_its_size_is_refused(capped, method):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("model.json", bytes(8 * MB))
    understated = bytearray(file.getvalue())
    struct.pack_into("<I", understated, understated.rindex(b"PK\x01\x02") + 24, 100)
    damaged = file.getvalue()[:50] + b"\xff" * 20 + file.getvalue()[70:]
    for content in bytes(understated), damaged:
        assert capped.http.put("/models/bad", content=content).status_code in (413, 422)


def test_a_table_that_grows_when_encoded_is_a_413(capped, refusal):
    levels = np.array(list("abcdefghijkl"))[np.random.default_rng(0).integers(12, size=(100, 40_000))]
    wide = pl.DataFrame({f"c{i}": column for i, column in enumerate(levels)}).with_columns(y=pl.row_index())
    long = b"size,area\n" + b"1,east\n" * 1_000_000
    with growing_less_than(capped, api=100 * MB, reader=4 * SHARE):
        assert "limit" in refusal(capped.http.post("/fit?target=y", content=wide.write_csv()), 413)
        assert "MEMORY_LIMIT" in refusal(capped.http.post("/predict?model=shop", content=long), 413)


def test_packed_bodies_wait_their_turn_as_they_came(capped):
    body = gzip.compress(b'{"X": [[8, 1]' + b" " * (20 * MB) + b"]}")
    headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
    with growing_less_than(capped, api=50 * MB, reader=2 * SHARE), ThreadPoolExecutor(12) as pool:
        replies = list(
            pool.map(lambda _: capped.http.post("/predict", content=body, headers=headers), range(12))
        )
    assert [round(reply.json()["predictions"][0]) for reply in replies] == [81] * 12


def test_bodies_in_flight_have_one_bound_which_small_requests_pass(capped, refusal, eventually):
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99000000\r\n\r\n"
    large = {"X": [[8, 1]] * 100_000}
    with ExitStack() as stack:
        for _ in range(3):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", capped.http.base_url.port)))
            stalled.sendall(head + bytes(SHARE // 3 - MB))
        reply = eventually(lambda: (reply := capped.http.post("/predict", json=large)).is_error and reply)
        assert "Other requests" in refusal(reply, 503)
        assert capped.http.post("/predict", json={"X": [[8, 1]]}).is_success
    eventually(lambda: capped.http.post("/predict", json=large).is_success)


@pytest.mark.parametrize("padding", [0, 20_000, 600_000], ids=["on the loop", "in a thread", "in a reader"])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/predict", {"X": [8, 1], "interval": 0.5}),
        ("/predict?model=shop", {"rows": [{"size": 3, "area": "süd"}, {"size": np.nan, "area": np.nan}]}),
        ("/models/default/score", {"X": [8, 1], "y": [300]}),
        (
            "/invocations",
            {"dataframe_split": {"columns": [0, 1], "data": [[8, 1]]}, "params": {"interval": 0.5}},
        ),
        (
            "/v2/models/default/infer",
            {"id": "7", "inputs": [{"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [8, np.nan]}]},
        ),
    ],
)
def test_a_body_means_the_same_wherever_it_is_read(capped, path, body, padding):
    headers = {"Content-Type": "application/json"}
    reply = capped.http.post(path, content=json.dumps(body) + " " * padding, headers=headers)
    assert reply.is_success, reply.text
    assert reply.json() == capped.http.post(path, content=json.dumps(body).replace("NaN", "null")).json()
