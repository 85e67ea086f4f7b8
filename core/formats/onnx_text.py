"""Reading text in an ONNX graph, which has no operator that trims, folds case or parses a date."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from rsvr.core.features.columns import CategoryColumn
from rsvr.core.features.levels import PLAIN_LETTERS, spellings_of
from rsvr.core.formats.graph import Value
from rsvr.core.tables.times import DAY, HOUR, IN_UTC, NO_ZONE

_MARCH_OF_YEAR_0 = -719_468  # in days since 1970
_HOURS_AND_MINUTES = "([01][0-9]|2[0-3]):[0-5][0-9]"
_CLOCK = rf"{_HOURS_AND_MINUTES}(:[0-5][0-9](\.[0-9]{{1,9}})?)?"
_OFFSET = "[-+][01][0-9]:[0-5][0-9]"
_MOMENT = f"[12][0-9]{{3}}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T ]{_CLOCK}(Z|{_OFFSET})?)?"


class Moments(NamedTuple):
    """As `read_times` gives them."""

    seconds: Value
    offsets: Value
    readable: Value


def read_levels(text: Value, column: CategoryColumn) -> tuple[Value, Value]:
    """Each cell's position among the levels, and whether that is sure to be the one that `predict` finds."""
    positions = {spelling: column.position(spelling) for spelling in sorted(spellings_of(column.levels))}
    bare = _single_spaced(text, most_words=max(len(spelling.split()) for spelling in positions))
    whole, _ = _split(bare, ".", 2)
    bare = _matches(bare, r"-?[0-9]+\.0+").op("Where", whole, bare)
    found = bare.op(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(positions),
        values_int64s=list(positions.values()),
        default_int64=-1,
    )
    is_listed = found.op("GreaterOrEqual", np.array(0))
    is_sure = is_listed.op("Or", _matches(bare, f"[{PLAIN_LETTERS}]*"))
    return is_listed.op("Where", found, np.array(len(column.levels))), is_sure


def read_moments(text: Value) -> Moments:
    """In ISO 8601. An empty cell is readable, and its seconds are NaN."""
    is_moment = _matches(text, _MOMENT)
    is_empty = _matches(text, " *")
    moment = is_moment.op("Where", text, _text("1970-01-01"))
    date, after_t = _split(moment, "T", 2)
    date, after_space = _split(date, " ", 2)
    rest = after_t.op("StringConcat", after_space)
    days, exists = _days(date)
    local, _ = _split(rest, "Z", 2)
    local, ahead = _split(local, "+", 2)
    local, behind = _split(local, "-", 2)
    offset = _seconds(ahead) - _seconds(behind)
    unstated = _matches(rest, ".*Z").op("Where", IN_UTC, NO_ZONE)
    return Moments(
        seconds=is_empty.op("Where", np.nan, days * DAY + _seconds(local) - offset),
        offsets=_matches(rest, f".*{_OFFSET}").op("Where", offset, unstated),
        readable=is_moment.op("And", exists).op("Or", is_empty),
    )


def _matches(text: Value, pattern: str) -> Value:
    return text.op("RegexFullMatch", pattern=pattern)


def _days(date: Value) -> tuple[Value, Value]:
    """Since 1970, and whether the month has such a day."""
    year, month, day = map(_number, _split(date, "-", 3))
    months = year * 12 + month - 3
    days = _first_day(months) + day - 1
    return days, days.op("Less", _first_day(months + 1))


def _first_day(months: Value) -> Value:
    """Months count from March of the year 0, so that a leap day ends its year."""
    years = (months / 12).op("Floor")
    leap_days = (years / 4).op("Floor") - (years / 100).op("Floor") + (years / 400).op("Floor")
    in_year = (((months - years * 12) * 153 + 2) / 5).op("Floor")  # five months have 153 days
    return years * 365 + leap_days + in_year + _MARCH_OF_YEAR_0


def _seconds(clock: Value) -> Value:
    hours, minutes, seconds = map(_number, _split(clock, ":", 3))
    return hours * HOUR + minutes * 60 + seconds


def _number(digits: Value) -> Value:
    """0 if there are none."""
    return digits.graph.op("StringConcat", _text("0"), digits).cast(TensorProto.DOUBLE)


def _single_spaced(text: Value, most_words: int) -> Value:
    """With no spaces at the ends, and one between words. Words past `most_words` stay as they are."""
    joined, *words = _split(text, "", most_words + 1)
    for word in words:
        longer = joined.op("StringConcat", _text(" ")).op("StringConcat", word)
        joined = word.op("Equal", _text("")).op("Where", joined, longer)
    return joined


def _split(text: Value, separator: str, count: int) -> list[Value]:
    """That many pieces, of which the last may be empty. With no separator, runs of spaces part them."""
    cells = text.op("Squeeze", np.array([1]))
    pieces = cells.op("StringSplit", outputs=2, delimiter=separator, maxsplit=count - 1)
    blanks = text.graph.op("Expand", np.full((1, count), "", dtype=object), text.op("Shape"))
    padded = pieces.op("Concat", blanks, axis=1)
    return [padded.op("Gather", np.array([place]), axis=1) for place in range(count)]


def _text(constant: str) -> np.ndarray:
    return np.array([[constant]], dtype=object)
