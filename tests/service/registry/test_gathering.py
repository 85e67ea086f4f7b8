"""Rows that are predicted together get what each would get alone, to the last bit."""

import asyncio

import numpy as np
import pytest

from rsvr.core.common.errors import InputError
from rsvr.core.model.posterior import FEW_ROWS
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_rows
from rsvr.core.tables.read_options import INFER
from rsvr.core.training import train
from rsvr.service.registry import inference
from rsvr.service.registry.cache import Loaded
from rsvr.service.registry.gathering import predict_in_company
from rsvr.service.registry.usage import Usage, keep_series


def rows_of(hours, loads, modes):
    times = (np.datetime64("2024-01-01T00:00") + 60 * np.asarray(hours)).astype(str).tolist()
    return [
        {"time": time, "load": f"{load:.4f}", "mode": mode}
        for time, load, mode in zip(times, loads, modes, strict=False)
    ]


@pytest.fixture(scope="module")
def loaded():
    rng = np.random.default_rng(0)
    loads = rng.lognormal(size=60)
    y = np.exp(np.sin(2 * np.log(loads)) + np.arange(60) % 2 + rng.normal(0, 0.05, 60))
    table = table_from_rows(rows_of(range(60), loads, "ab" * 30)).with_columns({"y": y})
    yield Loaded("gathered", 1, train(table, FitOptions(target="y")).model, Usage("gathered", float))
    keep_series(set())


def as_cells(row):
    return {name: [cell] for name, cell in row.items()}


def at_once(calls):
    async def gather():
        return await asyncio.gather(*calls, return_exceptions=True)

    return asyncio.run(gather())


def test_each_row_gets_its_own_bits(loaded):
    rng, model = np.random.default_rng(1), loaded.model
    count = 2 * FEW_ROWS + 22
    rows = rows_of(rng.integers(-30, 120, count), rng.lognormal(0, 2, count), "abc" * count)
    asked = [(as_cells(row), (0.9, 0.9, 0.9, 0.5, None)[at % 5]) for at, row in enumerate(rows)]
    together = at_once([predict_in_company(loaded, *each) for each in asked])
    assert {bool(found.out_of_range[0]) for found in together} == {True, False}
    for (cells, interval), found in zip(asked, together, strict=True):
        np.testing.assert_equal(
            tuple(found), tuple(model.predict(model.encoding.encode_cells(cells), interval))
        )


def test_an_odd_row_is_neither_helped_nor_harmed_by_its_company(loaded):
    def answers(*loads):
        rows = [as_cells({"time": "2024-01-02", "load": load, "mode": "a"}) for load in loads]
        calls = [inference.predict(loaded, 50, row.copy, None, INFER, str) for row in rows]
        return [type(each) if isinstance(each, Exception) else each for each in at_once(calls)]

    loads = "1.5", "1,234", "2,5", "wet", 3, None
    alone = [answer for load in loads for answer in answers(load)]
    assert [answer is InputError for answer in alone] == [False, True, False, True, False, False]
    assert answers(*loads) == alone


def test_a_request_that_is_cancelled_leaves_the_others_their_answers(loaded):
    async def first_is_cancelled():
        row = as_cells({"time": "2024-01-02", "load": "1", "mode": "a"})
        calls = [inference.predict(loaded, 50, row.copy, None, INFER, str) for _ in range(3)]
        first, *others = map(asyncio.create_task, calls)
        await asyncio.sleep(0)
        first.cancel()
        return await asyncio.gather(*others), await inference.predict(loaded, 50, row.copy, None, INFER, str)

    others, alone = asyncio.run(first_is_cancelled())
    assert others == [alone, alone]
