"""JSON, with a bound on its nesting and no silently lost keys."""

import codecs
import json
from collections import Counter
from typing import Any

import numpy as np
import orjson

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.tables.limits import DEFAULT_LIMITS, Limits

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_DEPTH_STEP = np.zeros(256, dtype=np.int8)
_DEPTH_STEP[list(b"[{")], _DEPTH_STEP[list(b"]}")] = 1, -1
_BLOCK = 1 << 20


class InvalidJsonError(InputError):
    """`place` counts bytes, so that a fault in a piece of a text can be located in the whole."""

    def __init__(self, data: bytes, place: int, reason: str) -> None:
        before = np.frombuffer(data, np.uint8)[:place]
        line = np.count_nonzero(before == ord("\n")) + 1
        column = (
            np.count_nonzero(before[data.rfind(b"\n", 0, place) + 1 :].view(np.int8) >= -64) + 1
        )  # in UTF-8
        near = data[max(place - 20, 0) : place + 20].decode(errors="ignore")
        super().__init__(
            f"The JSON is not valid at line {line}, column {column}, near {quote(near)}: {reason}. "
            "Numbers must be finite; a missing value is null."
        )
        self.place, self.reason = place, reason


def parse_json(data: bytes, limits: Limits = DEFAULT_LIMITS) -> Any:
    limits.check_bytes(len(data))
    data = data.removeprefix(codecs.BOM_UTF8)
    _check_depth(data, limits.max_json_depth)
    return decode_json(data)


def decode_json(data: bytes) -> Any:
    """For a text that is known to be within the limits."""
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise InvalidJsonError(data, len(error.doc[: error.pos].encode()), error.msg) from None
    # orjson keeps the last of a repeated key. Each key has a colon, so a lost key shows as a lost colon.
    if orjson.dumps(value).count(b":") != data.count(b":"):
        json.loads(data, object_pairs_hook=_refuse_repeats)
    return value


def refuse_depth(depth: int, most: int) -> None:
    if depth > most:
        raise InputError(f"The JSON is nested deeper than the limit of {most} levels.")


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    for key, uses in Counter(key for key, _ in pairs).items():
        if uses > 1:
            raise InputError(f"The name {quote(key)} is repeated within one JSON object.")


def _check_depth(data: bytes, most: int) -> None:
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = data.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    if len(structure) <= most:
        return
    depth, in_string = 0, False
    for start in range(0, len(structure), _BLOCK):
        marks = np.frombuffer(structure[start : start + _BLOCK], dtype=np.uint8)
        quoted = np.logical_xor.accumulate(marks == ord('"')) ^ in_string
        depths = depth + np.cumsum(_DEPTH_STEP[marks] * ~quoted)
        refuse_depth(depths.max(), most)
        depth, in_string = depths[-1], quoted[-1]
