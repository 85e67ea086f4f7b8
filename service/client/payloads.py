"""Turns what a caller holds into a request body: files as they are, frames as Parquet, the rest as JSON."""

import io
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

import orjson

from rsvr.core.common.errors import InputError
from rsvr.core.tables.frames import own_column
from rsvr.core.tables.read_options import INFER, ReadOptions

if TYPE_CHECKING:
    from rsvr.core.tables import Table


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


@runtime_checkable
class Frame(Protocol):
    """A pandas or polars frame."""

    @property
    def columns(self) -> Any: ...


Column: TypeAlias = Sequence[Any] | SupportsArray
Data: TypeAlias = (
    str | os.PathLike[str] | bytes | Frame | Mapping[str, Column] | Sequence[Any] | SupportsArray
)
"""A file's path or bytes, a frame, a dict of columns, a list of dicts, or an array."""


@dataclass(frozen=True)
class Payload:
    source: bytes | Path = b""
    media_type: str = "application/octet-stream"

    @contextmanager
    def opened(self) -> Iterator[bytes | IO[bytes]]:
        """Each attempt reads a file anew, in pieces."""
        if isinstance(self.source, bytes):
            yield self.source
        else:
            with self.source.open("rb") as file:
                yield file


def has_column_names(data: Data) -> bool:
    if isinstance(data, str | os.PathLike | bytes | Frame | Mapping):
        return True
    return isinstance(data, Sequence) and len(data) > 0 and isinstance(data[0], Mapping)


def column_of(y: Column | str | None, data: Data) -> str | None:
    """The column of the data that `y` names, or is."""
    if isinstance(y, str):
        return y
    return own_column(y, data) if isinstance(data, Frame) else None


def readings_body(readings: float | Column | str | os.PathLike[str] | bytes) -> Payload:
    """One number, several, or a file."""
    if isinstance(readings, str | os.PathLike | bytes):
        return file_body(readings)
    is_container = hasattr(readings, "__array__") or isinstance(readings, list | tuple | range)
    plain = _plain(readings) if is_container else readings
    return json_body({"target": plain if isinstance(plain, list) else [plain]})


def file_body(file: str | os.PathLike[str] | bytes) -> Payload:
    if isinstance(file, bytes):
        return Payload(file)
    path = Path(file)
    return Payload(path if path.is_file() else path.read_bytes())  # a pipe can be read only once


def json_body(value: Mapping[str, Any]) -> Payload:
    text = orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)
    # orjson writes both NaN and infinity as null, but only NaN means "missing".
    if b"null" in text and _holds_infinity(value):
        raise InputError("The data holds an infinite value. Use NaN or None for a missing one.")
    return Payload(text, "application/json")


def data_body(data: Data, beside: Mapping[str, Column], reading: ReadOptions = INFER) -> Payload:
    """`beside` holds columns to send along, such as `y`."""
    if isinstance(data, Frame | Mapping) or (beside and has_column_names(data)):
        return parquet_body(data, beside, reading)
    if isinstance(data, str | os.PathLike | bytes):
        return file_body(data)
    return json_body({"rows" if has_column_names(data) else "X": data, **beside})


def parquet_body(data: Data, beside: Mapping[str, Column], reading: ReadOptions) -> Payload:
    file = io.BytesIO()
    _as_table(data, beside, reading).frame.write_parquet(file, compression="lz4", statistics=False)
    return Payload(file.getvalue())


def table_file(data: Data, beside: Mapping[str, Column], reading: ReadOptions) -> Payload:
    """A file as it is, unless columns must join it; anything else as Parquet."""
    if not beside and isinstance(data, str | os.PathLike | bytes):
        return file_body(data)
    return parquet_body(data, beside, reading)


def reading_of(options: Mapping[str, Any]) -> ReadOptions:
    """A file is read here, and not by the service, when other columns must join it."""
    return ReadOptions(**{key: value for key, value in options.items() if key in ReadOptions.model_fields})


def _as_table(data: Any, beside: Mapping[str, Any], reading: ReadOptions) -> "Table":
    # The estimators' own conversion, so that a frame means the same by every route.
    from rsvr.core import tables

    if isinstance(data, str | os.PathLike | bytes):
        table = tables.read_table(data if isinstance(data, bytes) else Path(data).read_bytes(), reading)
    elif isinstance(data, Frame):
        table = tables.table_from_frame(data)
    elif isinstance(data, Mapping):
        table = tables.table_from_columns(data)
    elif has_column_names(data):
        table = tables.table_from_rows(list(data))
    else:
        table = tables.table_from_array(data if isinstance(data, Sequence) else data.__array__())
    if table.source.repeated:
        raise InputError(f"More than one column is called {table.source.repeated[0]!r}.")
    return table.with_columns(beside) if beside else table


def _plain(value: Any) -> Any:
    """What orjson cannot write itself: series, strided or object arrays, and their cells."""
    if hasattr(value, "__array__"):
        return (value if hasattr(value, "tolist") else value.__array__()).tolist()
    return list(value) if isinstance(value, Sequence) else str(value)


def _holds_infinity(value: Any) -> bool:
    if hasattr(value, "__array__"):
        array = value.__array__()
        if array.dtype.kind == "f":
            return bool((abs(array) == math.inf).any())
        value = array.tolist()
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(map(_holds_infinity, value))
    return isinstance(value, float) and math.isinf(value)
