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
    def __init__(self, fault: json.JSONDecodeError) -> None:
        near = fault.doc[max(fault.pos - 20, 0) : fault.pos + 20]
        super().__init__(
            f"The JSON is not valid at line {fault.lineno}, column {fault.colno}, near {quote(near)}: "
            f"{fault.msg}. Numbers must be finite; a missing value is null."
        )


def parse_json(data: bytes, limits: Limits = DEFAULT_LIMITS, *, allow_nan: bool = False) -> Any:
    limits.check_bytes(len(data))
    data = data.removeprefix(codecs.BOM_UTF8)
    _check_structure(data, limits)
    has_nan = allow_nan and b"NaN" in data
    try:
        # orjson is quick and strict, but it reads no NaN, and keeps the last of a repeated key.
        value = orjson.loads(data.replace(b"NaN", b"0.0") if has_nan else data)
        # Each key has a colon, so a lost key shows as a lost colon.
        if has_nan or orjson.dumps(value).count(b":") != data.count(b":"):
            return json.loads(data, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as fault:
        raise InvalidJsonError(fault) from None
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"The name {quote(key)} is repeated within one JSON object.")
    return members


def _check_structure(data: bytes, limits: Limits) -> None:
    """Refuse too deep a nesting and too many rows by the brackets alone, before anything is built."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = data.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    too_many = limits.max_rows + 2  # one may be a header
    if len(structure) > 2 * too_many and any(row * too_many in structure for row in (b"{}", b"[]")):
        limits.check_shape(too_many, 0)
    if len(structure) <= limits.max_json_depth:
        return
    depth, in_string = 0, False
    for start in range(0, len(structure), _BLOCK):
        marks = np.frombuffer(structure[start : start + _BLOCK], dtype=np.uint8)
        quoted = np.logical_xor.accumulate(marks == ord('"')) ^ in_string
        depths = depth + np.cumsum(_DEPTH_STEP[marks] * ~quoted)
        if depths.max() > limits.max_json_depth:
            raise InputError(f"The JSON is nested deeper than the limit of {limits.max_json_depth} levels.")
        depth, in_string = depths[-1], quoted[-1]
