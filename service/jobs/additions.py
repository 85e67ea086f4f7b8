"""A job that adds rows to a model.

It stores only the new rows. It waits for the model's earlier jobs, and joins its rows to the table of
the version that is live then. So additions that are sent at once build on one another.
"""

import json
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel

from rsvr.service.common.refusals import Conflict
from rsvr.service.storage.catalog import Catalog
from rsvr.service.storage.database import Row


class Addition(BaseModel):
    """It stands in the place of the job's options, until the job has succeeded."""

    adds_rows: Literal[True] = True
    keep_rows: int | None = None

    @classmethod
    def among(cls, options: str) -> Self | None:
        given = json.loads(options)
        return cls(**given) if "adds_rows" in given else None


class Base(NamedTuple):
    """What a version was fitted from, as it is stored."""

    options: bytes = b""
    table: bytes = b""

    @classmethod
    def of(cls, catalog: Catalog, version: Row) -> Self:
        if version.job is None:
            raise Conflict(
                f"{version.name}:{version.version} was imported, and a model file holds no training table to "
                "add rows to. Fit the whole table under this name instead."
            )
        return cls(catalog.options_of(version).encode(), catalog.read(version, version.table_blob))
