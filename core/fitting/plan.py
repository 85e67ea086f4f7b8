"""What kind of table this is, and so which route its fit takes. It is decided once, before the fit."""

import numpy as np

from rsvr.core.common.arrays import LARGEST, Floats, rises_and_falls
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.features.dataset import Dataset
from rsvr.core.features.encoding import Encoding
from rsvr.core.fitting.contract import Cycle, Plan
from rsvr.core.fitting.params import Params, Shape
from rsvr.core.model.kinds import MethodName, TableKind
from rsvr.core.tables.names import find_column
from rsvr.core.tables.times import DAY

_FEWEST_IN_SEQUENCE = 200  # fewer rows cannot show that later ones are harder
_MOST_COMPARED = 5000
_NEARER = 0.75  # of the change over many rows, that the change to the next row stays under
_PLAIN_CORRELATION = 5.0  # in standard errors


def plan_of(dataset: Dataset, method: MethodName, shape: Shape) -> Plan:
    encoding, timeline = dataset.encoding, dataset.encoding.timeline
    asked = [name for name in Shape.model_fields if getattr(shape, name)]
    if method != "auto" and asked:
        raise InputError(f"The option {asked[0]} needs the method 'auto', but the method is {method!r}.")
    monotone = _monotone_columns(encoding, shape)
    times = encoding.places(timeline.time)
    series = encoding.places(timeline.series)
    low, high = shape.bounds or (None, None)
    return Plan(
        kind=_kind(dataset),
        time=int(times[0]) if len(times) and times[0] not in monotone else None,
        series=int(series[-1]) if len(series) and len(times) else None,
        calendar=tuple(times[1:].tolist()),
        cycles=_cycles(encoding),
        readings=_readings(encoding),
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


def _monotone_columns(encoding: Encoding, shape: Shape) -> dict[int, int]:
    monotone = {}
    for given, direction in shape.monotone.items():
        column = encoding.column(find_column(given, encoding.features, "monotone feature"))
        if column is None or column.kind != "number":
            raise InputError(f"The monotone feature {quote(given)} must hold numbers.")
        monotone[int(encoding.places(column.name)[0])] = 1 if direction == "up" else -1
    return monotone


def _cycles(encoding: Encoding) -> tuple[Cycle, ...]:
    cycles = []
    for column in map(encoding.column, (encoding.timeline.time, encoding.timeline.time_of_day)):
        if column and column.kind == "time" and len(places := encoding.places(column.name)):
            for sine, period in zip(places[1::2].tolist(), column.cycles, strict=False):
                cycles.append(Cycle(period / DAY, sine, column.origin / DAY))
    return tuple(cycles)


def _readings(encoding: Encoding) -> dict[int, float]:
    return {
        int(encoding.places(column.name)[0]): column.fill if column.gaps else np.nan
        for column in encoding.columns
        if column.kind == "number" and column.name != encoding.timeline.time
    }


def _kind(dataset: Dataset) -> TableKind:
    if dataset.order.times is not None:
        return "log"
    if not dataset.encoding.timeline.is_ordered:
        return "unordered"
    return "sequence" if dataset.groups is None and _runs_in_order(dataset) else "table"


def _runs_in_order(dataset: Dataset) -> bool:
    """Whether its features, or what a line leaves of its target, go on from row to row.

    A column that is sorted, or held at one setting after another, says only how the table was laid out.
    """
    X, y = dataset.X[:_MOST_COMPARED], dataset.y[:_MOST_COMPARED]
    is_grouped = any(
        np.count_nonzero(np.diff(each)) < len(np.unique(each)) for each in dataset.levels.values()
    )
    if len(y) < _FEWEST_IN_SEQUENCE or is_grouped:
        return False
    rising, falling = np.divide(rises_and_falls(X), len(X) - 1)
    moving, turning = rising + falling, np.minimum(rising, falling)
    free = X[:, (moving > 0.5) & (turning > 0.1)]
    if not free.shape[1]:
        return False
    is_sorted = bool((turning[moving > 0] == 0).any())
    return _goes_on(free) or (not is_sorted and _errors_go_on(X, y))


def _goes_on(columns: Floats) -> bool:
    """Whether most columns change less from one row to the next than over a twentieth of the table."""
    near, far = (np.median(np.abs(columns[lag:] - columns[:-lag]), axis=0) for lag in (1, len(columns) // 20))
    return bool(np.mean(near < _NEARER * far) >= 0.5)


def _errors_go_on(X: Floats, y: Floats) -> bool:
    """By ranks, so that no wild value counts."""
    ranks = np.argsort(np.argsort(np.c_[X, y], axis=0), axis=0) - (len(y) - 1) / 2
    terms, targets = ranks[:, :-1], ranks[:, -1]
    errors = targets - terms @ np.linalg.solve(terms.T @ terms + np.eye(terms.shape[1]), targets @ terms)
    return bool(errors[1:] @ errors[:-1] * np.sqrt(len(y)) > _PLAIN_CORRELATION * (errors @ errors))
