import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from rsvr.service.settings import Settings


def test_variables_are_read_as_people_write_them(monkeypatch):
    monkeypatch.setenv("RSVR_MAX_TABLE_BYTES", "3MiB")
    monkeypatch.setenv("RSVR_ALLOWED_HOSTS", "rsvr.internal, rsvr")
    monkeypatch.setenv("RSVR_LOG_LEVEL", "DEBUG")
    monkeypatch.setenv("RSVR_API_KEY", "")
    settings = Settings()
    assert settings.limits.max_bytes == 3 * 2**20
    assert settings.allowed_hosts == ("rsvr.internal", "rsvr")
    assert settings.log_level == "debug"
    assert settings.api_key is None


def test_secrets_are_not_shown():
    secrets = {"api_key": "hunter2", "database_url": "postgresql://me:hunter2@db/rsvr"}
    assert "hunter2" not in repr(Settings(**secrets))
    with pytest.raises(ValidationError, match="max_rows") as refusal:
        Settings(**secrets, max_rows=0)
    assert "hunter2" not in str(refusal.value)


def test_the_operations_page_lists_every_setting():
    page = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    assert set(re.findall(r"^\| `(RSVR_\w+)`", page, re.MULTILINE)) == {
        f"RSVR_{name.upper()}" for name in Settings.model_fields
    }
