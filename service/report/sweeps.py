"""Ways to move one feature through its range, on the columns of X that encode it."""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads its parts on first use, so a service that draws no report never pays for them

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.features.columns import CategoryColumn, NumberColumn, TimeColumn
from rsvr.core.features.encoding import Encoding
from rsvr.core.tables.times import DAY
from rsvr.service.report.axes import Axis, extent

_MOST_LEVELS = 16
_LEVEL_WIDTH = 0.6
_FEWEST_DECADES, _MOST_DECADES = 2, 15
_MOST_TURNS = 12  # a cycle that turns more often across a chart is a blur, and gets a chart of its own
_MONDAY = 4 * DAY  # the first one after 1970 began
_WEEKDAYS = {day * DAY: name for day, name in enumerate(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])}


@dataclass(frozen=True)
class Sweep:
    axis: Axis
    grid: Floats
    """Places on the axis, with one row for each stroke of the curve."""
    columns: Indices
    settings: Floats
    """What those columns of X hold at each place of the grid."""
    places: Floats
    """Where each given row stands on the axis; NaN if it has no place there."""

    def applied(self, background: Floats) -> Floats:
        """Each background row at each place of the grid: places vary slowest."""
        X = np.tile(background, (self.grid.size, 1))
        X[:, self.columns] = np.repeat(self.settings, len(background), axis=0)
        return X


def sweeps(encoding: Encoding, feature: str, X: Floats, flagged: Mask, steps: int) -> list[Sweep]:
    """Over the range of the rows X. A time can need several: its trend, and its short cycles."""
    position = encoding.features.index(feature)
    column, own = encoding.columns[position], np.flatnonzero(encoding.owners == position)
    if isinstance(column, CategoryColumn):
        return [_levels(column, own, X, flagged)]
    values = X[:, own[0]] * DAY + column.origin if isinstance(column, TimeColumn) else X[:, own[0]]
    places = np.where(X[:, own[-1]] == 1, np.nan, values) if column.gaps else values
    known = values if np.isnan(places).all() else places[~np.isnan(places)]
    low, high = extent(known)
    if isinstance(column, NumberColumn):
        axis = _number_axis(feature, known, low, high)
        grid = axis.steps(low, high, steps)
        return [Sweep(axis, grid[None], own, _settings(column, grid), places)]
    grid = np.linspace(low, high, steps)
    axis = Axis.of_clock(feature) if column.clock else Axis.of_times(feature, low, high)
    return _trend_and_cycles(column, Sweep(axis, grid[None], own, _settings(column, grid), places))


def _number_axis(title: str, values: Floats, low: float, high: float) -> Axis:
    """A dilution series would crowd into the corner of a straight axis."""
    above = values[values > 0]
    if 0 <= low < high and len(above):
        least, middle = np.quantile(above, [0.02, 0.5], method="lower")
        if _FEWEST_DECADES <= np.log10(high) - np.log10(least) < _MOST_DECADES and middle < high / 10:
            return Axis.of_decades(title, float(least), high, with_zero=bool(low < least / 2))
    return Axis.of_numbers(title, low, high)


def _settings(column: NumberColumn | TimeColumn | CategoryColumn, values: Floats) -> Floats:
    return np.column_stack(column.expand(values))


def _levels(column: CategoryColumn, own: Indices, X: Floats, flagged: Mask) -> Sweep:
    """Side by side. Of too many, those with flagged rows and then the commonest; the rest share a place."""
    levels, _ = scipy.cluster.vq.vq(X[:, own], np.array(column.vectors[:-1]))
    counts, faults = (np.bincount(levels, weights, len(column.levels)) for weights in (None, flagged))
    ranked = np.lexsort([-counts, -faults])
    shown = ranked if len(ranked) <= _MOST_LEVELS else ranked[: _MOST_LEVELS - 1]
    shown = np.array(sorted(shown, key=column.levels.__getitem__))
    slots = np.full(len(counts), float(len(shown)))
    slots[shown] = np.arange(len(shown))
    names = [column.levels[level] or "(missing)" for level in shown]
    if others := len(ranked) - len(shown):
        names.append(f"{others:,} others")
    jitter = np.random.default_rng(0).uniform(-0.4, 0.4, len(X)) * _LEVEL_WIDTH
    return Sweep(
        axis=Axis.of_names(column.name, names),
        grid=slots[shown, None] + np.array([-0.5, 0.5]) * _LEVEL_WIDTH,
        columns=own,
        settings=_settings(column, np.repeat(shown, 2).astype(np.float64)),
        places=slots[levels] + jitter,
    )


def _trend_and_cycles(column: TimeColumn, whole: Sweep) -> list[Sweep]:
    waves = {period: [1 + 2 * index, 2 + 2 * index] for index, period in enumerate(column.cycles)}
    if column.weekend:  # Its indicators follow the cycles, and belong to the week.
        waves[7 * DAY] += [1 + 2 * len(column.cycles), 2 + 2 * len(column.cycles)]
    blurred = [period for period in waves if np.ptp(whole.grid) > _MOST_TURNS * period]
    kept = np.setdiff1d(np.arange(column.width), [part for period in blurred for part in waves[period]])
    found = [replace(whole, columns=whole.columns[kept], settings=whole.settings[:, kept])]
    axes = {
        DAY: Axis.of_clock(f"{column.name}: time of day"),
        7 * DAY: Axis(f"{column.name}: day of the week", -0.3 * DAY, 7.3 * DAY, _WEEKDAYS),
    }
    # Cycles follow the local clock, so their axes do too.
    local, on_the_clock = column.local_times(whole.places), column.model_copy(update={"stretches": ()})
    for period, axis in axes.items():
        if period in blurred:
            phases = np.linspace(0, period - 1, whole.grid.size)
            settings = _settings(on_the_clock, _MONDAY + phases)[:, waves[period]]
            places = (local - _MONDAY) % period
            found.append(Sweep(axis, phases[None], whole.columns[waves[period]], settings, places))
    return found
