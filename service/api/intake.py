"""From a request to its options and rows. A small body is read here, and any other by a reader."""

import pkgutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel
from starlette.requests import Request

from rsvr.core.common.errors import TooLargeError
from rsvr.core.tables import Limits, ReadOptions, Table, read_table, table_from_columns
from rsvr.core.tables.read_options import INFER
from rsvr.core.tables.reading import is_packed
from rsvr.service.api.bodies import RequestBody
from rsvr.service.api.budget import Claim, claim_of
from rsvr.service.api.dependencies import backend_of, query_of
from rsvr.service.api.receiving import Received
from rsvr.service.api.request_options import Options, validate
from rsvr.service.api.sent_rows import SentRows
from rsvr.service.api.uploads import Labelled, open_upload, query_options
from rsvr.service.registry import inference
from rsvr.service.registry.cache import Loaded

Result = TypeVar("Result")

SMALL_BYTES = 512 << 10
"""The most that is read in the API's own process: as sent, as unpacked, and as a table."""

_INLINE_BYTES = 8 << 10  # JSON of this size is read faster than a thread can be woken
_MOST_OPTION_BYTES = 1 << 20
_RESULT_BYTES = 256  # for each row: the arrays of results, and the reply


class TightLimits(Limits):
    """Those of the API's own process."""


class CarriesRows(BaseModel):
    """The options of a route that gives rows to a model. Fields that hold cells are marked `exclude`."""

    @classmethod
    def read(cls, body: RequestBody, limits: Limits) -> tuple[Self, SentRows]:
        raise NotImplementedError

    @property
    def reading(self) -> ReadOptions:
        return INFER


class RowsOptions(Options, CarriesRows):
    """For a route that takes a file, or else JSON."""

    @classmethod
    def read(cls, body: RequestBody, limits: Limits) -> tuple[Self, SentRows]:
        upload = open_upload(body, cls, limits)
        if not upload.files:
            return upload.sent, upload.sent.json_rows(limits)
        if isinstance(limits, TightLimits) and is_packed(upload.files["file"]):
            raise TooLargeError("Only a reader opens a packed file.")
        return upload.sent, SentRows(read_table(upload.files["file"], upload.sent.reading, limits))

    def json_rows(self, limits: Limits) -> SentRows:
        raise NotImplementedError


class LabelledRows(RowsOptions, Labelled):
    """For a route whose rows carry the model's target."""

    json_only: ClassVar[tuple[str, ...]] = ("X", "y", "rows")

    def json_rows(self, limits: Limits) -> SentRows:
        self.require_one_form()
        if self.rows is not None:
            return SentRows.by_name(self.rows, self.reading, limits)
        targets = table_from_columns({"y": self.y}, self.reading, limits)
        return replace(SentRows.by_position(self.X, self.reading, limits), targets=targets)


Sent = TypeVar("Sent", bound=CarriesRows)


@dataclass(frozen=True, slots=True)
class Intake(Generic[Sent]):
    sent: Sent
    rows: SentRows
    size: int
    claim: Claim

    async def answer(self, loaded: Loaded, work: Callable[[inference.Rows], Result]) -> Result:
        return await inference.compute(loaded, self.size, lambda: work(self.bound(loaded)))

    async def predict(
        self, loaded: Loaded, interval: float | None, reply: Callable[[inference.Outputs], Result]
    ) -> Result:
        bind = partial(self.bound, loaded)
        return await inference.predict(loaded, self.size, bind, interval, self.sent.reading, reply)

    def bound(self, loaded: Loaded) -> inference.Rows:
        """The rows under the model's names for them, with the memory to work on them claimed."""
        encoding, cells = loaded.model.encoding, self.rows.cells
        # The cells are read to numbers, and those are encoded.
        numbers = len(self.rows) * (8 * (len(encoding.columns) + encoding.width) + _RESULT_BYTES)
        as_sent = cells.nbytes if self.size > SMALL_BYTES and isinstance(cells, Table) else 0
        self.claim.add(numbers + as_sent)
        return self.rows.bound(encoding, self.sent.reading)


async def read_rows(request: Request, schema: type[Sent]) -> Intake[Sent]:
    limits, claim = backend_of(request).settings.limits, claim_of(request)
    if (query := query_of(request)) and issubclass(schema, Options):  # before a large body is received
        validate(schema, query_options(query, schema))
    async with Received(request) as received:
        with suppress(TooLargeError):  # Then a reader decides, by the real limits.
            body = received.open(tight := tightened(limits))
            if len(body.content) <= _INLINE_BYTES and "json" in body.envelope.media_type:
                return Intake(*schema.read(body, tight), len(body.content), claim)
            return Intake(*await inference.in_thread(schema.read, body, tight), len(body.content), claim)
        sent, *parts = await received.hand_over(_read, f"{schema.__module__}:{schema.__name__}".encode())
    rows = await inference.in_thread(SentRows.from_parts, *parts)
    return Intake(schema.model_validate_json(sent), rows, SMALL_BYTES + sum(map(len, parts)), claim)


@cache
def tightened(limits: Limits) -> Limits:
    return TightLimits(**vars(limits) | {"max_bytes": min(limits.max_bytes, SMALL_BYTES)})


def _read(limits: Limits, envelope: bytes, data: bytes, schema: bytes) -> list[bytes]:
    sent, rows = pkgutil.resolve_name(schema.decode()).read(
        RequestBody.in_reader(envelope, data, limits), limits
    )
    options = sent.model_dump_json(exclude_unset=True).encode()
    if len(options) > _MOST_OPTION_BYTES:
        raise TooLargeError(
            f"Apart from its rows, the request passes the limit of {_MOST_OPTION_BYTES:,} bytes."
        )
    return [options, *rows.to_parts(sent.reading)]
