"""Where a JSON text may be cut, and how its rows are laid out. Libraries do the reading and checking."""

import numpy as np
from numpy.typing import NDArray

from rsvr.core.common.arrays import Indices
from rsvr.core.common.jit import jit

Codes = NDArray[np.uint8]

_BLANK, _QUOTE, _BACKSLASH, _COMMA, _COLON = b' "\\,:'
_OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"
_BLOCK = 16 << 10


@jit
def find_cuts(text: Codes, piece: int, long: int, deepest: int) -> tuple[Indices, int]:
    """For each list of over `long` bytes that is no item of a list, pairs of its start and a place to cut it.

    The places are commas about `piece` bytes apart, and last its end. `long` is at most `piece`.
    Also gives the depth of the nesting, and stops once that passes `deepest`.
    """
    cuts = [(0, 0)]  # tells numba the type
    starts, last_cuts = np.zeros(deepest + 2, np.int64), np.zeros(deepest + 2, np.int64)
    in_list = np.zeros(deepest + 2, np.bool_)
    depth = reached = done = 0
    while done < len(text):
        marks, done = _next_marks(text, done)
        for at in marks:
            code = text[at]
            if (code == _OPEN_LIST) | (code == _OPEN_OBJECT):
                depth += 1
                starts[depth], last_cuts[depth], in_list[depth] = at, at, code == _OPEN_LIST
                reached = max(reached, depth)
                if depth > deepest:
                    return np.array(cuts)[:0], reached
            elif code != _COLON and depth > 0:
                due = at - last_cuts[depth] > piece if code == _COMMA else at - starts[depth] > long
                if due and in_list[depth] and not in_list[depth - 1]:
                    cuts.append((starts[depth], at))
                    last_cuts[depth] = at
                depth -= code != _COMMA
    return np.array(cuts)[1:], reached


@jit
def separate_layout(text: Codes) -> tuple[Codes, Codes]:
    """The text with lists of values in place of its objects; and its keys and punctuation alone."""
    values, layout = text.copy(), np.empty_like(text)
    size = start = done = 0
    while done < len(text):
        marks, done = _next_marks(text, done)
        for at in marks:
            code = text[at]
            if code == _COLON:
                for place in range(start, at):
                    layout[size], values[place] = text[place], _BLANK
                    size += 1
                values[at] = _BLANK
            elif code != _COMMA:
                values[at] = _OPEN_LIST if (code == _OPEN_LIST) | (code == _OPEN_OBJECT) else _CLOSE_LIST
            layout[size] = code
            size, start = size + 1, at + 1
    return values, layout[:size]


@jit
def _next_marks(text: Codes, start: int) -> tuple[Indices, int]:
    """The places of one block's brackets, commas and colons outside strings; and the start of the next."""
    block = text[start : start + _BLOCK]
    chosen = np.empty(len(block), np.uint8)
    for at in range(len(block)):  # apart from the next loop, so that it vectorises
        code, curly = block[at], np.uint8(block[at] | 32)  # one bit tells [ from {
        brackets = (curly == _OPEN_OBJECT) | (curly == _CLOSE_OBJECT)
        chosen[at] = brackets | (code == _COMMA) | (code == _COLON) | (code == _QUOTE)
    places, found = np.empty(len(block) + 1, np.int64), np.uint64(0)
    for at in range(len(block)):
        places[found] = start + at
        found += chosen[at]

    kept, done = 0, start
    for at in places[:found]:
        if at < done:
            continue
        if text[at] == _QUOTE:
            done = at + 1
            while done < len(text) and text[done] != _QUOTE:
                done += 2 if text[done] == _BACKSLASH else 1
            done += 1
        else:
            places[kept] = at
            kept += 1
    return places[:kept], max(done, start + _BLOCK)
