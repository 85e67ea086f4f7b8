"""Runs the backup and restore commands of the operations page, as they are written there."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs" / "operations.md"


def run_documented(start, folder, programs, **variables):
    [command] = re.findall(rf"^{re.escape(start)}.*$", PAGE.read_text(), re.MULTILINE)
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", **variables}
    subprocess.run(command, shell=True, cwd=folder, env=environment, check=True)


@pytest.fixture
def back_up_and_restore(database_url, tmp_path, request):
    def sqlite():
        run_documented("python -c", tmp_path, Path(sys.executable).parent)
        return f"sqlite:///{tmp_path}/backup.db"

    def postgresql():
        postgres = request.getfixturevalue("postgres")
        empty = postgres.new_database()
        run_documented("pg_dump", tmp_path, postgres.bin, RSVR_DATABASE_URL=database_url)
        run_documented("pg_restore", tmp_path, postgres.bin, RSVR_DATABASE_URL=empty)
        return empty

    return sqlite if database_url.startswith("sqlite") else postgresql


def test_a_backup_of_a_live_service_restores_its_models_and_jobs(connect, database_url, back_up_and_restore):
    with connect(database_url, worker=True, worker_lease=1) as original:
        original.fit(1)
        original.fit(2)
        original.registry.set_alias("default", "old", 1)
        running = original.start_endless()
        restored_url = back_up_and_restore()
        model_file = original.registry.export("default")

    restored = connect(restored_url, worker=True, worker_lease=1)
    assert restored.registry.export("default") == model_file
    assert restored.level("default@old") == 1
    assert len(restored.registry.training_table("default")) == 30
    assert restored.running(running, attempt=2)
    assert restored.fit(3).version == 3
