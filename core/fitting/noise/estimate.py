"""From the middle of the link's scale to the mean, or the median, of the sound targets.

Mapping a mean back through a link gives about a median, so totals would come out low. The smearing estimate
(Duan, 1983) gives each row's mean, and a last shift makes the total of the sound rows come out right.
"""

from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.function import Bounds
from rsvr.core.model.kinds import Estimate
from rsvr.core.model.link import Link

_MOST_ROWS = 500
_SHARES = (np.arange(64) + 0.5) / 64
_BENT_SHARES = np.array([0.2, 0.95])
_NEWTON_STEPS = 4
_GAINS = (0.5, 3.0)  # a larger correction would rest on a few rows of a long tail


class Line(NamedTuple):
    gain: float = 1.0
    offset: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        return self.offset + self.gain * values


def smearing(link: Link, middles: Floats, levels: Floats, scores: Floats, estimate: Estimate) -> Line:
    """The line from a prediction to the estimate, through trusted rows' predictions and errors."""
    if estimate == "mean" and not link.bend:
        return Line()
    few = spread_rows(len(middles), _MOST_ROWS)
    middles, quantiles = middles[few], np.quantile(scores, _SHARES)
    quantiles = quantiles - quantiles.mean() if estimate == "mean" else np.median(quantiles)
    wanted = link.inverse((link.transform(middles)[:, None] + levels[few, None] * quantiles).ravel())
    rises = wanted.reshape(len(few), -1).mean(axis=1) - middles
    weights = link.derivative(middles) ** -2
    centred = middles - np.average(middles, weights=weights)
    gain = float(np.clip(1 + weights * centred @ rises / (weights * centred @ centred + 1e-300), *_GAINS))
    return Line(gain, float(np.average(rises - (gain - 1) * middles, weights=weights)))


class Totals(NamedTuple):
    """Meets the total of sound targets by a shift along the link's scale. A median has no total to meet."""

    link: Link
    bounds: Bounds

    @classmethod
    def of(cls, sound: Sample, link: Link, bounds: Bounds) -> "Totals":
        """A plainer member may predict near a logarithm's pole, so this link bends only amid the targets."""
        return cls(
            link.within(*np.quantile(sound.y, _BENT_SHARES if link.bend > 0 else 1 - _BENT_SHARES[::-1])),
            bounds,
        )

    def shift(self, middles: Floats, sound: Sample, slack: float = 0.0) -> float:
        """Of these values on that scale. It may stop short by the share `slack` of the total."""
        if sound.plan.estimate == "median":
            return 0.0
        shift, total = 0.0, sound.y.sum()
        for step in range(_NEWTON_STEPS):
            free = self.link.inverse(middles + shift)
            values = np.clip(free, *self.bounds)
            if not step:
                total = np.clip(values.sum(), total - slack * abs(total), total + slack * abs(total))
            rates = self.link.derivative(free)
            move = (total - values.sum()) / max(rates @ (values == free), rates.sum() / 10)
            shift += move / max(1, abs(move * self.link.bend))
        return float(shift)

    def line(self, predictions: Floats, sound: Sample, slack: float) -> Line:
        """The same shift, as it acts on predictions."""
        link = self.link
        shift = self.shift(link.transform(predictions), sound, slack)
        if not link.bend:
            return Line(1.0, shift)
        gain = float(np.clip(np.exp(link.bend * shift), *_GAINS))
        return Line(gain, (gain - 1) * (1 / link.bend - link.centre))
