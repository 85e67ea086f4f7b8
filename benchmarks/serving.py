"""The service over HTTP, beside a plain FastAPI route, an empty route and MLServer. It needs wrk.

    python -m benchmarks.serving [--mlserver PATH] [--seconds 3] [--rows 100000]

MLServer pins older libraries, so give it an environment of its own, with `mlserver` and `mlserver-sklearn`.
"""

import argparse
import io
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import httpx
import numpy as np
import orjson
import polars as pl

from benchmarks.cases import friedman
from benchmarks.harness import best_time, print_table
from benchmarks.papers import SINC
from benchmarks.serving_peers import launch
from benchmarks.serving_peers.model import TAU, C
from benchmarks.wrk import Load, run_wrk
from rsvr.core.common.parallel import blocks
from rsvr.core.formats.archive import load_model
from rsvr.core.options import FitOptions
from rsvr.core.tables import Table, read_table, table_from_array, table_from_rows
from rsvr.core.training import train

CENTRES = 1000
CASE = friedman(CENTRES)
NAMES = [f"x{column}" for column in range(CASE.X.shape[1])]
ROW = CASE.X_test[0].round(4).tolist()
QUERY = "/predict?" + urlencode(dict(zip(NAMES, ROW, strict=True)))
INFER = "/v2/models/default/infer"
TENSOR = {"name": "x", "shape": [1, len(ROW)], "datatype": "FP64"}
ONE_ROW = {"inputs": [{**TENSOR, "data": ROW}]}
LOG = pl.DataFrame({"x0": CASE.X[:, 0], "x1": CASE.X[:, 1], "y": CASE.y}).with_columns(
    time=pl.from_epoch(1_700_000_000 + 3600 * pl.int_range(CENTRES)).dt.to_string("%Y-%m-%dT%H:%M:%S"),
    mode=pl.format("mode{}", pl.int_range(CENTRES) % 5),
)
LOG_ROW = urlencode(
    {"time": "2024-01-05T10:00:00", "mode": "mode1", "x0": ROW[0], "x1": ROW[1], "interval": 0.9}
)


def as_json(body: object) -> dict[str, Any]:
    """Encoded beforehand, so that the client's work is not timed."""
    content = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    return {"content": content, "headers": {"Content-Type": "application/json"}}


def post(http: httpx.Client, path: str, request: dict[str, Any]) -> httpx.Response:
    return http.post(path, **request).raise_for_status()


def request_rates(ours: httpx.Client, folder: Path, mlserver: Path | None, seconds: int) -> Load:
    query = run_wrk(ours, QUERY, seconds)
    rows = [
        ("rsvr, GET /predict", query),
        ("rsvr, POST /predict", run_wrk(ours, "/predict", seconds, {"X": [ROW]})),
        ("rsvr, v2 infer", run_wrk(ours, INFER, seconds, ONE_ROW)),
    ]
    with launch.plain(folder) as plain:
        rows.append(("FastAPI calling scikit-learn", run_wrk(plain, QUERY, seconds)))
        rows.append(("FastAPI, an empty route", run_wrk(plain, "/empty", seconds)))
        beside_the_peer(ours, plain, seconds)
    if mlserver:
        with launch.mlserver(folder, mlserver) as peer:
            rows.append(("MLServer, v2 infer", run_wrk(peer, INFER, seconds, ONE_ROW)))
    print_table(
        f"One row a request, {ours.get('/models/default').json()['centres']:,} centres",
        ["server", "requests/s", "p99, ms", "our GET's rate / this"],
        [(name, load.rate, load.p99, query.rate / load.rate) for name, load in rows],
    )
    return query


def beside_the_peer(ours: httpx.Client, plain: httpx.Client, seconds: int) -> None:
    """Requests that arrive together are predicted together, so a lone client is measured too."""
    queries = {
        "10 numbers": (QUERY, QUERY),
        "a time, a category, 2 numbers, an interval": (f"/predict?model=log&{LOG_ROW}", f"/log?{LOG_ROW}"),
    }
    results = []
    for (name, paths), connections in product(queries.items(), (16, 1)):
        own, peer = (
            run_wrk(http, path, seconds, connections=connections).rate
            for http, path in zip((ours, plain), paths, strict=True)
        )
        results.append((name, connections, own, peer, own / peer))
    print_table(
        "GET /predict beside FastAPI calling scikit-learn, in requests/s",
        ["query", "connections", "ours", "peer", "ours / peer"],
        results,
    )


def during_a_fit(ours: httpx.Client, idle: Load, rows: int, seconds: int) -> None:
    """Large fits are queued one behind another, until they outlast the load."""
    case = friedman(3 * rows)
    request, queued = as_json({"name": "busy", "X": case.X, "y": case.y}), 2
    while True:
        jobs = [post(ours, "/fit", request).headers["Location"] for _ in range(queued)]
        while ours.get(jobs[0], params={"wait": 0.1}).json()["status"] == "queued":
            pass
        busy = run_wrk(ours, QUERY, seconds)
        if "cancelled" in [ours.post(f"{job}/cancel").json()["status"] for job in reversed(jobs)]:
            break
        queued *= 2
    print_table(
        "GET /predict while a fit runs",
        ["p99 idle, ms", "p99 with a fit, ms", "with a fit / idle"],
        [(idle.p99, busy.p99, busy.p99 / idle.p99)],
    )


