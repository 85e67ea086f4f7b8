"""What an earlier release stored must keep working. tests/fixtures/record_format.py recorded it."""

import json
import shutil
from pathlib import Path

import psycopg
import pytest
from numpy.testing import assert_allclose

from rsvr.core.formats.archive import dump_model, load_model
from rsvr.core.tables import table_from_rows

FOLDER = Path(__file__).parents[1] / "fixtures" / "format_1"


def assert_same(actual, recorded):
    assert_allclose(actual, recorded, rtol=1e-9, atol=1e-9)


def assert_answers(model, recorded):
    table = table_from_rows(recorded["rows"])
    for share, reply in recorded["predicted"].items():
        prediction = model.predict(model.encoding.encode(table), float(share))
        assert_same(prediction.values, reply["predictions"])
        assert_same([prediction.lower, prediction.upper], [reply["lower"], reply["upper"]])
        assert prediction.out_of_range.tolist() == reply["out_of_range"]
    verdicts = model.score(table)
    assert_same(verdicts.score, recorded["scored"]["scores"])
    assert verdicts.outlier.tolist() == recorded["scored"]["outliers"]


def assert_holds(actual, recorded):
    """Later releases may add keys."""
    if isinstance(recorded, dict):
        for key in recorded:
            assert_holds(actual[key], recorded[key])
    elif isinstance(recorded, list):
        for pair in zip(actual, recorded, strict=True):
            assert_holds(*pair)
    else:
        assert actual == recorded


@pytest.mark.parametrize("file", sorted((FOLDER / "models").glob("*.rsvr")), ids=lambda file: file.stem)
def test_a_model_file_answers_as_it_did_and_also_once_saved_again(file):
    model, recorded = load_model(file.read_bytes()), json.loads(file.with_suffix(".json").read_text())
    assert_answers(model, recorded)
    assert_answers(load_model(dump_model(model)), recorded)


def test_a_database_serves_its_models_and_runs_its_queued_job(database_url, connect, start_server, tmp_path):
    kind = database_url.partition(":")[0]
    if kind == "sqlite":
        shutil.copy(FOLDER / "sqlite.db", tmp_path / "rsvr.db")
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute((FOLDER / "postgresql.sql").read_bytes())
    recorded = json.loads((FOLDER / f"{kind}.json").read_text())
    http = start_server(database_url=database_url).http
    assert http.get(f"/jobs/{recorded['queued_job']}?wait=200").json()["version"] == 2
    assert http.get("/models/auto@staging").json()["version"] == 1
    registry = connect(database_url).registry
    for name, stored in recorded["models"].items():
        assert_answers(registry.resolve(f"{name}:1").model, stored)
        del stored["described"]["aliases"]  # `live` has moved on
        assert_holds(http.get(f"/models/{name}:1").json(), stored["described"])
        assert_holds(http.get(f"/models/{name}:1/outliers").json(), stored["outliers"])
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
    recorded = json.loads((FOLDER / "recorded.json").read_text())
    shutil.copy(FOLDER / "database.sqlite", tmp_path / "rsvr.db")
    registry = connect(sqlite_url).registry
    for model in load_model((FOLDER / "power.rsvr").read_bytes()), registry.resolve("power@staging").model:
        prediction = model.predict(model.encoding.encode_cells(recorded["asked"]), interval=0.9)
        for field, values in recorded["predicted"].items():
            assert_same(getattr(prediction, field), values)
    assert registry.verdicts("power:1").worst_first().tolist() == recorded["flagged"]
