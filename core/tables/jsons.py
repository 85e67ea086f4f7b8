"""JSON, with a bound on its nesting and no silently lost keys."""

import codecs
import json
from collections import Counter
from typing import Any

import numpy as np
import orjson

from rsvr.core.errors import InputError
from rsvr.core.tables.options import DEFAULT_LIMITS, Limits
from rsvr.core.tables.wording import quote

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_DEPTH_STEP = np.zeros(256, dtype=np.int8)
_DEPTH_STEP[list(b"[{")], _DEPTH_STEP[list(b"]}")] = 1, -1
_BLOCK = 1 << 20


def parse_json(data: bytes, limits: Limits = DEFAULT_LIMITS) -> Any:
    limits.check_bytes(len(data))
    data = data.removeprefix(codecs.BOM_UTF8)
    _check_depth(data, limits.max_json_depth)
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise InputError(
            f"The JSON is not valid at line {error.lineno}, column {error.colno}, near "
            f"{quote(error.doc[max(error.pos - 20, 0) : error.pos + 20])}: {error.msg}. "
            "Numbers must be finite; a missing value is null."
        ) from None
    # orjson keeps the last of a repeated key. Each key has a colon, so a lost key shows as a lost colon.
    if orjson.dumps(value).count(b":") != data.count(b":"):
        json.loads(data, object_pairs_hook=_refuse_repeats)
    return value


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
        if depths.max() > most:
            raise InputError(f"The JSON is nested deeper than the limit of {most} levels.")
        depth, in_string = depths[-1], quoted[-1]
