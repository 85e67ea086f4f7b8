"""Turns what a user says of a table's columns into what a method needs of the columns of X."""

from rsvr.core.common.arrays import LARGEST
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.features.encoding import Encoding
from rsvr.core.fitting.contract import Task
from rsvr.core.fitting.params import Params, Shape
from rsvr.core.model.kinds import MethodName
from rsvr.core.tables.names import find_column


def task_of(encoding: Encoding, method: MethodName, shape: Shape) -> Task:
    asked = [name for name in Shape.model_fields if getattr(shape, name)]
    if method != "auto" and asked:
        raise InputError(f"The option {asked[0]} needs the method 'auto', but the method is {method!r}.")
    monotone = {}
    for given, direction in shape.monotone.items():
        column = encoding.column(find_column(given, encoding.features, "monotone feature"))
        if column is None or column.kind != "number":
            raise InputError(f"The monotone feature {quote(given)} must hold numbers.")
        monotone[int(encoding.places(column.name)[0])] = 1 if direction == "up" else -1
    timeline = encoding.timeline
    times, series = encoding.places(timeline.time), encoding.places(timeline.series)
    time = int(times[0]) if len(times) and times[0] not in monotone else None
    low, high = shape.bounds or (None, None)
    return Task(
        is_ordered=timeline.is_ordered,
        time=time,
        series=int(series[-1]) if len(series) and len(times) else None,
        calendar=tuple(times[1:].tolist()),
        estimate=shape.estimate or "mean",
        monotone=monotone,
        bounds=(-LARGEST if low is None else low, LARGEST if high is None else high),
    )


def spread_widths(params: Params, encoding: Encoding) -> Params:
    """The params, with a list of widths spread over the columns that encode each feature."""
    if not isinstance(params.tau, list) or len(params.tau) == encoding.width:
        return params
    if len(params.tau) != len(encoding.features):
        raise InputError(
            f"'tau' has {len(params.tau)} widths, but the model uses {len(encoding.features)} features. "
            "Give one number, or one for each feature."
        )
    return params.model_copy(update={"tau": [params.tau[owner] for owner in encoding.owners]})
