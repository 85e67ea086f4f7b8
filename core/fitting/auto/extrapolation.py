"""Chooses how a log is carried on past its end, and by which members, by what served at earlier origins."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.fitting.auto.process.drift import Extrapolation, drift_of
from rsvr.core.fitting.auto.process.prior import Prior
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise.estimate import Totals
from rsvr.core.model.member import Member

_MOST_PAST, _MOST_LATER = 1500, 1000
_CAUTION, _CAUTIONS = 4.0, (0.003, 0.4)
_FAVOUR = 4  # the power of its error by which a choice loses weight
_TREND_RATIOS = (0.42, 0.52)  # of its bias to a level forecast's: a trend counts whole, and not at all


class Origin(NamedTuple):
    past: Sample
    later: Sample
    """In the order of time, whatever their series."""
    past_predictions: Floats
    """A row for each member."""
    later_predictions: Floats

    @classmethod
    def of(cls, trusted: Sample, fitted: Mask, later: Indices, members: list[Member]) -> "Origin":
        past = np.flatnonzero(fitted)
        later = later[spread_rows(len(later), _MOST_LATER)]
        later = later[np.argsort(trusted.X[later, trusted.plan.time], kind="stable")]
        parts = trusted.take(past[spread_rows(len(past), _MOST_PAST)]), trusted.take(later)
        return cls(*parts, *(np.array([member.predict(part.X) for member in members]) for part in parts))


@dataclass(frozen=True)
class Rehearsal:
    prior: Prior
    totals: Totals
    origins: list[Origin]

    def errors(self, weights: Floats, onward: Extrapolation) -> list[Floats]:
        """At each origin, of the members under these weights."""
        errors = []
        for past, later, past_predictions, later_predictions in self.origins:
            predictions = weights @ later_predictions
            if self.prior.clock:
                drift = drift_of(self.prior, past, weights @ past_predictions, self.totals, onward)
                predictions = drift.applied(predictions, later.X)
            errors.append(later.y - np.clip(predictions, *self.totals.bounds))
        return errors

    def best_extrapolation(self, weights: Floats) -> Extrapolation:
        """Each choice counts as far as the origins favour it. A trend must help much, at all but one."""
        if self.prior.clock is None or len(self.origins) < 2:
            return Extrapolation()
        level = self._blend(weights, [Extrapolation(0), Extrapolation(1)])
        sloped = self._blend(weights, [Extrapolation(trend=1), Extrapolation(recent_trend=1)])
        without, with_trend = (
            np.array([*map(_bias, self.errors(weights, each))]) for each in (level, sloped)
        )
        support = np.interp(with_trend.sum() / without.sum(), _TREND_RATIOS, (1, 0))
        support *= np.sum(with_trend > without) < 2
        return _mixed([level, sloped], np.array([1 - support, support]))

    def caution(self, weights: Floats, onward: Extrapolation) -> float:
        """What chance may gain a member. The more of the error lasts, the less a few origins can tell."""
        errors = self.errors(weights, onward)
        lasting = np.mean([_bias(each) ** 2 for each in errors]) / (
            np.mean(np.concatenate(errors) ** 2) + 1e-300
        )
        return float(np.clip(_CAUTION * lasting, *_CAUTIONS))

    def _blend(self, weights: Floats, choices: list[Extrapolation]) -> Extrapolation:
        sizes = np.array([sum(np.abs(each).mean() for each in self.errors(weights, one)) for one in choices])
        return _mixed(choices, ((sizes.min() + 1e-300) / (sizes + 1e-300)) ** _FAVOUR)


def _bias(errors: Floats) -> float:
    """The size of the error that lasts, which is all that a trend can mend."""
    return float(np.mean([abs(half.mean()) for half in np.array_split(errors, min(2, len(errors)))])) + 1e-300


def _mixed(choices: list[Extrapolation], weights: Floats) -> Extrapolation:
    return Extrapolation(*np.average(choices, axis=0, weights=weights).tolist())
