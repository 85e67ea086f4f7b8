"""One log and one calibration give the same answers over HTTP, in the client, by command and in Python."""

import io
import json
from contextlib import chdir
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from rsvr import SVR, Client, RobustSVR
from rsvr.core.common.errors import InputError
from rsvr.service.cli.commands import app

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")

OPTIONS = {
    "ignore": ["note"],
    "time": "when",
    "group": "pump",
    "monotone": {"flow": "up"},
    "bounds": [0, None],
    "estimate": "median",
}
AS_TEXT = OPTIONS | {"monotone": '{"flow": "up"}', "bounds": "[0, null]", "target": "kw", "wait": 240}
AS_FLAGS = (
    "--ignore note --time when --group pump --monotone flow=up --bounds 0, --estimate median --target kw"
)
DETAILS = ["row", "residual", "probability", "lower", "upper", "reason"]


def log(first, end):
    """Three pumps by the hour. One stalls for a day, and one reading is far too high."""
    rng, row = np.random.default_rng(first), np.arange(3 * first, 3 * end)
    flow = rng.uniform(1, 10, len(row)).round(4)
    kw = (2 * flow + 5 + rng.normal(0, 0.2, len(row))).round(2)
    kw[(row % 3 == 1) & (row // 3 >= first + 20) & (row // 3 < first + 44)] = 1.5
    kw[5] += 30
    when = [(datetime(2025, 1, 1) + timedelta(hours=int(hour))).isoformat() for hour in row // 3]
    pumps = [f"pump {number}" for number in row % 3]
    return pl.DataFrame({"when": when, "pump": pumps, "note": row % 7, "flow": flow, "kw": kw})


PAST, LATER = log(0, 100), log(100, 160)


def near(value):
    """Of JSON that holds numbers at any depth."""
    if isinstance(value, dict):
        return {key: near(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(near, value))
    return pytest.approx(value, rel=1e-4, abs=1e-6) if isinstance(value, float) else value


def plain(models):
    return [each.model_dump(mode="json") for each in models]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alike")
    PAST.write_csv(folder / "past.csv")
    LATER.write_csv(folder / "later.csv")
    return folder


@pytest.fixture(scope="module")
def rsvr(folder, server):
    def run(command, code=0):
        with chdir(folder):
            result = CliRunner().invoke(
                app, command.replace("URL", server.url).split(), catch_exceptions=False
            )
        assert result.exit_code == code, result.stderr
        return result.stderr if code else result.stdout

    return run


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture(scope="module")
def estimator():
    return RobustSVR(**OPTIONS).fit(PAST, "kw")


@pytest.fixture(scope="module")
def served(client, rsvr):
    rsvr(f"fit past.csv {AS_FLAGS} --out m.rsvr --summary fit.json --events events.csv --outliers bad.csv")
    return client.fit(PAST, "kw", name="alike", **OPTIONS).ref


def table(text):
    return pl.read_csv(io.StringIO(text))


def test_the_options_of_a_fit(server, client, served, estimator, folder):
    expected = json.loads(estimator.model_.summary.model_dump_json())
    assert (expected["features"], estimator.metrics_.measured_on) == (
        ["when", "pump", "flow"],
        "other_groups",
    )
    assert estimator.metrics_.linear.median_error < 0.5 < estimator.metrics_.coverage
    assert 0 < expected["data"]["flagged_share_of_total"] < 0.1
    assert estimator.predict(LATER.with_columns(flow=-1e3)).min() >= 0

    query, data = AS_TEXT | {"name": "alike-http"}, PAST.write_csv().encode()
    fields = {key: str(value) for key, value in query.items() if key != "wait"} | {"ignore": "note"}
    for request in (
        {"params": query, "content": data},
        {"params": {"wait": 240}, "data": fields, "files": {"file": data}},
        {
            "params": {"wait": 240, "name": "alike-http"},
            "json": {"rows": PAST.to_dicts(), "target": "kw", **OPTIONS},
        },
    ):
        job = server.http.post("/fit", **request).raise_for_status().json()
        assert job["metrics"] == near(expected["metrics"])
    for summary in client.describe(served).model_dump(), json.loads((folder / "fit.json").read_text()):
        assert [summary["metrics"], summary["data"]] == near([expected["metrics"], expected["data"]])


def test_test_rows(server, client, rsvr, folder):
    options = {"method": "svr", "features": ["flow"]}
    ours = client.fit(PAST, "kw", name="alike-test", test=LATER, **options).metrics.model_dump()
    rsvr(
        "fit past.csv --target kw --method svr --features flow --test later.csv --out t.rsvr --summary t.json"
    )
    assert (ours["measured_on"], ours["rows"]) == ("test", len(LATER))
    assert json.loads((folder / "t.json").read_text())["metrics"] == near(ours)
    X, y = PAST.select("flow"), PAST["kw"]
    for rows, test in (X, LATER), (X.to_numpy(), (LATER.select("flow").to_numpy(), LATER["kw"].to_numpy())):
        assert SVR().fit(rows, y, test=test).metrics_.model.model_dump() == near(ours["model"])


def test_flagged_rows_and_events_of_training(client, served, estimator, rsvr, folder):
    events = plain(estimator.events_)
    assert [(event["group"], event["rows"]) for event in events] == [("pump 1", 24)]
    assert plain(client.events(served)) == near(events)
    assert pl.read_csv(folder / "events.csv").to_dicts() == near(events)
    assert table(rsvr(f"events {served} --url URL")).to_dicts() == near(events)

    verdicts = estimator.verdicts_
    flagged = pl.DataFrame(verdicts.details(verdicts.worst_first())).select(DETAILS).to_dicts()
    assert pl.DataFrame(plain(client.outliers(served))).select(DETAILS).to_dicts() == near(flagged)
    assert pl.read_csv(folder / "bad.csv").select(DETAILS).to_dicts() == near(flagged)


def test_scores(server, client, served, estimator, rsvr, folder):
    options = {"side": "low", "false_alarms": 0.001, "interval": 0.8}
    scores = estimator.judge(LATER, "kw", **options)
    expected = {"summary": scores.summary.model_dump(), "events": plain(scores.events)}
    assert (scores.outlier.sum() >= 24, scores.outlier[5], len(scores.events)) == (True, False, 1)

    url, data = f"/models/{served}/score", LATER.write_csv().encode()
    for reply in (
        server.http.post(url, params=options, content=data).json(),
        server.http.post(url, data=options, files={"file": data}).json(),
        server.http.post(url, json={"rows": LATER.to_dicts(), **options}).json(),
        client.score(LATER, model=served, **options).model_dump(mode="json"),
    ):
        assert {key: reply[key] for key in expected} == near(expected)
        assert reply["probabilities"] == near(scores.probability.tolist())
    flags = "later.csv --side low --false-alarms 0.001 --interval 0.8 --summary s.json"
    for only in "", "--flagged":
        written = []
        for model in "m.rsvr", f"{served} --url URL":
            written.append(table(rsvr(f"score {model} {flags} {only}")))
            assert json.loads((folder / "s.json").read_text()) == near(expected)
        assert_frame_equal(*written, rel_tol=1e-4)
        assert len(written[0]) == (scores.outlier.sum() if only else len(LATER))


def test_metrics_count_the_scored_and_flagged_rows_and_show_the_bias(server, client, served):
    client.import_model("alike-watched", client.export(served))
    scores = client.score(LATER[150:].with_columns(pl.col("kw") - 3), model="alike-watched")
    lines = (
        line.split() for line in server.http.get("/metrics").text.splitlines() if "alike-watched" in line
    )
    series = {name.partition("{")[0]: float(value) for name, value in lines}
    assert (series["rsvr_scored_rows_total"], series["rsvr_flagged_rows_total"]) == (30, len(scores.rows))
    assert series["rsvr_recent_bias"] == pytest.approx(-3, abs=0.2)


def test_predictions_by_command(served, rsvr):
    own, remote = (
        table(rsvr(f"predict {each} later.csv --interval 0.9")) for each in ("m.rsvr", f"{served} --url URL")
    )
    assert_frame_equal(own, remote, rel_tol=1e-4)
    assert "no model 'nothing'" in rsvr("predict nothing later.csv --url URL", code=2)


def test_adding_rows(client, rsvr, folder):
    first, more = PAST.select("flow", "kw"), pl.concat([PAST.tail(9), LATER]).select("flow", "kw")
    expected = pl.concat([first, more[9:]]).tail(400)
    first.write_csv(folder / "first.csv")
    more.write_csv(folder / "more.csv")
    for name in "alike-client", "alike-command":
        client.fit(first, "kw", name=name, method="svr")
    job = client.add_rows(more.drop("kw").to_numpy(), more["kw"], name="alike-client", keep_rows=400)
    assert rsvr("add alike-command more.csv --keep-rows 400 --url URL") == "alike-command:2\n"
    written = rsvr(
        "fit first.csv --add more.csv --keep-rows 400 --target kw --method svr --out a.rsvr --rows -"
    )
    estimator = SVR().fit(first, "kw").add_rows(more, "kw", keep_rows=400)
    for rows in client.rows(job.ref).decode(), client.rows("alike-command").decode(), written:
        assert_frame_equal(table(rows).select("flow", "kw"), expected)
        assert table(rows)["prediction"].to_list() == near(estimator.predict(expected).tolist())
    with pytest.raises(InputError, match="no training table"):
        SVR.load(folder / "a.rsvr").add_rows(more, "kw")


def test_inverse(client, rsvr, folder):
    rsvr("fit past.csv --target kw --features flow --time none --out line.rsvr")
    client.import_model("alike-line", folder / "line.rsvr")
    targets = np.r_[1000, np.linspace(8, 24, 4000)]
    expected = np.array(RobustSVR.load(folder / "line.rsvr").inverse(targets, 0.8))
    assert expected[0, 1:] == pytest.approx((targets[1:] - 5) / 2, abs=0.1)
    reply = client.inverse(targets, model="alike-line", interval=0.8)
    np.testing.assert_allclose(np.array([reply.values, reply.lower, reply.upper], float), expected)
    assert client.inverse(1000, model="alike-line").values == [None]

    (folder / "readings.csv").write_text("sample,kw\na,1000\nb,8\nc,\n")
    from_file = client.inverse(str(folder / "readings.csv"), model="alike-line")
    assert from_file.values == [None, pytest.approx(expected[0, 1]), None]
    for model in "line.rsvr", "alike-line --url URL":
        for readings in "readings.csv", "--target 1000 --target 8":
            found = table(rsvr(f"inverse {model} {readings} --interval 0.8"))
            np.testing.assert_allclose(
                found.select("value", "lower", "upper").to_numpy()[:2].T, expected[:, :2]
            )
    assert "--target" in rsvr("inverse line.rsvr", code=2)


def test_labels_stay_as_they_were_written(client, rsvr, folder):
    lines = [f"10.{100 + row};{row % 2 + 1}.100;{row},5;{row},25" for row in range(20)]
    (folder / "parts.csv").write_text("\n".join(["part;model;x;y", *lines]))
    fit = "fit parts.csv --target y --method svr --params kernel=linear --out parts.rsvr"
    for options, commands in [
        ("--ignore part --types model=category", ["predict", "score"]),
        ("--ignore part --ignore model", ["inverse"]),
    ]:
        rsvr(f"{fit} {options}")
        client.import_model("alike-parts", folder / "parts.rsvr")
        for command in commands:
            written = rsvr(f"{command} alike-parts parts.csv --url URL")
            assert written == rsvr(f"{command} parts.rsvr parts.csv")
            assert written.splitlines()[1].startswith("10.100,1.100,0.5,0.25,")
