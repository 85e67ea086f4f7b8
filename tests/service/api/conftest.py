import itertools
import os
import shutil
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

_numbers = itertools.count()


@pytest.fixture(scope="session")
def http(server):
    return server.http


@pytest.fixture(scope="session")
def fit(http):
    """Fits JSON or `content`, by default under a new name, and gives the job."""

    def fit_(body=None, content=None, **query):
        query = {"name": f"api-{next(_numbers)}", "wait": 240, **query}
        reply = http.post("/fit", params=query, json=body, content=content)
        assert reply.status_code == 201, reply.text
        return reply.json()

    return fit_


@pytest.fixture(scope="session")
def plane(fit):
    """The name of a model of y = 10 z + a, with the columns in that order. Its row 7 is bad."""
    z, a = np.random.default_rng(0).uniform(0, 10, (2, 80)).round(3).tolist()
    rows = [
        {"z": z[i], "a": a[i], "y": 10 * z[i] + a[i] + (-1) ** i / 10 + 500 * (i == 7)} for i in range(80)
    ]
    return fit({"rows": rows}, target="y")["model"]


@pytest.fixture(scope="session")
def shop(fit):
    """The name of a model with a number, a category, and a column that the fit leaves out."""
    lift = {"north": 0, "süd": 50, "east": 100}
    rows = [{"size": i % 20, "unit": "kg", "area": area} for i, area in enumerate(list(lift) * 20)]
    return fit({"rows": [{**row, "y": row["size"] + lift[row["area"]]} for row in rows]}, target="y")["model"]


@pytest.fixture(scope="session")
def refusal():
    """The message of a reply that must be an error of the given status."""

    def message(reply, status=422, key="detail"):
        assert reply.status_code == status, reply.text[:500]
        assert len(reply.content) < 10_000
        return reply.json()[key]

    return message


@pytest.fixture(scope="session")
def keyed(server, plane, tmp_path_factory):
    """A service with both keys, small limits and no worker. Its default model is `plane`."""
    keys = SimpleNamespace(api_key="full-secret", predict_key="predict-secret")
    limits = {"max_body_bytes": 40 << 20, "max_table_bytes": 48 << 20, "max_rows": 1000, "max_columns": 50}
    folder = tmp_path_factory.mktemp("keyed")
    with closing(type(server)(folder, "--no-worker", max_queued_jobs=2, **vars(keys), **limits)) as started:
        started.wait_for(started.is_up)
        started.full = {"Authorization": f"Bearer {keys.api_key}"}
        started.predicting = {"Authorization": f"Bearer {keys.predict_key}"}
        file = server.http.get(f"/models/{plane}/export").content
        started.http.put("/models/default", content=file, headers=started.full).raise_for_status()
        yield started


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium)) as opened,
    ):
        yield opened
