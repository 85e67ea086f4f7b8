import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public tables, which are not ours to ship."""
    folder = os.environ.get("RSVR_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set RSVR_TEST_DATA to the folder of public tables")
    return Path(folder)
