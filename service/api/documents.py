"""JSON bodies. A large one is built a row at a time, so that predictions get the GIL meanwhile.

Its long lists of numbers become arrays, with no Python object for each cell.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from simdjson import Array, Object, Parser

from rsvr.core.arrays import Floats
from rsvr.core.errors import TooLargeError
from rsvr.core.tables import Limits, parse_json

LARGE_BYTES = 64 << 10

_LONG_LIST = 256
_EXACT_INTEGERS = 2.0**53
# simdjson stops counting items at this many, and `as_dict` then writes past the end of a nested list.
_MOST_COUNTED = 0xFFFFFF


def parse_document(body: bytes, limits: Limits) -> Any:
    if LARGE_BYTES <= len(body) <= limits.max_bytes:
        try:
            return _Builder(limits, all_counted=len(body) < 2 * _MOST_COUNTED).build(Parser().parse(body), 1)
        except TooLargeError:
            raise
        except (ValueError, RuntimeError):
            pass  # the strict parser says what is wrong
    return parse_json(body, limits)


class _Builder:
    def __init__(self, limits: Limits, all_counted: bool) -> None:
        self._limits, self._all_counted = limits, all_counted

    def build(self, node: Any, depth: int) -> Any:
        if type(node) not in (Object, Array):
            return node
        if depth > self._limits.max_json_depth:
            raise ValueError("nested too deeply")
        return self._object(node, depth) if type(node) is Object else self._list(node, depth)

    def _object(self, node: Object, depth: int) -> dict[str, Any]:
        self._limits.check_shape(0, len(node))
        return _whole({key: self.build(node[key], depth + 1) for key in node}, node)

    def _list(self, node: Array, depth: int) -> list[Any] | Floats:
        if len(node) >= _LONG_LIST:
            with suppress(TypeError):  # not all numbers
                return _numbers(node)
            self._limits.check_shape(len(node), 0)
            if self._all_counted:
                # Cells are not followed down here: one that is nested at all is refused when it is read.
                return [
                    _whole(row.as_dict(), row) if type(row) is Object else self.build(row, depth + 1)
                    for row in node
                ]
        return [self.build(item, depth + 1) for item in node]


def _whole(built: dict[str, Any], node: Object) -> dict[str, Any]:
    if len(built) != len(node):
        raise ValueError("a key is repeated")
    return built


def _numbers(node: Array) -> Floats:
    """A flat or rectangular list of numbers, as an array."""
    values = np.frombuffer(node.as_buffer(of_type="d"), dtype=np.float64)
    if len(values) == 0 or max(values.max(), -values.min()) >= _EXACT_INTEGERS:  # long codes would merge
        raise TypeError
    if type(node[0]) is not Array:
        if min(len(values), _MOST_COUNTED) != len(node):
            raise TypeError
        return values
    widths = set(map(len, node))  # type: ignore[arg-type]
    if len(widths) != 1 or len(values) != len(node) * widths.pop():
        raise TypeError
    return values.reshape(len(node), -1)
