"""A model as an ONNX graph of plain float64 operators, from the source columns to the prediction.

ONNX's own SVM operators hold float32, which large weights of both signs would not survive.
"""

from functools import reduce
from typing import Any, assert_never

import numpy as np

from rsvr.core.common.arrays import LARGEST
from rsvr.core.common.errors import InputError
from rsvr.core.model.curve import Curve
from rsvr.core.model.drift import Clock
from rsvr.core.model.function import Function
from rsvr.core.model.inputs import NO_PHASE, Inputs
from rsvr.core.model.link import Link
from rsvr.core.model.member import Member
from rsvr.core.model.model import Model
from rsvr.core.model.network import FARTHEST, Network

try:
    from onnx import TensorProto
except ImportError as error:
    raise InputError("ONNX export needs the package 'onnx': install rsvr with its extra, [onnx].") from error

from rsvr.core.formats.graph import Graph, Value
from rsvr.core.formats.onnx_inputs import encode

OUTPUT = "predictions"
_OUTPUT_MEANING = "The prediction. NaN for a row with a cell that the graph cannot read."


def to_onnx(model: Model) -> bytes:
    features = model.encoding.features
    if OUTPUT in features:
        raise InputError(f"The feature {OUTPUT!r} cannot be exported to ONNX: the output has that name.")
    graph = Graph(features)
    X, readable = encode(graph, model.encoding)
    predictions = readable.op("Where", _function(X, model.function), np.nan)
    return bytes(graph.model(OUTPUT, predictions, _OUTPUT_MEANING).SerializeToString())


def _function(X: Value, function: Function) -> Value:
    values = reduce(Value.__add__, (_member(X, member) for member in function.members))
    if drift := function.drift:
        times = _columns(X, [drift.clock.time]).op("Max", -FARTHEST).op("Min", FARTHEST)
        moved = _interpolate(_places(X, drift.clock), drift.curve) + times * drift.slope
        values = _inverse(_transform(values, drift.link) + moved, drift.link)
    if changes := function.changes:
        places = _places(X, changes.clock)
        values = _interpolate(places, changes.offsets) + _interpolate(places, changes.gains) * values
    return values.op("Max", function.bounds[0]).op("Min", function.bounds[1])


def _member(X: Value, member: Member) -> Value:
    inputs = _inputs(X, member.inputs)
    parts = [_predict(inputs, network) for network in member.networks]
    for product in member.products:
        factors = (_interpolate(_columns(inputs, [number]), curve) for number, curve in product.items())
        parts.append(reduce(Value.__mul__, factors))
    return _inverse(reduce(Value.__add__, parts), member.link)


def _as_float(truth: Value) -> Value:
    return truth.op("Cast", to=TensorProto.DOUBLE)


def _columns(X: Value, columns: Any) -> Value:
    return X.op("Gather", np.array(columns), axis=1)


def _inputs(X: Value, inputs: Inputs) -> Value:
    indicators = []
    for region in inputs.regions:
        values = _columns(X, region.columns)
        inside = values.op("Greater", region.low).op("And", values.op("LessOrEqual", region.high))
        indicators.append(_as_float(inside).op("ReduceMin", axes=[1]))
    chosen = _columns(X.op("Concat", *indicators, axis=1), inputs.columns)
    if (is_phase := inputs.cosines != NO_PHASE).any():
        cosines = _columns(X, np.maximum(inputs.cosines, 0))
        way = (cosines / (chosen.op("Abs") + cosines.op("Abs")).op("Max", 1e-300)).op("Neg") + 1
        phases = chosen.op("GreaterOrEqual", 0).op("Where", way, way.op("Neg"))
        chosen = X.graph.op("Where", is_phase, phases, chosen)
    offsets = chosen.op("Max", inputs.floor).op("Min", inputs.cap) - inputs.origin
    if not inputs.bend.any():
        return offsets
    bend = np.where(inputs.bend == 0, 1, inputs.bend)
    size = (offsets * bend).op("Abs").op("Min", 1e150)
    warped = (size + (size * size + 1).op("Sqrt")).op("Log") * offsets.op("Sign") / bend  # asinh
    return X.graph.op("Where", inputs.bend == 0, offsets, warped)


def _places(X: Value, clock: Clock) -> Value:
    places = _columns(X, [clock.time]).op("Max", clock.first).op("Min", clock.last)
    return places if clock.series is None else places + _columns(X, [clock.series]) * clock.stride


def _interpolate(places: Value, curve: Curve) -> Value:
    """By a binary search that is written out, since no operator searches."""
    graph, knots = places.graph, curve.knots
    places = places.op("Max", knots[0]).op("Min", knots[-1])
    depth = len(knots).bit_length()
    padded = graph.op("Identity", np.r_[knots, np.full(2**depth - len(knots), LARGEST)])
    piece = (places * 0).op("Cast", to=TensorProto.INT64)
    for step in 2 ** np.arange(depth)[::-1]:
        further = piece + np.array(step)
        piece = padded.op("Gather", further).op("LessOrEqual", places).op("Where", further, piece)
    slopes = np.r_[np.diff(curve.values) / np.maximum(np.diff(knots), 1e-300), 0]
    start, slope = (graph.op("Gather", each, piece) for each in (curve.values, slopes))
    return start + slope * (places - padded.op("Gather", piece))


def _predict(X: Value, network: Network) -> Value:
    points = X - network.origin
    if not network.centre_count:
        return points @ np.zeros((network.width, 1)) + network.bias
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
    gaps = (_columns(points, [k]) - column for k, column in enumerate(network.columns))
    if name == "bspline":
        return reduce(Value.__mul__, (_cubed(gap, 2) * 0.25 - _cubed(gap, 1) for gap in gaps))
    squares: Value = reduce(Value.__add__, (gap * gap for gap in gaps))
    if name == "gaussian":
        return (squares * (-0.5 * network.sharpness if len(network.sharpness) else -0.5)).op("Exp")
    if name == "matern":
        distance = (squares * 3).op("Sqrt")
        return (distance + 1) * distance.op("Neg").op("Exp")
    if name == "exponential":
        return squares.op("Sqrt").op("Neg").op("Exp")
    assert_never(name)


def _cubed(gap: Value, support: float) -> Value:
    room = (gap.op("Abs").op("Neg") + support).op("Max", 0)
    return room * room * room


def _is_straight(link: Link) -> bool:
    """All but: there is no log1p or expm1, so a slighter bend would only add rounding."""
    return abs(link.bend) * (link.high - link.low) < 1e-8


def _transform(y: Value, link: Link) -> Value:
    if _is_straight(link):
        return y - link.centre
    inside = y.op("Max", link.low).op("Min", link.high)
    derivative = (inside - link.centre) * link.bend + 1
    return derivative.op("Log") / link.bend + (y - inside) / derivative


def _inverse(z: Value, link: Link) -> Value:
    if _is_straight(link):
        return z + link.centre
    first, last = link.transform(np.array([link.low, link.high])).tolist()
    inside = z.op("Max", first).op("Min", last)
    derivative = (inside * link.bend).op("Exp")
    return (derivative - 1) / link.bend + (z - inside) * derivative + link.centre
