"""A fit's request, checked and in the form in which it is stored."""

from dataclasses import dataclass
from typing import Self

import orjson

from rsvr.core.features.growing import GrowingTable
from rsvr.core.options import FitOptions
from rsvr.core.tables import Limits, Table
from rsvr.core.tables.limits import DEFAULT_LIMITS
from rsvr.service.common.refs import DEFAULT_MODEL, check_name
from rsvr.service.jobs.additions import Addition, Base
from rsvr.service.storage.queues import Lane

QUICK_CELLS = 200_000
QUICK_EPOCHS = 10_000


@dataclass(frozen=True)
class CheckedFit:
    name: str
    promote: bool
    options: str
    warnings: list[str]
    rows: int
    lane: Lane
    priority: int
    table: bytes
    test: bytes
    """Empty if there is none."""

    def to_parts(self) -> list[bytes]:
        fields = {key: value for key, value in vars(self).items() if not isinstance(value, bytes)}
        return [orjson.dumps(fields), self.table, self.test]

    @classmethod
    def from_parts(cls, fields: bytes, table: bytes, test: bytes) -> Self:
        return cls(**orjson.loads(fields), table=table, test=test)


def check_fit(
    table: Table,
    options: FitOptions,
    *,
    name: str = DEFAULT_MODEL,
    promote: bool = True,
    test: Table | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> CheckedFit:
    """This builds the whole matrix, so the API leaves it to a reader."""
    from rsvr.core.training import check  # The API's own process needs no fitting code.

    check_name(name)
    warnings = check(table, options, test, limits)
    request = options.model_dump_json(exclude_unset=True)
    stored = table.to_bytes(), b"" if test is None else test.to_bytes()
    return CheckedFit(name, promote, request, warnings, len(table), *_place_in_queue(table, options), *stored)


def open_base(base: Base) -> GrowingTable[FitOptions]:
    return GrowingTable(Table.from_bytes(base.table), FitOptions.model_validate_json(base.options))


def check_addition(
    base: GrowingTable[FitOptions], rows: Table, addition: Addition, name: str, promote: bool, limits: Limits
) -> CheckedFit:
    """Refuses what a fit of the joined table would, but stores only the new rows."""
    from rsvr.core.training import check

    grown = base.add(rows).newest(addition.keep_rows)
    table, options = grown.table, grown.options
    limits.check_shape(len(table), len(table.columns))
    warnings, place = check(table, options, limits=limits), _place_in_queue(table, options)
    request = addition.model_dump_json()
    return CheckedFit(name, promote, request, warnings, len(rows), *place, rows.to_bytes(), b"")


def _place_in_queue(table: Table, options: FitOptions) -> tuple[Lane, int]:
    """A guess at the lane, which the worker corrects, and a rank within it: lowest first."""
    cells = len(table) * len(table.columns)
    if cells > QUICK_CELLS or (options.params.epochs or 0) > QUICK_EPOCHS:
        return "long", 1
    return "quick", len(str(len(table)))  # Tables of one order of magnitude keep their order.
