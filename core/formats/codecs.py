"""The kinds of value that the model file's schema is built from. Each checks what it reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from pydantic import TypeAdapter

from rsvr.core.common.arrays import LARGEST


class Codec(Protocol):
    def write(self, value: Any) -> Any:
        """As JSON's types and arrays of floats."""

    def read(self, written: Any) -> Any: ...


@dataclass(frozen=True)
class Number:
    low: float = -LARGEST
    high: float = LARGEST

    def write(self, value: float) -> float:
        return float(value)

    def read(self, written: Any) -> float:
        if type(written) not in (int, float) or not self.low <= written <= self.high:
            raise ValueError(f"{written!r:.40} is not a number from {self.low:g} to {self.high:g}")
        return float(written)


@dataclass(frozen=True)
class Array:
    largest: float = LARGEST
    dtype: type = np.float64

    def write(self, value: Any) -> Any:
        return np.asarray(value, dtype=np.float64)

    def read(self, written: Any) -> Any:
        if not isinstance(written, np.ndarray) or not (np.abs(written) <= self.largest).all():
            raise ValueError(f"it is not an array of numbers up to {self.largest:g}")
        return np.ascontiguousarray(written, self.dtype)


class Typed:
    """Plain JSON, which pydantic checks."""

    def __init__(self, kind: Any) -> None:
        self._adapter = TypeAdapter(kind)

    def write(self, value: Any) -> Any:
        return self._adapter.dump_python(value, mode="json")

    def read(self, written: Any) -> Any:
        return self._adapter.validate_python(written)


@dataclass(frozen=True)
class Nullable:
    codec: Codec

    def write(self, value: Any) -> Any:
        return None if value is None else self.codec.write(value)

    def read(self, written: Any) -> Any:
        return None if written is None else self.codec.read(written)


@dataclass(frozen=True)
class Several:
    codec: Codec
    count: int | None = None

    def write(self, values: tuple[Any, ...]) -> list[Any]:
        return [self.codec.write(value) for value in values]

    def read(self, written: Any) -> tuple[Any, ...]:
        if not isinstance(written, list) or self.count not in (None, len(written)):
            raise ValueError("it is not a list of the right length")
        return tuple(map(self.codec.read, written))


@dataclass(frozen=True)
class Numbered:
    """An object whose keys are whole numbers."""

    codec: Codec

    def write(self, values: dict[int, Any]) -> dict[str, Any]:
        return {str(key): self.codec.write(value) for key, value in values.items()}

    def read(self, written: Any) -> dict[int, Any]:
        return {int(key): self.codec.read(value) for key, value in dict(written).items()}


class Record:
    """An object with a `kind` and the given keys, which are the attributes and the arguments of `build`."""

    def __init__(self, kind: str, build: Callable[..., Any], /, **keys: Codec) -> None:
        self._kind, self._build, self._keys = kind, build, keys

    def write(self, value: Any) -> dict[str, Any]:
        written = {key: codec.write(getattr(value, key)) for key, codec in self._keys.items()}
        return {"kind": self._kind} | written

    def read(self, written: Any) -> Any:
        if not isinstance(written, dict) or written.get("kind") != self._kind:
            raise ValueError(f"it is not of the kind {self._kind!r}")
        arguments = {}
        for key, codec in self._keys.items():
            try:
                arguments[key] = codec.read(written[key])
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from error
        return self._build(**arguments)
