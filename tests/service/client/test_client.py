import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from rsvr import Client
from rsvr.core.common.errors import InputError
from rsvr.service.client import JobFailed, ServerError, Unreachable

X = np.random.default_rng(0).uniform(0, 10, (60, 2)).round(2)
Y = X @ [2, -1] + np.random.default_rng(1).normal(0, 0.05, 60) + 100 * np.isin(np.arange(60), [5, 17])
COLUMNS = {"z": X[:, 0], "a": X[:, 1], "y": Y}
FRAME = pl.DataFrame(COLUMNS)
FEATURES = FRAME.drop("y")


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture(scope="module")
def fitted(client):
    return client.fit(FRAME, target="y", name="client-plane").ref


@contextmanager
def faulty_proxy(server, *faults):
    """Passes requests on. Each fault spoils one of them: a status to answer with, or "lose" for its reply."""
    faults, seen = list(faults), []

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = faults.pop(0) if faults else None
            seen.append(self.command)
            if isinstance(fault, int):
                reply = httpx.Response(fault, text="the proxy says no")
            else:
                reply = server.http.request(self.command, self.path, content=body, headers=dict(self.headers))
            if fault != "lose":
                self.send_response_only(reply.status_code)
                self.end_headers()
                self.wfile.write(reply.content)

        do_GET = do_POST = do_PUT = relay

    with HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            with Client(f"127.0.0.1:{proxy.server_port}", retries=2) as client:
                yield client, seen
        finally:
            proxy.shutdown()


def test_importing_it_loads_no_numerics():
    code = "import sys; from rsvr import Client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "httpx" in loaded
    assert not loaded & {"numpy", "polars", "numba", "fastapi", "sqlalchemy"}


def test_every_form_of_a_table_gives_the_same_model(client, tmp_path):
    FRAME.write_csv(tmp_path / "plane.csv")
    forms = [
        (tmp_path / "plane.csv",),
        (FRAME.write_csv().encode(),),
        (pd.DataFrame(COLUMNS).drop(columns="y"), pd.Series(Y)),
        (FRAME.to_dicts(),),
        (X, Y),
        (X.tolist(), Y.tolist()),
    ]
    refs = [client.fit(*form, target="y", name="client-forms", method="svr").ref for form in forms]
    first, *others = (client.predict(X, model=ref).predictions for ref in refs)
    assert len(set(refs)) == len(forms)
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    "data",
    [
        FRAME.select("y", "a", "z"),
        pd.DataFrame(COLUMNS),
        COLUMNS,
        FRAME.to_dicts(),
        FRAME.write_csv().encode(),
        np.asfortranarray(X),
        X.astype(object),
        list(X),
    ],
    ids=lambda data: type(data).__name__,
)
def test_every_form_of_rows_gives_the_same_predictions(client, fitted, data):
    assert client.predict(data, model=fitted).predictions == client.predict(X, model=fitted).predictions


def test_intervals_and_range(client, fitted):
    reply = client.predict([[5, 5], [500, 5]], model=fitted, interval=0.9)
    assert reply.lower[0] < reply.predictions[0] == pytest.approx(5, abs=0.3)
    assert reply.predictions[0] < reply.upper[0]
    assert reply.out_of_range == [False, True]


def test_nan_is_missing_but_infinity_is_refused(client, fitted):
    assert client.predict(np.array([[5, np.nan]]), model=fitted).out_of_range == [True]
    for data in (np.array([[5, np.inf]]), [{"z": 5, "a": -np.inf}]):
        with pytest.raises(InputError, match="infinite"):
            client.predict(data, model=fitted)


def test_a_repeated_column_is_refused(client, fitted):
    with pytest.raises(InputError, match="'z'"):
        client.predict(pd.DataFrame([[1, 2, 3]], columns=["z", "z", "a"]), model=fitted)


