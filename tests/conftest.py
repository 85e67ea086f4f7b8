import os
from pathlib import Path

import pytest

MOSTLY_WAITING = ("tests/service/jobs/", "tests/service/test_outages.py")


def pytest_collection_modifyitems(items):
    """Tests that wait for leases and timeouts go first, while there is other work to keep the cores busy."""
    items.sort(key=lambda item: not item.nodeid.startswith(MOSTLY_WAITING))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which are not ours to ship."""
    folder = os.environ.get("RSVR_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set RSVR_TEST_DATA to the folder of public tables")
    return Path(folder)
