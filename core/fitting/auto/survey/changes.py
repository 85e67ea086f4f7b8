"""A log's lasting changes. The fit sees every target as it would have been in its machine's latest state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.curve import Curve
from rsvr.core.model.drift import Changes, Clock
from rsvr.core.model.findings import Change
from rsvr.core.model.function import UNBOUNDED
from rsvr.core.model.jumps import Jump
from rsvr.core.model.link import Link

_SETTLED_SHARE = 1 / 3  # of its series: a state that has lasted so long is taken to stay
_NEAR_ROWS, _SWING_ROWS, _LAG = 81, 500, 6
_GAINS_TRIED, _GAIN_PRICE = 9, 6.0  # in log likelihood; the swings overlap, so chance gives more than usual
_COVERED = 1.645  # deviations, that a 90% interval reaches


@dataclass(frozen=True)
class States:
    """For each row, the way to its machine's latest state: `offset + gain × y`."""

    offsets: Floats
    gains: Floats

    @classmethod
    def one(cls, rows: int) -> "States":
        return cls(np.zeros(rows), np.ones(rows))

    @property
    def has_changes(self) -> bool:
        return bool(self.offsets.any() or np.ptp(self.gains))

    def steadied(self, sample: Sample) -> Sample:
        if not self.has_changes:
            return sample
        # A user's bounds are of the targets as they were read.
        return replace(
            sample, y=self.offsets + self.gains * sample.y, plan=replace(sample.plan, bounds=UNBOUNDED)
        )

    def with_changes(
        self, series: Indices, rows: Indices, changes: list[Jump], y: Floats, expected: Floats, rest: Floats
    ) -> "States":
        """Of one series' steadied targets, of which `rest` are at rest. The changes' places are in `rows`."""
        if not changes:
            return self
        offsets, gains = self.offsets.copy(), self.gains.copy()
        ends = [0, *(change.first for change in changes), len(rows)]
        for start, (first, step), end in zip(ends, changes, ends[2:], strict=False):
            around = rows[start:end]
            offset, gain = _offset_and_gain(y[around], expected[around], first - start, step, rest)
            earlier = series[series < rows[first]]
            offsets[earlier] = offset + gain * offsets[earlier]
            gains[earlier] *= gain
        return States(offsets, gains)

    def spans(self, series: Indices) -> list[Indices]:
        """The rows of each of a machine's states."""
        differs = (np.diff(self.offsets[series]) != 0) | (np.diff(self.gains[series]) != 0)
        return np.split(series, np.flatnonzero(differs) + 1)

    def changes(self, sample: Sample, steady_predictions: Callable[[Floats], Floats]) -> tuple[Change, ...]:
        found = []
        for series in sample.series:
            for before, rows in pairwise(self.spans(series)):
                steady = steady_predictions(sample.X[rows])
                then, now = (self._way_back(each[0], steady) for each in (before, rows))
                found.append(Change(int(rows[0]), now - then))
        return tuple(found)

    def served(self, sample: Sample, usable: Mask, link: Link) -> tuple[Changes | None, Curve | None]:
        """As a function has them, and the doubt that they add to a forecast, on the link's scale.

        A recent state is carried on for about as long as it has lasted. It then gives way to the usual one,
        and intervals cover both.
        """
        plan = sample.plan
        if plan.time is None or not self.has_changes:
            return None, None
        clock = Clock.around(sample.X, plan.time, plan.series)
        curves = [self._curves(sample, series, usable, clock, link) for series in sample.series]
        (knots, offsets, gains), doubts = (np.hstack(each) for each in zip(*curves, strict=True))
        changes = Changes(clock, Curve(knots, offsets), Curve(knots, gains))
        return changes, Curve(*doubts) if doubts[1].any() else None

    def _curves(
        self, log: Sample, series: Indices, usable: Mask, clock: Clock, link: Link
    ) -> tuple[Floats, Floats]:
        """One machine's knots, offsets and gains; and the knots and values of its doubt."""
        spans = self.spans(series)
        rows = np.array([(span[0], span[-1]) for span in spans]).ravel()
        knots = clock(log.X[rows])
        now, margin = knots[-1], clock.stride / 8
        first = knots[0] - log.X[rows[0], clock.time] + clock.first
        last = first + clock.stride / 2
        usual, carried, doubt = max(spans, key=lambda span: usable[span].sum()), 0.0, 0.0
        seen = usable[spans[-1]]  # a dead sensor does not show that a state lasts
        unsettled = 1 - seen.sum() / max(usable[series].sum(), 1) / _SETTLED_SHARE
        if usual is not spans[-1] and unsettled > 0:
            carried = min((now - knots[-3]) * seen.mean() / unsettled, (last - now) / 3)
            knots = np.r_[knots, now + carried, now + 2 * carried]
            rows = np.r_[rows, rows[-1], usual[0]]
            steadied = self.offsets[usual] + self.gains[usual] * log.y[usual]
            doubt = (
                float(np.median(np.abs(link.transform(steadied) - link.transform(log.y[usual])))) / _COVERED
            )
        # Past the clock's ends they come back to no change, since another machine begins there.
        knots = np.r_[first - margin, first, knots, last, last + margin]
        rows = np.r_[series[-1], rows[0], rows, rows[-1], series[-1]]
        doubts = [[now, now + carried / 10, last, last + margin], [0, doubt, doubt, 0]]
        return np.array([knots, -self.offsets[rows] / self.gains[rows], 1 / self.gains[rows]]), np.array(
            doubts
        )

    def _way_back(self, row: int, steady: Floats) -> Floats:
        return np.asarray((steady - self.offsets[row]) / self.gains[row])


def _offset_and_gain(
    y: Floats, expected: Floats, first: int, step: float, rest: Floats
) -> tuple[float, float]:
    """Of a change at row `first` of these. It is an offset, a gain about zero, or something between.

    The step fixes it at the level that the rows had there. The gain is that under which the swings on both
    sides are likeliest to follow what was expected in one way.
    A machine that rests does so at one value throughout, so its change is a gain about that.
    """
    before, after = slice(max(first - _SWING_ROWS, 0), first), slice(first, first + _SWING_ROWS)
    level = float(np.median(y[max(first - _NEAR_ROWS, 0) : first]))
    if 0 < (reached := float(np.median(y[first : first + _NEAR_ROWS]))) < level / 4:
        step = reached - level  # so near to zero, the pilot's own error would decide the gain
    if len(rest) and (above := level - (at_rest := float(np.median(rest)))) * (above + step) > 0:
        return -at_rest * step / above, 1 + step / above
    if min(level, level + step) <= 0 or min(first, len(y) - first) <= 2 * _LAG:
        return step, 1.0
    earlier, later, *foreseen = (
        values[rows][_LAG:] - values[rows][:-_LAG] for values in (y, expected) for rows in (before, after)
    )
    course = np.concatenate(foreseen)

    def cost(gain: float) -> float:
        swings = np.r_[gain * earlier, later]
        misses = swings - course * (swings @ course) / (course @ course + 1e-300)
        size = len(misses) * np.log(np.abs(misses).mean() + 1e-300) - len(earlier) * np.log(gain)
        return float(size + _GAIN_PRICE * (gain != 1))

    gain = float(min(np.geomspace(1, (level + step) / level, _GAINS_TRIED), key=cost))
    return step + level * (1 - gain), gain
