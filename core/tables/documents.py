"""JSON that holds a table. A large one is built a row at a time, so that predictions get the GIL meanwhile.

Its long lists of numbers become arrays, with no Python object for each cell.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from simdjson import Array, Object, Parser

from rsvr.core.arrays import Floats
from rsvr.core.errors import TooLargeError
from rsvr.core.tables.jsons import parse_json
from rsvr.core.tables.options import Limits

LARGE_BYTES = 64 << 10

_LONG_LIST = 256
_MOST_KEYS = 10_000  # simdjson finds a key by a linear search
_EXACT_INTEGERS = 2.0**53
# simdjson stops counting items at this many, and `as_dict` then writes past the end of a nested list.
_MOST_COUNTED = 0xFFFFFF


def parse_document(body: bytes, limits: Limits) -> Any:
    if LARGE_BYTES <= len(body) <= limits.max_bytes:
        try:
            return _Builder(body, limits).document()
        except TooLargeError:
            raise
        except (ValueError, RuntimeError):
            pass  # the strict parser reads it, or says what is wrong
    return parse_json(body, limits)


class _Builder:
    """Raises ValueError for whatever it cannot vouch for."""

    def __init__(self, body: bytes, limits: Limits) -> None:
        self._body, self._limits = body, limits
        self._brackets = 0
        self._flattened = False

    def document(self) -> Any:
        document = self._build(Parser().parse(self._body), 1)
        # `as_buffer` flattens any nesting. A list that hid among the numbers leaves a bracket over.
        if self._flattened and self._brackets != np.count_nonzero(
            np.frombuffer(self._body, "u1") == ord("[")
        ):
            raise ValueError("irregular nesting")
        return document

    def _build(self, node: Any, depth: int) -> Any:
        if type(node) is str:
            self._brackets += node.count("[")
        if type(node) not in (Object, Array):
            return node
        if depth > self._limits.max_json_depth:
            raise ValueError("nested too deeply")
        return self._object(node, depth) if type(node) is Object else self._list(node, depth)

    def _object(self, node: Object, depth: int) -> dict[str, Any]:
        if len(node) > _MOST_KEYS or "\0" in "".join(node):
            raise ValueError("keys that simdjson cannot look up")
        return _whole({self._build(key, depth): self._build(node[key], depth + 1) for key in node}, node)

    def _list(self, node: Array, depth: int) -> list[Any] | Floats:
        self._brackets += 1
        if len(node) >= _LONG_LIST:
            with suppress(TypeError):  # not all numbers
                return self._numbers(node)
            if isinstance(node[0], Object):
                self._limits.check_shape(len(node), 0)
                if len(self._body) < 2 * _MOST_COUNTED:
                    return [self._record(row, depth + 1) for row in node]
        return [self._build(item, depth + 1) for item in node]

    def _record(self, node: Any, depth: int) -> Any:
        """In one call. Its cells need no check of depth: one that is nested at all is refused when read."""
        return _whole(node.as_dict(), node) if type(node) is Object else self._build(node, depth)

    def _numbers(self, node: Any) -> Floats:
        """A flat or rectangular list of numbers."""
        values = np.frombuffer(node.as_buffer(of_type="d"), dtype=np.float64)
        if len(values) == 0 or max(values.max(), -values.min()) >= _EXACT_INTEGERS:  # long codes would merge
            raise TypeError
        if type(node[0]) is Array:
            width = len(node[0])
            if width == 0 or not all(len(row) == width for row in node):
                raise TypeError
            values = values.reshape(-1, width)
            self._brackets += len(values)
        self._flattened = True
        return values


def _whole(built: dict[str, Any], node: Object) -> dict[str, Any]:
    if len(built) != len(node):
        raise ValueError("a key is repeated")
    return built
