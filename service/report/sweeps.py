"""Ways to move one feature through its range, on the columns of X that encode it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.vq import vq

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.features.columns import CategoryColumn, NumberColumn, TimeColumn
from rsvr.core.features.encoding import Encoding
from rsvr.core.tables.times import DAY
from rsvr.service.report.axes import Axis, extent

_MOST_LEVELS = 6
_LEVEL_WIDTH = 0.6
_MOST_TURNS = 12  # a cycle that turns more often across a chart is a blur, and gets a chart of its own
_MONDAY = 4 * DAY  # the first one after 1970 began
_HOURS = {hour * DAY / 24: f"{hour}:00" for hour in range(0, 25, 6)}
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


def sweeps(encoding: Encoding, feature: str, X: Floats, steps: int) -> list[Sweep]:
    """Over the range of the rows X. A time can need several: its trend, and its short cycles."""
    position = encoding.features.index(feature)
    column, own = encoding.columns[position], np.flatnonzero(encoding.owners == position)
    if isinstance(column, CategoryColumn):
        return [_levels(column, own, X)]
    values = X[:, own[0]] * DAY + column.origin if isinstance(column, TimeColumn) else X[:, own[0]]
    places = np.where(X[:, own[-1]] == 1, np.nan, values) if column.gaps else values
    low, high = extent(values if np.isnan(places).all() else places[~np.isnan(places)])
    grid = np.linspace(low, high, steps)
    if isinstance(column, NumberColumn):
        return [Sweep(Axis.of_numbers(feature, low, high), grid[None], own, _settings(column, grid), places)]
    axis = Axis(feature, 0, DAY, _HOURS) if column.clock else Axis.of_times(feature, low, high)
    return _trend_and_cycles(column, Sweep(axis, grid[None], own, _settings(column, grid), places))


def _settings(column: NumberColumn | TimeColumn | CategoryColumn, values: Floats) -> Floats:
    return np.column_stack(column.expand(values))


def _levels(column: CategoryColumn, own: Indices, X: Floats) -> Sweep:
    """The commonest levels, side by side."""
    levels, _ = vq(X[:, own], np.array(column.vectors[:-1]))
    counts = np.bincount(levels, minlength=len(column.levels))
    shown = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    shown = np.array(sorted(shown, key=column.levels.__getitem__))
    slots = np.full(len(counts), np.nan)
    slots[shown] = np.arange(len(shown))
    jitter = np.random.default_rng(0).uniform(-0.4, 0.4, len(X)) * _LEVEL_WIDTH
    title = (
        column.name
        if len(shown) == len(counts)
        else f"{column.name} ({len(shown)} of {len(counts):,} levels)"
    )
    return Sweep(
        axis=Axis.of_names(title, [column.levels[level] or "(missing)" for level in shown]),
        grid=slots[shown, None] + np.array([-0.5, 0.5]) * _LEVEL_WIDTH,
        columns=own,
        settings=_settings(column, np.repeat(shown, 2).astype(np.float64)),
        places=slots[levels] + jitter,
    )


def _trend_and_cycles(column: TimeColumn, whole: Sweep) -> list[Sweep]:
    waves = {period: [1 + 2 * index, 2 + 2 * index] for index, period in enumerate(column.cycles)}
    blurred = [period for period in waves if np.ptp(whole.grid) > _MOST_TURNS * period]
    kept = np.setdiff1d(np.arange(column.width), [part for period in blurred for part in waves[period]])
    found = [replace(whole, columns=whole.columns[kept], settings=whole.settings[:, kept])]
    for period, unit, ticks in ((DAY, "time of day", _HOURS), (7 * DAY, "day of the week", _WEEKDAYS)):
        if period in blurred:
            phases = np.linspace(0, period, whole.grid.size)
            axis = Axis(f"{column.name}: {unit}", -0.04 * period, 1.04 * period, ticks)
            settings = _settings(column, _MONDAY + phases)[:, waves[period]]
            places = (whole.places - _MONDAY) % period
            found.append(Sweep(axis, phases[None], whole.columns[waves[period]], settings, places))
    return found
