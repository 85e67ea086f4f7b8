"""What an earlier release stored must keep working. tests/fixtures/record_format.py recorded it."""

import json
import shutil
from pathlib import Path

import psycopg
import pytest
from numpy.testing import assert_allclose

from rsvr.core.formats.archive import dump_model, load_model
from rsvr.core.tables import table_from_rows
from rsvr.service.common.views import Overview

FIXTURES = Path(__file__).parents[1] / "fixtures"
FOLDERS = sorted(FIXTURES.glob("format_*"))
MODEL_FILES = sorted(FIXTURES.glob("format_*/models/*.rsvr"))


def assert_same(actual, recorded):
    assert_allclose(actual, recorded, rtol=1e-9, atol=1e-9)


def assert_holds(actual, recorded, exactly=True):
    """Later releases may add keys."""
    if isinstance(recorded, dict):
        for key in recorded:
            assert_holds(actual[key], recorded[key], exactly)
    elif isinstance(recorded, list):
        for pair in zip(actual, recorded, strict=True):
            assert_holds(*pair, exactly)
    elif isinstance(recorded, float) and not exactly:
        assert_same(actual, recorded)
    else:
        assert actual == recorded


def assert_answers(model, recorded):
    table = table_from_rows(recorded["rows"])
    for share, reply in recorded["predicted"].items():
        prediction = model.predict(model.encoding.encode(table), float(share))
        assert_same(prediction.values, reply["predictions"])
        assert_same([prediction.lower, prediction.upper], [reply["lower"], reply["upper"]])
        assert prediction.out_of_range.tolist() == reply["out_of_range"]
    verdicts, scored = model.score(table), recorded["scored"]
    assert_same(verdicts.score, scored["scores"])
    assert verdicts.outlier.tolist() == scored["outliers"]
    if "events" in scored:  # from format 2 on
        assert_same(verdicts.probability, scored["probabilities"])
        overview = Overview.model_validate(verdicts).model_dump(mode="json")
        for event in overview["events"]:  # 0.2.0 wrote Z after the times that have no zone too
            event |= {key: event[key].removesuffix("Z") + "Z" for key in ("start", "end") if event[key]}
        assert_holds(overview, {key: scored[key] for key in ("summary", "events")}, exactly=False)
        details = verdicts.details(verdicts.worst_first())
        for key in ("row", "lower", "upper", "reason"):
            assert_holds(details[key].tolist(), [row[key] for row in scored["rows"]], exactly=False)


@pytest.mark.parametrize("file", MODEL_FILES, ids=lambda file: f"{file.parents[1].name}-{file.stem}")
def test_a_model_file_answers_as_it_did_and_also_once_saved_again(file):
    model, recorded = load_model(file.read_bytes()), json.loads(file.with_suffix(".json").read_text())
    assert_answers(model, recorded)
    assert_answers(load_model(dump_model(model)), recorded)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_database_serves_its_models_and_runs_its_queued_jobs(
    folder, database_url, connect, start_server, tmp_path
):
    kind = database_url.partition(":")[0]
    if kind == "sqlite":
        shutil.copy(folder / "sqlite.db", tmp_path / "rsvr.db")
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute((folder / "postgresql.sql").read_bytes())
    recorded = json.loads((folder / f"{kind}.json").read_text())
    http = start_server(database_url=database_url).http
    for queued in recorded.keys() & {"queued_job", "queued_addition"}:
        job = http.get(f"/jobs/{recorded[queued]}?wait=200").json()
        assert job["version"] == http.get(f"/models/{job['model']}").json()["version"] == 2, job
    assert http.get("/models/auto@staging").json()["version"] == 1
    registry = connect(database_url).registry
    for name, stored in recorded["models"].items():
        assert_answers(registry.resolve(f"{name}:1").model, stored)
        del stored["described"]["aliases"]  # `live` has moved on
        assert_holds(http.get(f"/models/{name}:1").json(), stored["described"])
        for route in stored.keys() & {"outliers", "events"}:
            assert_holds(http.get(f"/models/{name}:1/{route}").json(), stored[route])
        rows = http.get(f"/models/{name}:1/rows").text.splitlines()
        assert len(rows) == 1 + stored["described"]["data"]["rows_read"]
        assert http.get(f"/models/{name}:1/report").is_success
    name, stored = "auto", recorded["models"]["auto"]
    before = http.get(f"/models/{name}").json()
    added = http.post(f"/models/{name}/rows?wait=200", json={"rows": stored["rows"]})
    assert added.status_code == 201, added.text
    after = http.get(f"/models/{name}").json()
    assert after["data"]["rows_read"] == before["data"]["rows_read"] + len(stored["rows"])


def test_a_model_with_daily_dates_and_its_database(connect, tmp_path, sqlite_url):
    folder = FIXTURES / "format_1"
    recorded = json.loads((folder / "recorded.json").read_text())
    shutil.copy(folder / "database.sqlite", tmp_path / "rsvr.db")
    registry = connect(sqlite_url).registry
    for model in load_model((folder / "power.rsvr").read_bytes()), registry.resolve("power@staging").model:
        prediction = model.predict(model.encoding.encode_cells(recorded["asked"]), interval=0.9)
        for field, values in recorded["predicted"].items():
            assert_same(getattr(prediction, field), values)
    assert registry.verdicts("power:1").worst_first().tolist() == recorded["flagged"]
