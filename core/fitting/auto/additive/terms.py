"""The additive model's curves: of a log's calendar, of each feature, and of a feature by the calendar."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.features.columns import WEEKEND
from rsvr.core.fitting.contract import WEEK, Cycle, Sample
from rsvr.core.model.curve import Curve
from rsvr.core.model.inputs import NO_PHASE, PHASE_TURN, Inputs, phase
from rsvr.core.model.products import Product

_DAY = 1.0
_DAY_KNOTS, _WEEK_KNOTS, _SEASON_KNOTS = 96, 168, 26  # a quarter of an hour, an hour, and two weeks apart
_FEATURE_KNOTS = 8
_TREND_DAYS = 730  # between its knots, so that it cannot follow a season
_ROWS_PER_KNOT = 3  # with fewer, one wrong row would be half of what a knot knows
_MOST_VARYING = 12  # features whose effect may vary with the calendar
_QUANTILE_ROWS = 20_000
_WILD_SHARE = 0.005  # of a feature's values, at each end


class Term(NamedTuple):
    """A curve of one input, times a fixed curve of another if it has a factor."""

    source: int
    knots: Floats
    factor: Product
    is_cyclic: bool = False
    is_centred: bool = False
    """Whether it only modulates its factor, which another term holds."""

    def curve(self, values: Floats) -> Curve:
        if not self.is_cyclic:
            return Curve(self.knots, values)
        knots = np.r_[self.knots[-1] - PHASE_TURN, self.knots, self.knots[0] + PHASE_TURN]
        return Curve(knots, np.r_[values[-1], values, values[0]])


@dataclass(frozen=True)
class Terms:
    """The inputs are the time, then the cycles' phases, then the features."""

    inputs: Inputs
    ordered: Floats
    """A sample of each input's values, sorted."""
    cycles: tuple[Cycle, ...]
    span: float
    has_trend: bool

    @classmethod
    def of(cls, log: Sample) -> "Terms":
        plan = log.plan
        sines = [cycle.sine for cycle in plan.cycles]
        columns = np.r_[plan.time, sines, np.setdiff1d(log.features, plan.calendar)].astype(np.int64)
        cosines = np.full(len(columns), NO_PHASE)
        cosines[1 : 1 + len(sines)] = np.add(sines, 1)
        inputs = replace(Inputs.of(log.X.shape[1], columns), cosines=cosines)
        ordered = np.sort(inputs(log.X[spread_rows(len(log), _QUANTILE_ROWS)]).T)
        ordered[cosines != NO_PHASE] = ordered[cosines != NO_PHASE].round(7)
        return cls(inputs, ordered, plan.cycles, float(np.ptp(ordered[0])), log.shows_a_trend)

    def calendar(self) -> list[Term]:
        day, week, terms = self._phase(_DAY), self._phase(WEEK), []
        if day:
            terms.append(self._cyclic(day, _DAY_KNOTS))
        if week and self.span >= _ROWS_PER_KNOT * WEEK:
            terms.append(self._cyclic(week, _WEEK_KNOTS))
        if week:
            level = Term(0, np.zeros(1), {})
            terms.append((terms[0] if day else level)._replace(factor={week: self._weekend(week)}))
        return terms

    def features(self, profile: Product) -> Iterator[Term]:
        """`profile` is the usual course of the week or the day, if there is one."""
        first = 1 + len(self.cycles)
        for source, values in enumerate(self.ordered[first:], first):
            low, high = np.quantile(values, [_WILD_SHARE, 1 - _WILD_SHARE], method="nearest")
            if low == high:  # a rare level's indicator
                low, high = values[[0, -1]]
            if low == high:
                continue
            knots = self._knots(np.clip(values, low, high), _FEATURE_KNOTS)
            yield Term(source, knots if len(knots) > 1 else np.array([low, high]), {})
            if len(knots) > 2:  # a line goes on past the data, for as far again as they reach
                yield Term(source, np.array([2 * low - high, 2 * high - low]), {})
            if source - first < _MOST_VARYING and len(knots) > 1:
                yield from (Term(source, knots, each, is_centred=True) for each in self._factors(profile))

    def season(self, profile: Product) -> list[Term]:
        years = [source for source, cycle in enumerate(self.cycles, 1) if cycle.days > WEEK]
        if not years:
            return []
        season = self._cyclic(years[0], _SEASON_KNOTS)
        terms = [season, *([season._replace(factor=profile, is_centred=True)] if profile else [])]
        if self.has_trend:
            count = min(int(self.span / _TREND_DAYS), _SEASON_KNOTS) + 2
            terms.append(Term(0, np.linspace(self.ordered[0, 0], self.ordered[0, -1], count), {}))
        return terms

    def profile_knots(self) -> tuple[int, Floats] | None:
        """The phase of the week, or else of the day, and its knots."""
        source = self._phase(WEEK) or self._phase(_DAY)
        return (source, self._knots(self.ordered[source], _WEEK_KNOTS)) if source else None

    def _factors(self, profile: Product) -> Iterator[Product]:
        if profile:
            yield profile
        if week := self._phase(WEEK):
            yield {week: self._weekend(week)}
        if day := self._phase(_DAY):
            turns = np.linspace(-0.5, 0.5, 25)
            for harmonic in (1, 2):
                for wave in (np.sin, np.cos):
                    yield {day: Curve(_phases(turns), wave(2 * np.pi * harmonic * turns))}

    def _weekend(self, source: int) -> Curve:
        # A tenth of a second early, so that midnight itself is on the right side of each edge.
        edges = np.array([WEEKEND[0], WEEKEND[-1] + 1]) - self.cycles[source - 1].origin - 1e-6
        begins, ends = _phases(edges / WEEK)
        inside = float(begins < ends)
        knots = np.add.outer(np.sort([begins, ends]), [0, 1e-8]).ravel()
        return Curve(knots, np.array([1 - inside, inside, inside, 1 - inside]))

    def _phase(self, days: float) -> int:
        """Its input; 0 if the log has no such cycle."""
        return next((source for source, cycle in enumerate(self.cycles, 1) if cycle.days == days), 0)

    def _cyclic(self, source: int, most: int) -> Term:
        values = self.ordered[source]
        return Term(source, self._knots(values[values > values[-1] - PHASE_TURN], most), {}, is_cyclic=True)

    def _knots(self, ordered: Floats, most: int) -> Floats:
        """Every distinct value, or quantiles of those."""
        most = int(np.clip(self.ordered.shape[1] // _ROWS_PER_KNOT, 2, most))
        distinct = np.unique(ordered)
        if len(distinct) <= most + 1:
            return distinct
        return np.unique(np.quantile(ordered, np.linspace(0, 1, most), method="nearest"))


def _phases(turns: Floats) -> Floats:
    return np.array([phase(np.sin(angle), np.cos(angle)) for angle in 2 * np.pi * turns])
