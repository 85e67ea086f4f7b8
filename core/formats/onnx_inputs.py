"""An ONNX graph's inputs, and their way to the matrix X. It mirrors `core/features/columns.py`."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from rsvr.core.features.columns import WEEKEND, CategoryColumn, Column, NumberColumn, TimeColumn
from rsvr.core.features.encoding import Encoding
from rsvr.core.formats.graph import Graph, Value
from rsvr.core.formats.onnx_text import Moments, read_levels, read_moments
from rsvr.core.tables.times import DAY, HOUR, IN_UTC

_MOST_NAMED_LEVELS = 20


class _Parts(NamedTuple):
    columns: list[Value]  # of X
    readable: Value


def encode(graph: Graph, encoding: Encoding) -> tuple[Value, Value]:
    """X, and the rows in which it is sure to be that of `Encoding.encode`."""
    parts = [_encode(graph, column) for column in encoding.columns]
    X = graph.op("Concat", *(column for part in parts for column in part.columns), axis=1)
    if encoding.date_and_time:
        date, time = encoding.date_and_time
        X += X.op("Gather", np.array([time]), axis=1) * (np.arange(encoding.width) == date).astype(float)
    return X, reduce(lambda first, second: first.op("And", second), (part.readable for part in parts))


def _encode(graph: Graph, column: Column) -> _Parts:
    if isinstance(column, CategoryColumn):
        return _category(graph, column)
    return _time(graph, column) if isinstance(column, TimeColumn) else _number(graph, column)


def _number(graph: Graph, column: NumberColumn) -> _Parts:
    unit = f", in {column.notation.unit}" if column.notation.unit else ""
    given = graph.input(column.name, TensorProto.DOUBLE, f"A number{unit}. NaN if missing.")
    missing = given.op("IsNaN")
    for code in column.sentinels:
        missing = missing.op("Or", given.op("Equal", code))
    columns = [missing.op("Where", column.fill, given)]
    return _Parts(_marked(columns, missing, column), _is_no_infinity(given))


def _category(graph: Graph, column: CategoryColumn) -> _Parts:
    named = ", ".join(map(repr, column.levels[:_MOST_NAMED_LEVELS]))
    more = ", …" if len(column.levels) > _MOST_NAMED_LEVELS else ""
    meaning = f"A category, as text: {named}{more}, or a new level. Empty if missing."
    positions, readable = read_levels(graph.input(column.name, TensorProto.STRING, meaning), column)
    vectors = graph.op("Gather", np.array(column.vectors), positions.op("Squeeze", np.array([1])))
    return _Parts([vectors], readable)


def _time(graph: Graph, column: TimeColumn) -> _Parts:
    seconds, stated, readable = _time_input(graph, column)
    missing = seconds.op("IsNaN")
    instants = missing.op("Where", column.fill, seconds)
    local = instants
    if column.stretches:
        instants, offsets = _placed(instants, missing.op("Where", IN_UTC, stated), column)
        local = instants + offsets
    angles = [(local - column.origin) * (2 * math.pi / period) for period in column.cycles]
    # Runtimes have a float64 sine, but not all have a cosine.
    waves = [(angle + phase).op("Sin") for angle in angles for phase in (0, math.pi / 2)]
    columns = [(instants - column.origin) / DAY, *waves]
    if column.weekend:
        weekday = (local / DAY).op("Floor").cast(TensorProto.INT64).op("Mod", np.array(7))
        columns += [weekday.op("Equal", np.array(day)).cast(TensorProto.DOUBLE) for day in WEEKEND]
    return _Parts(_marked(columns, missing, column), readable)


def _time_input(graph: Graph, column: TimeColumn) -> Moments:
    """Dates come as text, since a number would not say which clock it was read from."""
    if column.clock or column.scale == "seconds":
        meaning = "A time of day, in seconds since 00:00" if column.clock else "A time, in Unix seconds"
        given = graph.input(column.name, TensorProto.DOUBLE, f"{meaning}. NaN if missing.")
        return Moments(given, graph.op("Identity", IN_UTC), _is_no_infinity(given))
    if column.stretches:
        example = "with its offset from UTC, such as 2025-07-14T13:00:00+02:00"
    else:
        example = "on the same clock as the training rows, such as 2025-07-14 or 2025-07-14T13:00:00"
    meaning = f"A date or time, as ISO 8601 text {example}. Empty if missing."
    return read_moments(graph.input(column.name, TensorProto.STRING, meaning))


def _placed(seconds: Value, stated: Value, column: TimeColumn) -> tuple[Value, Value]:
    """As `LocalClock.place`."""
    starts, ends, offsets = np.array(column.stretches).T.copy()

    def of_stretch(values: np.ndarray, instants: Value) -> Value:
        passed = instants.op("GreaterOrEqual", np.r_[starts[1:], np.inf]).cast(TensorProto.INT64)
        return seconds.graph.op("Gather", values, passed.op("ReduceSum", np.array([1])))

    guess = seconds - of_stretch(offsets, seconds)
    instants = stated.op("IsNaN").op("Where", seconds - of_stretch(offsets, guess), seconds)
    is_before = instants.op("Less", of_stretch(starts, instants))
    is_unknown = is_before.op("Or", instants.op("GreaterOrEqual", of_stretch(ends, instants)))
    is_local = stated.op("Less", IN_UTC) if offsets.any() else stated.op("Equal", HOUR)
    if offsets.all():
        is_local = is_local.op("And", stated.op("Equal", 0).op("Not"))
    return instants, is_local.op("And", is_unknown).op("Where", stated, of_stretch(offsets, instants))


def _marked(columns: list[Value], missing: Value, column: NumberColumn | TimeColumn) -> list[Value]:
    return [*columns, missing.cast(TensorProto.DOUBLE)] if column.gaps else columns


def _is_no_infinity(numbers: Value) -> Value:
    return numbers.op("Abs").op("Equal", np.inf).op("Not")
