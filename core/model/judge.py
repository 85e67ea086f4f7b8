"""How large an error is normal for a row: the source of both verdicts and intervals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.features.encoding import Encoded
from rsvr.core.features.sentinels import is_sentinel
from rsvr.core.model.curve import Curve
from rsvr.core.model.domain import Domain
from rsvr.core.model.drift import Clock
from rsvr.core.model.events import Persistence
from rsvr.core.model.function import Bounds
from rsvr.core.model.link import Link
from rsvr.core.model.noise import Noise, errors_of
from rsvr.core.model.posterior import Posterior
from rsvr.core.model.summary import ScoreOptions

_JUDGED_COVERAGE = 0.99

_MOST_REMOTE = 1e6


@dataclass(frozen=True)
class Widening:
    """What adds to the noise level, in quadrature, where a row is unlike the training rows."""

    posterior: Posterior | None
    per_remoteness: float
    unseen_interval: float
    """The least, for a row with a category or a gap that training never had."""
    unseen_verdict: float

    def at(self, X: Floats, remoteness: Floats) -> Floats:
        widening = self.per_remoteness * np.minimum(remoteness, _MOST_REMOTE)
        if self.posterior is not None and len(remote := remoteness.nonzero()[0]):
            widening[remote] += self.posterior.excess_deviation(X[remote])
        return widening


@dataclass(frozen=True)
class Forecast:
    """The errors of rows that have no training row near them in time."""

    noise: Noise
    clock: Clock | None
    """With none, every new row counts as later."""
    horizon: Curve
    """For each place on the clock, how far it is from that machine's training rows; 0 among them."""
    growth: Curve
    """For each horizon, a factor on the noise level."""
    doubt: Curve | None = None
    """For each place on the clock, what adds to that level since a recent change may not last."""


@dataclass(frozen=True)
class NewGroups:
    """The errors of rows from a group that training never had."""

    noise: Noise
    are_unseen: bool
    """Whether the group is a feature, so that such rows show. If not, every new row counts as one."""


class Weighed(NamedTuple):
    """Every field is of floats, so that one matrix can hold them all."""

    score: Floats
    """Signed, and NaN for a row with no target."""
    probability: Floats
    outlier: Floats
    lower: Floats
    upper: Floats
    covered: Floats
    """By the interval that the options ask for."""
    level: Floats
    """In the target's units."""