def while_watched(ours: httpx.Client, seconds: int, watchers: int = 500) -> None:
    """The job waits behind another, so that the load is the same with and without its watchers."""
    endless = {"X": CASE.X, "y": CASE.y, "method": "rsvr", "params": {"epochs": 10**9, "tolerance": 0}}
    jobs = [post(ours, "/fit?name=watched", as_json(endless)).headers["Location"] for _ in range(2)]
    alone = run_wrk(ours, QUERY, seconds)
    key = ours.headers["Authorization"]
    with ExitStack() as stack:
        for _ in range(watchers):
            wire = stack.enter_context(
                socket.create_connection((ours.base_url.host, ours.base_url.port or 80))
            )
            wire.sendall(
                f"GET {jobs[1]}/events HTTP/1.1\r\nHost: rsvr\r\nAuthorization: {key}\r\n\r\n".encode()
            )
            wire.recv(1)
        watched = run_wrk(ours, QUERY, seconds)
    for job in reversed(jobs):
        ours.post(f"{job}/cancel")
    print_table(
        f"GET /predict beside a fit, while {watchers} clients watch a job",
        ["p99 unwatched, ms", "p99 watched, ms", "rate watched / unwatched"],
        [(alone.p99, watched.p99, watched.rate / alone.rate)],
    )


def small_fit(ours: httpx.Client) -> None:
    x, y = SINC.train.X, SINC.train.y
    table, request = table_from_array(x).with_columns({"y": y}), as_json({"name": "small", "X": x, "y": y})
    here = 1000 * best_time(lambda: train(table, FitOptions(target="y")), repeats=7)
    served = 1000 * best_time(lambda: post(ours, "/fit?wait=600", request), repeats=7)
    print_table(
        f"POST /fit?wait= on {len(x)} rows",
        ["in process, ms", "over HTTP, ms", "added, ms"],
        [(here, served, served - here)],
    )


def large_batch(ours: httpx.Client, rows: int) -> None:
    model = load_model(ours.get("/models/default/export").content)

    def predict(table: Table) -> None:
        model.predict(model.encoding.encode(table))

    X = friedman(rows).X
    frame, parquet = pl.DataFrame(X, schema=NAMES, orient="row"), io.BytesIO()
    frame.write_parquet(parquet)
    records, csv = frame.to_dicts(), frame.write_csv().encode()
    tensor = {**TENSOR, "shape": X.shape, "parameters": {"binary_data_size": X.nbytes}}
    head = orjson.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    binary = {"content": head + X.tobytes(), "headers": {"Inference-Header-Content-Length": str(len(head))}}
    forms = [
        ("JSON X", "/predict", as_json({"X": X}), lambda: table_from_array(X)),
        ("JSON rows", "/predict", as_json({"rows": records}), lambda: table_from_rows(records)),
        ("CSV", "/predict", {"content": csv}, lambda: read_table(csv)),
        ("Parquet", "/predict", {"content": parquet.getvalue()}, lambda: read_table(parquet.getvalue())),
        ("v2 binary tensor", INFER, binary, lambda: table_from_array(X)),
    ]
    results = []
    for name, path, request, read in forms:
        here = best_time(lambda read=read: predict(read()))
        served = best_time(partial(post, ours, path, request))
        results.append((name, 1000 * here, 1000 * served, served / here))
    print_table(
        f"Predicting {rows:,} rows", ["body", "in process, ms", "over HTTP, ms", "HTTP / in process"], results
    )


def during_an_upload(ours: httpx.Client, rows: int) -> None:
    case = friedman(10 * rows)
    frame = pl.DataFrame(case.X, schema=NAMES, orient="row").with_columns(y=case.y)
    forms = {
        "CSV": {"content": frame.write_csv().encode()},
        "JSON X": as_json({"X": case.X, "y": case.y}),
        "JSON rows": {**as_json(None), "content": frame.write_json().encode()},
    }
    results = []
    for name, request in forms.items():
        # In pieces: httpx would copy a whole body under the GIL, and hold up our own timing.
        body = request["content"]
        pieces = request | {"content": (body[piece] for piece in blocks(len(body), 1 << 20))}
        with ThreadPoolExecutor(1) as pool:
            upload, slowest = pool.submit(post, ours, "/fit?name=upload&target=y", pieces), 0.0
            while not upload.done():
                slowest = max(slowest, best_time(lambda: ours.get(QUERY).raise_for_status(), repeats=1))
                time.sleep(0.005)
        ours.post(f"{upload.result().headers['Location']}/cancel")
        results.append((name, len(request["content"]) / 1e6, 1000 * slowest))
    print_table(
        f"GET /predict while {len(frame):,} rows are uploaded",
        ["body", "MB", "slowest prediction, ms"],
        results,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mlserver", type=Path, help="MLServer's executable; left out, it is not measured")
    parser.add_argument("--seconds", type=int, default=3, help="of each load")
    parser.add_argument("--rows", type=int, default=100_000, help="of the large batch")
    options = parser.parse_known_args()[0]
    with tempfile.TemporaryDirectory() as name, launch.rsvr(folder := Path(name)) as ours:
        np.savez(folder / "rows.npz", X=CASE.X, y=CASE.y)
        LOG.write_csv(folder / "log.csv")
        svr = {"method": "svr", "params": {"tau": TAU, "C": C, "epsilon": 0}}
        post(ours, "/fit?wait=600", as_json({"X": CASE.X, "y": CASE.y, **svr}))
        post(ours, "/fit?name=log&target=y&wait=600", as_json({"rows": LOG.to_dicts(), **svr}))
        idle = request_rates(ours, folder, options.mlserver, options.seconds)
        small_fit(ours)
        large_batch(ours, options.rows)
        during_a_fit(ours, idle, options.rows, options.seconds)
        while_watched(ours, options.seconds)
        during_an_upload(ours, options.rows)


if __name__ == "__main__":
    main()
