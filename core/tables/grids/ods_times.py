"""An ods file's times of day and durations, as cells that the reader takes.

The format has one type for both, ISO 8601's duration, and the reader drops all but one spelling of it.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

TIME_VALUE = b"office:time-value"

_ATTRIBUTES = rb"""((?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'))*+)"""
_ATTRIBUTE = re.compile(rb"""([\w:.-]+)\s*=\s*(["'])(.*?)\2""", re.DOTALL)
_GRID_TAG = re.compile(rb"<table:(?:covered-)?table(-column|-row|-cell|)(?=[\s/>])" + _ATTRIBUTES)
_STYLE_TAG = re.compile(rb"<(number:time-style|style:style)" + _ATTRIBUTES)
_IN_FULL = re.compile(rb"PT\d+H\d+M[\d.]+S").fullmatch
_LENGTH = TypeAdapter(timedelta)
_HOUR = timedelta(hours=1)


class _Time(NamedTuple):
    attribute: slice  # of the content
    sheet: int
    columns: range  # a cell may stand for several equal ones
    length: timedelta
    is_time_of_day: bool


def with_plain_times(content: bytes, styles: bytes) -> bytes:
    """A column of times of day becomes text such as 13:30:00. One with any other duration becomes hours."""
    times = list(_times(content, _clock_styles(styles + content)))
    durations = {(time.sheet, time.columns) for time in times if not time.is_time_of_day}
    pieces, done = [], 0
    for time in times:
        if any(sheet == time.sheet and _overlap(columns, time.columns) for sheet, columns in durations):
            plain = f'office:value="{round(time.length / _HOUR, 10)}"'
        else:
            plain = f'office:string-value="{_on_the_clock(time.length)}"'
        pieces += [content[done : time.attribute.start], plain.encode()]
        done = time.attribute.stop
    # What is left is no duration. As text, it is refused by name and not taken for a gap.
    return b"".join([*pieces, content[done:]]).replace(TIME_VALUE, b"office:string-value")


def _overlap(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def _clock_styles(xml: bytes) -> dict[bytes, bool]:
    """For each cell style that shows a time, whether its hours stop at 24, as those of [h]:mm do not."""
    formats, format_of = {}, {}
    for kind, text in _STYLE_TAG.findall(xml):
        attributes = _attributes(text)
        name = attributes.get(b"style:name", b"")
        if kind == b"style:style":
            format_of[name] = attributes.get(b"style:data-style-name")
        else:
            formats[name] = attributes.get(b"number:truncate-on-overflow") != b"false"
    return {style: formats[name] for style, name in format_of.items() if name in formats}


def _times(content: bytes, clock_styles: dict[bytes, bool]) -> Iterator[_Time]:
    sheet = column = 0
    style_starts: list[int] = []
    column_styles = [b""]
    for tag in _GRID_TAG.finditer(content):
        kind, text = tag.groups()
        if kind == b"":
            sheet += 1
            style_starts.clear()
            del column_styles[1:]
        if kind in (b"", b"-row"):
            column = 0
            continue
        attributes = _attributes(text)
        repeats = attributes.get(b"table:number-columns-repeated", b"")
        columns = range(column, column + (int(repeats[:9]) if repeats.isdigit() else 1))
        column = columns.stop
        if kind == b"-column":
            style_starts.append(columns.start)
            column_styles.append(attributes.get(b"table:default-cell-style-name", b""))
        elif (length := _length(attributes.get(TIME_VALUE))) is not None:
            style = attributes.get(b"table:style-name", column_styles[bisect(style_starts, columns.start)])
            is_clock = clock_styles.get(style, bool(_IN_FULL(attributes[TIME_VALUE])))
            found = next(each for each in _ATTRIBUTE.finditer(content, *tag.span(2)) if each[1] == TIME_VALUE)
            yield _Time(slice(*found.span()), sheet, columns, length, is_clock and 0 <= length / _HOUR <= 24)


def _attributes(text: bytes) -> dict[bytes, bytes]:
    return {name: value for name, _, value in _ATTRIBUTE.findall(text)}


def _length(value: bytes | None) -> timedelta | None:
    try:
        return None if value is None else _LENGTH.validate_python(value)
    except ValidationError:
        return None


def _on_the_clock(length: timedelta) -> str:
    hours, rest = divmod(length, _HOUR)
    return f"{hours:02}{str(rest).removeprefix('0')}"
