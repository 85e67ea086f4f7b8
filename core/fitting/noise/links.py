"""The links that suit a target: the scales on which its errors may be even."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.model.link import Link

_NEAR_THE_POLE = 1e-3
_MOST_SKEW = 25.0
_LINK_MARGIN = 10.0  # the link bends on for this factor past the targets, and is then straight


@dataclass(frozen=True)
class Links:
    """The links that suit some sound targets. Their skew is log(dy/dz at the highest / at the lowest)."""

    centre: float
    lowest: float
    highest: float
    least_skew: float
    most_skew: float

    @classmethod
    def of(cls, sound: Floats) -> "Links":
        lowest, highest = float(sound.min()), float(sound.max())

        def most(y: Floats) -> float:
            """The likelihood grows without limit as the logarithm's pole nears a pile, or the last target."""
            ordered = np.sort(y)
            values, counts = np.unique(ordered[: len(y) // 2 + 1], return_counts=True)
            others = ordered[ordered > values[counts.argmax() if counts.max() > len(y) / 50 + 1 else 0]]
            if not len(others):
                return 0.0
            margin = np.quantile(others, min(1.05 - len(others) / len(y), 0.5), method="lower") - y.min()
            margin = min(margin, y.min()) if y.min() > 0 else margin  # a plain logarithm is always open
            return min(float(np.log1p((highest - lowest) / margin)), _MOST_SKEW)

        return cls(float(np.median(sound)), lowest, highest, -most(-sound), most(sound))

    def link(self, skew: float, margin: float = _LINK_MARGIN) -> Link:
        if not skew or self.lowest == self.highest:
            return Link(self.centre)
        ratio = float(np.exp(skew))
        bend = (ratio - 1) / (self.highest - self.centre + ratio * (self.centre - self.lowest))
        # The derivative at each end moves on by the margin, but a mild link goes on for at most the span.
        span, pole = self.highest - self.lowest, self.centre - 1 / bend
        factors = (_NEAR_THE_POLE, margin) if skew > 0 else (margin, _NEAR_THE_POLE)
        low, high = pole + (np.array([self.lowest, self.highest]) - pole) * factors
        reach = _LINK_MARGIN * span
        return Link(self.centre, bend, max(low, self.lowest - reach), min(high, self.highest + reach))

    def skew_of(self, link: Link) -> float:
        """Of the link nearest to one that was made for other targets."""
        ends = np.maximum(1 + link.bend * (np.array([self.lowest, self.highest]) - link.centre), 1e-300)
        return float(np.clip(np.log(ends[1]) - np.log(ends[0]), self.least_skew, self.most_skew))


def logarithm(y: Floats) -> list[Link]:
    """A logarithm for targets that may hold wrong ones, if they are mostly positive and span a wide ratio."""
    positive = np.sort(y[y > 0])
    if np.mean(y >= 0) < 0.75 or len(positive) < 5:
        return []
    low, high = positive[[len(positive) // 10, -1 - len(positive) // 10]]
    if high < 2.0 * low:
        return []
    centre = float(np.median(positive))
    pole = -low * (np.mean(y == 0) > 0.02)  # zeros that are so common are real
    return [Link(centre, 1 / (centre - pole), 0 if pole else max(positive[0], 1e-9 * centre), positive[-1])]
