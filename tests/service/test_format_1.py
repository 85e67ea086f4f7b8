"""What an earlier release stored must keep working."""

import json
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from rsvr.core.formats.archive import load_model

FOLDER = Path(__file__).parents[1] / "fixtures" / "format_1"


@pytest.fixture
def recorded():
    return json.loads((FOLDER / "recorded.json").read_text())


def assert_predicts(model, recorded):
    prediction = model.predict(model.encoding.encode_cells(recorded["asked"]), interval=0.9)
    for field, values in recorded["predicted"].items():
        assert_allclose(
            getattr(prediction, field), values, rtol=1e-7, atol=1e-7
        )  # Processors round differently.


def test_the_model_file_predicts_the_recorded_values(recorded):
    assert_predicts(load_model((FOLDER / "power.rsvr").read_bytes()), recorded)


def test_the_database_serves_its_model_and_runs_its_queued_job(recorded, connect, tmp_path, sqlite_url):
    shutil.copy(FOLDER / "database.sqlite", tmp_path / "rsvr.db")
    caller = connect(sqlite_url, worker=True)
    assert_predicts(caller.registry.resolve("power@staging").model, recorded)
    assert caller.registry.describe("power:1").data.rows_read == len(
        caller.registry.training_table("power:1")
    )
    assert caller.registry.verdicts("power:1").worst_first().tolist() == recorded["flagged"]
    assert caller.finish(caller.jobs.get(recorded["queued_job"])).version == 2
