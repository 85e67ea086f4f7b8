import os
import shutil
from contextlib import closing

import pytest

# The first has no user interface to draw, and so takes far less time.
BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]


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


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium)) as opened,
    ):
        yield opened
