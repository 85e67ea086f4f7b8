"""The additive model of a log.

It is stiff, so it cannot absorb a fault, and it follows a calendar's sharp edges. That makes it the pilot
whose errors are scanned. It also fails in other ways than the process does, which makes it a member of the
result.
"""

import numpy as np
from scipy.ndimage import median_filter

from rsvr.core.common.arrays import Floats, Mask, spread_rows
from rsvr.core.common.scales import target_scale
from rsvr.core.fitting.auto.additive.ridge import Ridge
from rsvr.core.fitting.auto.additive.terms import Term, Terms
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.member import Member
from rsvr.core.model.products import Product

_MOST_ROWS, _MOST_PILOT_ROWS = 100_000, 20_000  # a few hundred coefficients gain nothing from more
SHORTEST_YEAR = 0.9 * 365  # days
_UPDATES = 3  # of the ridges
_HUBER_STEPS, _CAUCHY_STEPS = 3, 3
_KNEE = 3.0  # in median errors, which is two deviations of normal noise
_SLOW_PARTS = 8  # of a series: a fault that is shorter than half of one does not move its slow level


class Additive:
    """Tuned on trusted rows, and then fitted to any of them."""

    def __init__(self, trusted: Sample) -> None:
        self._rows = spread_rows(len(trusted), _MOST_ROWS)
        log = trusted.take(self._rows)
        self._centre = target_scale(log.y).centre
        self._y = log.y - self._centre
        self._weights = log.weights / log.weights.mean()
        terms = Terms.of(log)
        profile = _usual_course(terms, log)
        season = terms.season(profile)
        self._seasonal = sum(len(term.knots) for term in season)
        self._times = log.X[:, log.plan.time]
        self._ridge = Ridge(terms.inputs, [*terms.calendar(), *terms.features(profile), *season])
        self._design = self._ridge.design(log.X)
        sums = self._ridge.sums(self._design, self._y, self._weights)
        errors = self._y - self._design @ self._ridge.solve(sums)
        for _ in range(_UPDATES):
            self._ridge.tune(sums, np.mean(self._weights * errors**2) * _redundancy(errors))

    def __call__(self, allowed: Mask) -> Member:
        """From the marked rows. If they do not go round the year, it has no season."""
        allowed = allowed[self._rows]
        sums = self._ridge.sums(self._design, self._y, self._weights * allowed)
        if self._seasonal and np.ptp(self._times[allowed]) < SHORTEST_YEAR:
            sums[-1 - self._seasonal : -1] = sums[:, -1 - self._seasonal : -1] = 0
        return self._ridge.member(self._ridge.solve(sums), self._centre)


def robust_additive(log: Sample) -> Member:
    """From rows of which some are wrong. A slow level is fitted beside it, and left out of it.

    Huber's loss comes first, since under it rows that all lie far off, as Sundays may, still get their way.
    Cauchy's then stops listening to the wrong ones.
    """
    log = log.take(spread_rows(len(log), _MOST_PILOT_ROWS))
    centre, spread = target_scale(log.y)
    terms = Terms.of(log)
    ridge = Ridge(terms.inputs, [*terms.calendar(), *terms.features(_usual_course(terms, log))])
    design = ridge.design(log.X)
    errors = y = log.y - centre
    is_moving = np.diff(y, prepend=np.nan) != 0  # a solar plant's nights would show no noise at all
    for step in range(_HUBER_STEPS + _CAUCHY_STEPS):
        level = slow_level(errors, log) if step else 0.0
        errors = errors - level
        knee = _KNEE * max(float(np.median(np.abs(errors[is_moving]))), 1e-6 * spread)
        weights = 1 / (
            np.maximum(np.abs(errors) / knee, 1) if step < _HUBER_STEPS else 1 + (errors / knee) ** 2
        )
        weights *= log.weights
        variance = (knee / 2) ** 2 * _redundancy(np.clip(errors, -knee, knee))
        sums = ridge.sums(design, y - level, weights)
        coefficients = ridge.tune(sums, variance) if step else ridge.solve(sums)
        errors = y - design @ coefficients
    return ridge.member(coefficients, centre + float(np.median(errors)))


def slow_level(errors: Floats, log: Sample) -> Floats:
    """A running median, which follows a lasting change at once."""
    level = np.empty(len(errors))
    for rows in log.series:
        window = max(len(rows) // _SLOW_PARTS, 25) | 1
        is_long = len(rows) > 2 * window
        level[rows] = median_filter(errors[rows], window, mode="reflect") if is_long else 0
    return level


def _usual_course(terms: Terms, log: Sample) -> Product:
    """Of the target over the week or the day, standardised. Empty if the log has neither."""
    if (found := terms.profile_knots()) is None:
        return {}
    source, knots = found
    ridge = Ridge(terms.inputs, terms.calendar())
    design = ridge.design(log.X)
    y = np.clip(log.y, *np.quantile(log.y, [0.05, 0.95]))
    course = design @ ridge.solve(ridge.sums(design, y - y.mean(), np.ones(len(log))))
    course = (course - course.mean()) / (course.std() or 1)
    nearest = np.searchsorted(knots[1:] / 2 + knots[:-1] / 2, terms.inputs(log.X)[:, source])
    values = np.bincount(nearest, course, len(knots)) / np.maximum(
        np.bincount(nearest, minlength=len(knots)), 1
    )
    return {source: Term(source, knots, {}, is_cyclic=True).curve(values)}


def _redundancy(errors: Floats) -> float:
    """How many rows say as much as one independent row would, if the errors are autoregressive."""
    kept = np.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-300), 0, 0.99)
    return float((1 + kept) / (1 - kept))