def test_a_workbook_with_test_rows_is_read_from_the_chosen_sheet(client, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        FRAME.write_excel(book, "all")
        FRAME.head(20).write_excel(book, "some")
    job = client.fit(
        tmp_path / "book.xlsx", target="y", sheet="some", test=FRAME, name="client-book", method="svr"
    )
    assert (client.describe(job.ref).data.rows_read, job.metrics.rows) == (20, 60)


def test_outliers_come_whole_across_pages(client, fitted, monkeypatch):
    whole = client.outliers(fitted)
    monkeypatch.setattr("rsvr.service.client.client._OUTLIERS_A_PAGE", 1)
    assert {outlier.row for outlier in whole} == {5, 17}
    assert client.outliers(fitted) == whole
    assert client.outliers(fitted, limit=1) == whole[:1]


@pytest.mark.parametrize("form", [(FRAME,), (X, Y), (FEATURES, FRAME["y"]), (FEATURES.to_dicts(), Y)])
def test_score(client, fitted, form):
    assert np.flatnonzero(client.score(*form, model=fitted).outliers).tolist() == [5, 17]


def test_options_weights_and_test_rows_reach_the_fit(client):
    stages = []
    job = client.fit(
        X,
        Y,
        name="client-options",
        method="svr",
        params={"C": np.float64(7)},
        features=("x1",),
        weights=np.minimum(np.arange(60), 1),
        test=(X[:9], Y[:9]),
        promote=False,
        progress=lambda stage, fraction: stages.append(fraction),
    )
    model = client.describe(job.ref)
    assert (model.params["C"], model.features, model.data.rows_used) == (7, ["x1"], 59)
    assert (job.metrics.measured_on, job.metrics.rows, stages[-1]) == ("test", 9, 1)
    assert {entry.name: entry.version for entry in client.models()}["client-options"] is None


def test_a_model_moves_by_its_file(client, fitted):
    copy = client.import_model("client.copy", client.export(fitted))
    client.set_alias(copy.name, "staging", copy.version)
    assert (
        client.predict(X, model="client.copy@staging").predictions
        == client.predict(X, model=fitted).predictions
    )
    assert "imported without its training rows" in client.report("client.copy")
    assert client.rows(fitted).startswith(b"z,a,y,prediction")

    client.delete("client.copy", all_versions=True)
    assert "client.copy" not in [entry.name for entry in client.models()]


def test_errors_carry_the_servers_message(client, server):
    with pytest.raises(ServerError) as refusal:
        client.describe("client-none")
    assert (refusal.value.status, str(refusal.value)) == (
        404,
        server.http.get("/models/client-none").json()["detail"],
    )
    with pytest.raises(ServerError, match="Did you mean 'promote'"):
        client.fit(X, Y, promot=False)
    with pytest.raises(JobFailed, match="learning_rate"):
        client.fit(X, Y, method="rsvr", params={"learning_rate": 1e9})


@pytest.mark.parametrize("name", ["..", "a/../../jobs", "a?all=true"])
def test_a_name_never_leads_to_another_route(client, name):
    with pytest.raises(ServerError):
        client.describe(name)


def test_a_key_a_timeout_and_a_cancel(keyed, monkeypatch):
    monkeypatch.delenv("RSVR_API_KEY", raising=False)
    with Client(keyed.url) as stranger, pytest.raises(ServerError, match="Bearer"):
        stranger.models()

    monkeypatch.setenv("RSVR_API_KEY", "full-secret")
    with Client(keyed.url) as client:
        job = client.fit(X, Y, name="never-run", wait=False)
        with pytest.raises(TimeoutError, match="still queued"):
            client.wait(job, timeout=0.1, progress=True)
        client.cancel(job.id)
        with pytest.raises(JobFailed, match="cancelled"):
            client.wait(job)


def test_a_service_that_does_not_listen_is_unreachable():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with (
            Client(f"127.0.0.1:{deaf.getsockname()[1]}", retries=1) as client,
            pytest.raises(Unreachable, match="No reply"),
        ):
            client.models()


def test_a_fit_whose_reply_is_lost_makes_one_job(server, tmp_path):
    FRAME.write_csv(tmp_path / "plane.csv")
    with faulty_proxy(server, "lose", 503) as (client, seen):
        client.fit(tmp_path / "plane.csv", target="y", name="client-lost", method="svr")
    assert seen.count("POST") == 3
    assert server.http.get("/jobs", params={"model": "client-lost"}).json()["total"] == 1


def test_an_import_whose_reply_is_lost_is_not_sent_again(server, client, fitted):
    with faulty_proxy(server, "lose") as (unlucky, seen), pytest.raises(Unreachable):
        unlucky.import_model("client-once", client.export(fitted))
    assert (seen, client.describe("client-once").version) == (["PUT"], 1)


def test_retries_are_bounded(server):
    with (
        faulty_proxy(server, *[502] * 9) as (client, seen),
        pytest.raises(ServerError, match="proxy says no"),
    ):
        client.models()
    assert len(seen) == 3


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frames_own_column_as_y_is_no_feature(client, frame):
    table = frame({"z": X[:, 0], "a": X[:, 1], "power": Y})
    for y in ("power", table["power"]):
        model = client.describe(client.fit(table, y, name="client-own", method="svr").ref)
        assert (model.target, model.features) == ("power", ["z", "a"])
    assert client.score(table, table["power"], model=model.ref) == client.score(table, model=model.ref)
    with pytest.raises(InputError, match="Give only one"):
        client.fit(table, table["power"], target="z")


def test_lines_that_the_reader_skips_are_reported(client, fitted):
    file = b"Exported on Monday\n" + FRAME.write_csv().encode()
    assert "Exported on Monday" in client.predict(file, model=fitted).warnings[0]
    assert "Exported on Monday" in client.score(file, model=fitted).warnings[0]