@dataclass(frozen=True)
class Judge:
    domain: Domain
    link: Link
    usual: Bounds
    """The range of the sound targets."""
    sentinel_probability: float
    """The least, of a zero or a sentinel that lies outside that range and outside its interval."""
    zero_score: float
    """Past it, a zero counts as such even where zeros are usual: a machine that stands when it should run."""
    widening: Widening
    persistence: Persistence
    noise: Noise
    """Of rows like the training rows."""
    forecast: Forecast | None = None
    new_groups: NewGroups | None = None

    @property
    def noises(self) -> list[Noise]:
        return [self.noise, *(each.noise for each in (self.forecast, self.new_groups) if each)]

    def interval(self, rows: Encoded, predictions: Floats, remoteness: Floats, coverage: float) -> Floats:
        """The lower and the upper bounds."""
        bounds, widening = np.empty((2, len(predictions))), self.widening.at(rows.X, remoteness)
        for noise, chosen, levels in self._laws(rows, predictions, widening, self.widening.unseen_interval):
            bounds[:, chosen] = _bounds(noise, self.link, predictions[chosen], levels, coverage)
        return bounds

    def weigh(
        self, rows: Encoded, y: Floats, predictions: Floats, options: ScoreOptions, as_trained: bool = False
    ) -> Weighed:
        """With `as_trained`, these are the training rows themselves."""
        results = np.empty((len(Weighed._fields), len(y)))
        sentinels = is_sentinel(y, self.usual, zero=True)
        from_zero = np.abs(self.link.transform(predictions) - self.link.transform(np.zeros(1)))
        widening = self.widening.at(rows.X, self.domain.remoteness(rows.X))
        laws = self._laws(rows, predictions, widening, self.widening.unseen_verdict, as_trained)
        for noise, chosen, levels in laws:
            stands = (y[chosen] == 0) & (from_zero[chosen] > self.zero_score * levels)
            least = self.sentinel_probability * (sentinels[chosen] | stands)
            weighed = weigh(noise, self.link, y[chosen], predictions[chosen], levels, options, least)
            results[:, chosen] = weighed
        return Weighed(*results)

    def _laws(
        self, rows: Encoded, predictions: Floats, widening: Floats, if_unseen: float, as_trained: bool = False
    ) -> Iterator[tuple[Noise, Mask | slice, Floats]]:
        """Each law that applies, the rows that it applies to, and their noise levels."""
        X, forecast, new_groups = rows.X, self.forecast, self.new_groups
        widening = np.maximum(widening, if_unseen * rows.unseen)
        if as_trained or not (forecast or new_groups):
            yield self.noise, slice(None), np.hypot(self.noise.level(X, predictions), widening)
            return
        left, ones = np.ones(len(X), dtype=np.bool_), np.ones(len(X))
        laws = [(self.noise, left, ones, widening)]
        if forecast:
            places = forecast.clock(X) if forecast.clock else ones
            horizons = forecast.horizon(places)
            added = np.hypot(widening, forecast.doubt(places)) if forecast.doubt else widening
            laws.append((forecast.noise, horizons > 0, forecast.growth(horizons), added))
        if new_groups:  # its errors were measured on rows just as unseen
            new = rows.unseen if new_groups.are_unseen else left
            laws.append((new_groups.noise, new, ones, widening * (not new_groups.are_unseen)))
        for noise, wanted, growth, added in reversed(laws):
            if rows_taken := np.count_nonzero(taken := wanted & left):
                chosen = slice(None) if rows_taken == len(X) else taken  # a slice copies nothing
                levels = growth[chosen] * noise.level(X[chosen], predictions[chosen])
                yield noise, chosen, np.hypot(levels, added[chosen])
                if rows_taken == len(X):
                    return
                left = left & ~wanted


def _bounds(
    noise: Noise, link: Link, predictions: Floats, levels: Floats, coverage: float
) -> tuple[Floats, Floats]:
    middle, (below, above) = link.transform(predictions), noise.margins(coverage)
    lower, upper = link.inverse(middle - below * levels), link.inverse(middle + above * levels)
    return np.minimum(lower, predictions), np.maximum(upper, predictions)  # whatever the link's rounding


def weigh(
    noise: Noise,
    link: Link,
    y: Floats,
    predictions: Floats,
    levels: Floats,
    options: ScoreOptions,
    least: Floats | float = 0.0,
) -> Weighed:
    """`least` is the least probability of a row that lies outside the judged interval."""
    errors = errors_of(y, predictions, link, levels)
    scores, probability = errors.linked / levels, noise.mixture.probability(errors, levels)

    def is_outside(coverage: float) -> Mask:
        below, above = noise.margins(coverage)
        return (scores < -below) | (scores > above)

    probability = np.maximum(probability, least * is_outside(_JUDGED_COVERAGE))
    if options.side is not None:
        probability[(scores > 0) if options.side == "low" else (scores < 0)] = 0
    if options.false_alarms is None:
        outlier = probability > 0.5
    elif options.side is None:
        outlier = is_outside(1 - options.false_alarms)
    else:
        outlier = is_outside(1 - 2 * options.false_alarms) & ((scores < 0) == (options.side == "low"))
    lower, upper = _bounds(noise, link, predictions, levels, _JUDGED_COVERAGE)
    covered, level = ~is_outside(options.interval), levels * link.derivative(predictions)
    return Weighed(scores, probability, outlier.astype(float), lower, upper, covered.astype(float), level)
