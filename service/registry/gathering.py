"""Requests of one row that arrive together are predicted together, which costs little more than one of them.

None waits for company: a batch holds only the requests that the event loop takes up in the same turn.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rsvr.core.common.errors import InputError
from rsvr.core.model.posterior import FEW_ROWS
from rsvr.core.model.scoring import Prediction
from rsvr.service.registry.cache import Loaded


@dataclass(slots=True)
class _Batch:
    rows: list[list[Any]] = field(default_factory=list)
    predictions: list[Prediction] | None = None


_open: dict[object, _Batch] = {}


async def predict_in_company(
    loaded: Loaded, row: Mapping[str, Sequence[Any]], interval: float | None
) -> Prediction | None:
    """The very result that the row would get alone; or None, and then it must be predicted alone."""
    names = tuple(row)
    batch = _open.get(key := (loaded, names, interval))
    if batch is None or len(batch.rows) == FEW_ROWS:
        batch = _open[key] = _Batch()
    place = len(batch.rows)
    batch.rows.append([cell for [cell] in row.values()])
    try:
        await asyncio.sleep(0)
    finally:
        if _open.get(key) is batch:
            del _open[key]
    if place == 0 and len(batch.rows) > 1:  # The first to come is the first to go on.
        columns = zip(*batch.rows, strict=True)
        batch.predictions = _predict(loaded, dict(zip(names, columns, strict=True)), interval)
    return batch.predictions[place] if batch.predictions else None


def _predict(
    loaded: Loaded, cells: Mapping[str, Sequence[Any]], interval: float | None
) -> list[Prediction] | None:
    """Only plain cells: any other might be read in the light of another caller's row, or be refused."""
    if (encoded := loaded.model.encoding.encode_plain(cells)) is None:
        return None
    try:
        results = loaded.model.predict(encoded, interval)
    except InputError:
        return None
    return [*map(Prediction, *(each[:, None] for each in results if each is not None))]
