"""From the middle of the link's scale to the mean, or the median, of the sound targets.

Mapping a mean back through a link gives about a median, so totals would come out low. The smearing estimate
(Duan, 1983) gives each row's mean, and a straight line through those is folded into the function.
"""

from dataclasses import dataclass, replace

import numpy as np

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.fitting.auto.prior import Prior
from rsvr.core.fitting.auto.trust import Trust
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.target import natural_bounds
from rsvr.core.model.function import Bounds, Function
from rsvr.core.model.link import Link

_MOST_ROWS = 500
_SHARPNESS, _MARGINS = 0.2, (1.1, 10.0)
_SLACK = 1.05
_SHARES = (np.arange(64) + 0.5) / 64


@dataclass(frozen=True)
class Estimator:
    """`clip(intercept + slope × prediction, bounds)`."""

    intercept: float
    slope: float
    bounds: Bounds
    link: Link

    @classmethod
    def of(cls, prior: Prior, sample: Sample, trust: Trust) -> "Estimator":
        trusted, task = np.flatnonzero(trust.weights), sample.task
        # Past the targets a logarithm magnifies every error, so it goes on only as far as the fit is sharp.
        margin = float(np.clip(_SHARPNESS * prior.unit / np.median(trust.levels), *_MARGINS))
        link = prior.links.link(prior.values["skew"][0], margin)
        bounds = _overlap(natural_bounds(sample.y[trusted]), task.bounds)
        if task.estimate == "mean" and not link.bend:
            return cls(0.0, 1.0, bounds, link)
        few = trusted[spread_rows(len(trusted), _MOST_ROWS)]
        middles, scores = trust.predictions[few], np.quantile(trust.scores[trusted], _SHARES)
        scores = scores - scores.mean() if task.estimate == "mean" else np.median(scores)
        wanted = link.inverse((link.transform(middles)[:, None] + trust.levels[few, None] * scores).ravel())
        gains, weights = wanted.reshape(len(few), -1).mean(axis=1) - middles, link.stretch(middles) ** -2
        centred = middles - np.average(middles, weights=weights)
        slope = float(np.clip(weights * centred @ gains / (weights * centred @ centred + 1e-300), -0.5, 2))
        smeared = cls(float(np.average(gains - slope * middles, weights=weights)), 1 + slope, bounds, link)
        if task.estimate == "median":
            return smeared
        # The mean has the least squared error, so a smearing that raises it has been misled by a long tail.
        sound, held_out = sample.take(trusted), trust.predictions[trusted]
        choices = (cls(share * smeared.intercept, 1 + share * slope, bounds, link) for share in (1, 0.5, 0))
        least = np.sum((sound.y - np.clip(held_out, *bounds)) ** 2)
        chosen = next(each for each in choices if np.sum((sound.y - each(held_out)) ** 2) <= _SLACK * least)
        return chosen._adding_up(sound, held_out)

    def __call__(self, predictions: Floats) -> Floats:
        return np.clip(self.intercept + self.slope * predictions, *self.bounds)

    def folded_into(self, function: Function) -> Function:
        link, drift, slope = self.link, function.drift, self.slope
        centre, low, high = (self.intercept + slope * each for each in (link.centre, link.low, link.high))
        networks = (
            replace(each, weights=slope * each.weights, bias=slope * each.bias) for each in function.networks
        )
        if drift:
            drift = replace(drift, curve=drift.curve.times(slope), slope=slope * drift.slope)
        products = tuple(
            {number: curve.times(slope ** (1 / len(each))) for number, curve in each.items()}
            for each in function.products
        )
        link = Link(centre, link.bend / slope, low, high)
        return Function(function.inputs, tuple(networks), link, drift, self.bounds, products)

    def _adding_up(self, sound: Sample, held_out: Floats) -> "Estimator":
        """Shifted along the link's scale to meet the total, as far as the gap stands out from chance."""
        link, misses = self.link, sound.weights * (sound.y - self(held_out))
        gap, chance = misses.sum(), misses @ misses
        shift = gap * max(1 - chance / (gap**2 + 1e-300), 0) / (sound.weights @ link.stretch(held_out))
        growth = float(np.clip(shift * link.bend, -0.5 * self.slope, self.slope))
        return replace(
            self, intercept=self.intercept + growth * (1 / link.bend - link.centre), slope=self.slope + growth
        )


def _overlap(natural: Bounds, asked: Bounds) -> Bounds:
    low, high = np.clip(natural, *asked)
    return float(low), float(high)
