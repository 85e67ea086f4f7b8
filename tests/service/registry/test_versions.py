import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rsvr.core.common.errors import InputError
from rsvr.core.formats.archive import dump_model
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns
from rsvr.core.training import train
from rsvr.service.common.refusals import Conflict, NotFound


@pytest.fixture(scope="module")
def files():
    """Model files by the level that each predicts."""
    x = np.linspace(0, 6, 30)
    tables = {level: table_from_columns({"x": x, "y": level + np.sin(x) / 10}) for level in (1, 2, 3)}
    options = FitOptions(target="y", method="svr")
    return {level: dump_model(train(table, options).model) for level, table in tables.items()}


@pytest.fixture
def stocked(connect, database_url, files):
    """`power` has versions 1 to 3, and each predicts its number."""
    caller = connect(database_url)
    for file in files.values():
        caller.import_model("power", file)
    return caller


def test_references_and_descriptions(stocked, files):
    registry = stocked.registry
    entry = registry.set_alias("power", "staging", 2)
    assert (entry.version, entry.versions, entry.aliases) == (3, [1, 2, 3], {"live": 3, "staging": 2})
    assert [stocked.level(ref) for ref in ("power:1", "power@staging", "power", "power@live")] == [1, 2, 3, 3]
    assert registry.cached("power:2") is registry.cached("power@staging")
    assert registry.describe("power:2").aliases == ["staging"]
    assert registry.export("power:2") == files[2]
    assert [item.version for item in registry.versions("power", limit=2, offset=1).items] == [2, 1]

    stocked.import_model("another", files[1])
    page = registry.page(limit=1, offset=1)
    assert (page.total, page.items) == (2, [entry])


def test_refusals_name_the_cause_and_store_nothing(stocked, files):
    registry = stocked.registry
    for action, error, message in [
        (lambda: registry.resolve("powr"), NotFound, "Did you mean 'power'"),
        (lambda: registry.resolve("power:4"), NotFound, "newest is 3"),
        (lambda: registry.resolve("power@staging"), NotFound, "no alias 'staging'"),
        (lambda: registry.resolve("power:x"), InputError, "NAME:VERSION"),
        (lambda: registry.resolve("power\0"), InputError, "NAME:VERSION"),
        (lambda: registry.set_alias("power", "live", 10**30), NotFound, "no version"),
        (lambda: registry.set_alias("power", "a/b", 1), InputError, "alias 'a/b'"),
        (lambda: stocked.import_model("../power", files[1]), InputError, "not allowed"),
        (lambda: registry.verdicts("power"), NotFound, "imported"),
        (lambda: registry.delete("power"), InputError, "all=true"),
        (lambda: registry.delete("power:1", all_versions=True), InputError, "all=true"),
        (lambda: registry.delete("power:3"), Conflict, "'live' points at"),
    ]:
        with pytest.raises(error, match=message):
            action()
    assert registry.entry("power").versions == [1, 2, 3]


def test_a_version_goes_live_only_when_promoted_and_can_be_rolled_back(stocked, files):
    registry = stocked.registry
    assert stocked.import_model("power", files[1], promote=False).aliases == []
    assert stocked.level("power") == 3
    registry.set_alias("power", "live", 4)
    assert stocked.level("power") == 1
    registry.set_alias("power", "live", 3)
    assert stocked.level("power") == 3


def test_a_deleted_number_is_never_used_again(stocked, files):
    registry = stocked.registry
    stocked.level("power")
    registry.delete_alias("power", "live")
    with pytest.raises(NotFound, match="no live version"):
        registry.resolve("power")
    registry.delete("power:3")
    assert registry.cached("power:3") is None
    assert stocked.import_model("power", files[1]).version == 4
    registry.delete("power", all_versions=True)
    assert registry.page().total == 0
    assert stocked.import_model("power", files[1]).version == 5


def test_a_replica_follows_without_being_asked(stocked, connect, database_url, eventually):
    replica = connect(database_url).registry
    replica.resolve("power")
    stocked.registry.set_alias("power", "live", 2)
    eventually(lambda: (loaded := replica.cached("power")) and loaded.version == 2)
    stocked.registry.delete("power", all_versions=True)
    eventually(lambda: replica.loaded_count == 0)


def test_switches_under_load_drop_no_request(stocked):
    registry, done = stocked.registry, threading.Event()

    def predict():
        while not done.wait(0.001):
            loaded = registry.resolve("power")
            assert round(loaded.model.summary.data.target_mean) == loaded.version

    with ThreadPoolExecutor(3) as pool:
        load = [pool.submit(predict) for _ in range(3)]
        try:
            for version in random.Random(0).choices([1, 2, 3], k=30):
                registry.set_alias("power", "live", version)
                assert stocked.level("power") == version
        finally:
            done.set()
    assert [future.exception() for future in load] == [None] * 3


def test_the_cache_drops_the_least_recently_used(stocked, connect, database_url):
    size = stocked.registry.resolve("power").model.nbytes
    registry = connect(database_url, model_cache_bytes=int(2.5 * size)).registry
    for version in (1, 2, 1, 3):
        registry.resolve(f"power:{version}")
    assert [version for version in (1, 2, 3) if registry.cached(f"power:{version}")] == [1, 3]

    too_small = connect(database_url, model_cache_bytes=1)
    assert [too_small.level(ref) for ref in ("power:1", "power")] == [1, 3]
    assert too_small.registry.loaded_count == 1
