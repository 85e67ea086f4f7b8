"""JSON that holds a table. Its long lists are read in pieces, since a parser keeps the GIL until it is done.

Lists of numbers become arrays and lists of rows become columns, so no Python object is kept for a cell.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, pairwise
from typing import Any
from uuid import uuid4

import numpy as np
from simdjson import Parser

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables.building import Columnar
from rsvr.core.tables.json.parsing import InvalidJsonError, decode_json, parse_json, refuse_depth
from rsvr.core.tables.limits import Limits

LARGE_BYTES = 64 << 10

_LONG_LIST = 512  # in bytes
_MOST_LISTS = 20_000  # each has an overhead, so in a larger body a list must be longer to count
_PIECE = 256 << 10
_EXACT_INTEGERS = 2.0**53
_FLAT_ROW = re.compile(rb'\[\s*([\[{](?:[^\[\]{}"]|"(?:[^"\\]|\\.)*+")*+[\]}])')


def parse_document(body: bytes, limits: Limits, holds_rows: Callable[[str], bool] = lambda key: False) -> Any:
    """A long list of rows becomes `Columnar` if `holds_rows` is true of its key (empty at the top)."""
    if len(body) < LARGE_BYTES:
        return parse_json(body, limits)
    limits.check_bytes(len(body))
    # The rest of the document is read first, with a token in the place of each long list.
    lists = {uuid4().hex: cuts for cuts in _long_lists(body, limits)}
    ends = [0, *(end for cuts in lists.values() for end in (cuts[0], cuts[-1] + 1)), len(body)]
    around = [body[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True)]
    tokens = [f'"{token}"'.encode() for token in lists]
    try:
        outline = parse_json(b"".join(chain(*zip(around, [*tokens, b""], strict=True))), limits)
    except InvalidJsonError as error:
        place = error.place + len(codecs.BOM_UTF8) * body.startswith(codecs.BOM_UTF8)
        for cuts, token in zip(lists.values(), tokens, strict=True):
            place += (cuts[-1] + 1 - cuts[0] - len(token)) * (place > cuts[0])
        raise InvalidJsonError(body, place, error.reason) from None

    def fill(node: Any, key: str) -> Any:
        if isinstance(node, dict):
            return {name: fill(value, name) for name, value in node.items()}
        if isinstance(node, list):
            return [fill(item, key) for item in node]
        return _read_list(body, lists[node], limits, holds_rows(key)) if node in lists else node

    return fill(outline, "")


def _long_lists(body: bytes, limits: Limits) -> list[list[int]]:
    """For each, the places of its brackets and of the commas at which it is cut."""
    from rsvr.core.tables.json.outline import find_cuts  # numba is slow to import, and small bodies need none

    long = min(max(_LONG_LIST, len(body) // _MOST_LISTS), _PIECE)
    pairs, depth = find_cuts(np.frombuffer(body, np.uint8), _PIECE, long, limits.max_json_depth)
    refuse_depth(depth, limits.max_json_depth)
    found: dict[int, list[int]] = {}
    for start, cut in pairs.tolist():
        found.setdefault(start, [start]).append(cut)
    lists = sorted(found.values())
    innermost = [*(cuts for cuts, after in pairwise(lists) if cuts[-1] < after[0]), *lists[-1:]]
    for cuts in innermost:
        if body[cuts[-1]] == ord("}"):
            raise InvalidJsonError(body, cuts[-1], "unexpected character, expected ',' or ']'")
        if body[cuts[-1]] == ord(","):
            raise InvalidJsonError(body, len(body), "unexpected end of data")
    return innermost


def _read_list(body: bytes, cuts: list[int], limits: Limits, as_columns: bool) -> Any:
    def pieces() -> Iterator[bytes]:
        return (b"[%b]" % body[start + 1 : end] for start, end in pairwise(cuts))

    def batches() -> Iterator[list[Any]]:
        for start, piece in zip(cuts, pieces(), strict=False):
            try:
                batch = decode_json(piece)
            except InvalidJsonError as error:
                raise InvalidJsonError(body, start + error.place, error.reason) from None
            if not batch and len(cuts) > 2:
                raise InvalidJsonError(body, start, "a comma has no value beside it")
            yield batch

    with suppress(ValueError, TypeError, RuntimeError):
        return _read_numbers(pieces(), as_columns)
    if as_columns:
        try:
            return Columnar.of_batches(batches(), limits)
        except (TooLargeError, InvalidJsonError):
            raise
        except InputError:
            pass  # whoever takes the plain list names the row at fault
    return [item for batch in batches() for item in batch]


def _read_numbers(pieces: Iterator[bytes], keyed: bool) -> Floats | Columnar:
    """Raises unless the items are all numbers, or all flat rows of numbers that are laid out alike."""
    from rsvr.core.tables.json.outline import separate_layout

    def separate(text: bytes) -> list[bytes]:
        return [part.tobytes() for part in separate_layout(np.frombuffer(text, np.uint8))]

    opening = next(pieces)
    row = found[1] if (found := _FLAT_ROW.match(opening)) else b"0"
    first, row_layout, parser, blocks = parse_json(row), separate(row)[1], Parser(), []
    if isinstance(first, dict) and not keyed:
        raise ValueError("objects that are no table")
    for values, layout in map(separate, chain([opening], pieces)):
        block = np.frombuffer(parser.parse(values).as_buffer(of_type="d"))  # type: ignore[union-attr]
        block = block.reshape(-1, len(first)) if found else block
        # `as_buffer` flattens any nesting, and integers that a float cannot hold would merge long codes.
        if layout != b"[%b]" % b",".join([row_layout] * len(block)) or np.abs(block).max() >= _EXACT_INTEGERS:
            raise ValueError("irregular rows")
        blocks.append(block)
    numbers = np.concatenate(blocks)
    return Columnar.of_numbers(first, numbers) if isinstance(first, dict) else numbers


def warm_up() -> None:
    """Load the compiled loops, so that the first large body does not wait for them."""
    parse_document(b"[%b0]" % (b"0," * LARGE_BYTES), Limits())
