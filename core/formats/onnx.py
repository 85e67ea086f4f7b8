"""A model as an ONNX graph of plain float64 operators, from the source columns to the prediction.

ONNX's own SVM operators hold float32, which large weights of both signs would not survive.
"""

import math
from functools import reduce
from typing import assert_never

import numpy as np

from rsvr.core.common.errors import InputError
from rsvr.core.features.columns import CategoryColumn, Column, TimeColumn
from rsvr.core.model.model import Model
from rsvr.core.model.network import Link, Network, NetworkSum
from rsvr.core.tables.times import DAY

try:
    from onnx import TensorProto
except ImportError as error:
    raise InputError("ONNX export needs the package 'onnx': install rsvr with its extra, [onnx].") from error

from rsvr.core.formats.graph import Graph, Value

OUTPUT = "predictions"


def to_onnx(model: Model) -> bytes:
    features, network = model.encoding.features, model.network
    if OUTPUT in features:
        raise InputError(f"The feature {OUTPUT!r} cannot be exported to ONNX: the output has that name.")
    graph = Graph(features)
    X = graph.op(
        "Concat", *(part for each in model.encoding.columns for part in _encode(graph, each)), axis=1
    )
    if isinstance(network, NetworkSum):
        result = _restore(reduce(Value.__add__, (_predict(X, part) for part in network.parts)), network.link)
    else:
        result = _predict(X, network)
    return bytes(graph.model(OUTPUT, result).SerializeToString())


def _encode(graph: Graph, column: Column) -> list[Value]:
    if isinstance(column, CategoryColumn):
        return [_encode_category(graph, column)]
    if isinstance(column, TimeColumn) and column.scale not in (None, "seconds"):
        raise InputError(
            f"The feature {column.name!r} cannot be exported to ONNX: it holds dates written as numbers "
            f"({column.scale}). Fit it as a number, or write it as dates."
        )
    meaning = (
        "a number" if column.kind == "number" else "seconds since " + ("00:00" if column.clock else "1970")
    )
    given = graph.input(column.name, TensorProto.DOUBLE, f"{meaning}; NaN if missing")
    missing = given.op("IsNaN")
    for code in column.sentinels if column.kind == "number" else ():
        missing = missing.op("Or", given.op("Equal", code))
    parts = [missing.op("Where", column.fill, given)]
    if isinstance(column, TimeColumn):
        instant = parts.pop()
        local = elapsed = instant - column.origin
        if column.stretches:
            starts, _, offsets = np.array(column.stretches).T
            passed = instant.op("GreaterOrEqual", np.r_[-np.inf, starts[1:]]).op(
                "Cast", to=TensorProto.DOUBLE
            )
            local = elapsed + passed @ np.diff(offsets, prepend=0)[:, None]
        angles = [local * (2 * math.pi / period) for period in column.cycles]
        # Runtimes have a float64 sine, but not all have a cosine.
        parts = [
            elapsed / DAY,
            *((angle + phase).op("Sin") for angle in angles for phase in (0, math.pi / 2)),
        ]
    return [*parts, missing.op("Cast", to=TensorProto.DOUBLE)] if column.gaps else parts


def _encode_category(graph: Graph, column: CategoryColumn) -> Value:
    texts = {"", "NA", "nan", "None"}.union(
        *({level, level.lower(), level.upper(), level.title(), f"{level}.0"} for level in column.levels)
    )
    positions = {text: column.position(text) for text in sorted(texts)}
    position = graph.input(column.name, TensorProto.STRING, "a category; empty if missing").op(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(positions),
        values_int64s=list(positions.values()),
        default_int64=len(column.levels),
    )
    return graph.op("Gather", np.array(column.vectors), position.op("Squeeze", np.array([1])))


def _predict(X: Value, network: Network) -> Value:
    points = X - network.origin
    if not network.centre_count:
        return points @ np.zeros((network.width, 1)) + network.bias
    if len(network.bend):
        bend = np.where(network.bend == 0, 1, network.bend)  # a feature with none is one that is not used
        size = (points * bend).op("Abs")
        points = (size + (size * size + 1).op("Sqrt")).op("Log") * points.op("Sign") / bend  # asinh
    points = points / network.tau
    if len(network.mixing):
        points = points @ network.mixing
    return _kernel(points, network) @ network.weights[:, None] + network.bias


def _kernel(points: Value, network: Network) -> Value:
    name = network.kernel.name
    if name in ("linear", "tanh"):
        products = points @ network.columns
        return products if name == "linear" else (products + network.kernel.offset).op("Tanh")
    # Differences, a feature at a time: one matrix product would lose the digits of short distances.
    gaps = (points.op("Gather", np.array([k]), axis=1) - column for k, column in enumerate(network.columns))
    if name == "bspline":
        return reduce(Value.__mul__, (_cubed(gap, 2) * 0.25 - _cubed(gap, 1) for gap in gaps))
    squares: Value = reduce(Value.__add__, (gap * gap for gap in gaps))
    if name == "gaussian":
        return (squares * (-0.5 * network.sharpness if len(network.sharpness) else -0.5)).op("Exp")
    if name == "matern":
        reach = (squares * 3).op("Sqrt")
        return (reach + 1) * reach.op("Neg").op("Exp")
    if name == "exponential":
        return squares.op("Sqrt").op("Neg").op("Exp")
    assert_never(name)


def _cubed(gap: Value, support: float) -> Value:
    room = (gap.op("Abs").op("Neg") + support).op("Max", 0)
    return room * room * room


def _restore(evened: Value, link: Link) -> Value:
    if abs(link.bend) * (link.high - link.low) < 1e-8:  # there is no expm1, and the link is all but straight
        return evened + link.centre
    first, last = link.even(np.array([link.low, link.high])).tolist()
    inside = evened.op("Max", first).op("Min", last)
    stretch = (inside * link.bend).op("Exp")
    return (stretch - 1) / link.bend + (evened - inside) * stretch + link.centre
