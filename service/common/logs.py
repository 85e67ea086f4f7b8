"""One JSON object a line on stderr, with request and job ids and without row data."""

import json
import logging
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

QUIET_SECONDS = 30

_ids: ContextVar[Mapping[str, object]] = ContextVar("log_ids", default=MappingProxyType({}))
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


@contextmanager
def log_context(**ids: object) -> Iterator[None]:
    """Add these fields to everything that this thread or task logs meanwhile."""
    token = _ids.set({**_ids.get(), **ids})
    try:
        yield
    finally:
        _ids.reset(token)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_ids.get(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS},
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own message is left out, since it may quote cells.
            frames = traceback.extract_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["traceback"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        return json.dumps(line, default=str)


class _Throttle(logging.Handler):
    """Passes on what each line of a library's code logs, at most once in a while."""

    def __init__(self, target: logging.Handler) -> None:
        super().__init__()
        self._target = target
        self._last: dict[tuple[str, int], float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        source = (record.pathname, record.lineno)
        if record.created - self._last.get(source, 0) > QUIET_SECONDS:
            self._last[source] = record.created
            self._target.handle(record)


def configure_logging(level: str) -> None:
    """`level` applies to rsvr. Libraries log only warnings, as their debug lines may hold data."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("rsvr").setLevel(level.upper())

    # While the database is down, DBOS reports each failed poll.
    dbos = logging.getLogger("dbos")
    dbos.handlers = [_Throttle(handler)]
    dbos.propagate = False
