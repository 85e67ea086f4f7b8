"""The features that the process is given: chosen, joined by the regions' indicators, and standardised."""

from dataclasses import dataclass, replace

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.common.scales import feature_scales
from rsvr.core.model.inputs import Inputs, Region
from rsvr.core.model.network import FARTHEST

_MOST_ROWS = 4000
_DECADE = 5.0  # a feature whose upper tenth is this many times its lower one may be taken as a logarithm
_NEAR_ZERO = 20.0  # so far below the least positive value, the logarithm turns straight
_MOST_LEVELS = 40  # of a feature that was set, and not measured
_WILD = 30.0  # in spreads


@dataclass(frozen=True)
class Design:
    inputs: Inputs
    """Its bends are those of the logarithms."""
    centres: Floats
    spreads: Floats
    warpable: Mask
    """The features that are neither a logarithm nor an indicator."""
    wild: Mask
    """Those with values so far out that they must stay warped."""

    @classmethod
    def of(
        cls, X: Floats, columns: Indices, regions: tuple[Region, ...] = (), logs: bool = False
    ) -> "Design":
        """With `logs`, positive features that span a wide ratio are taken as logarithms."""
        width = X.shape[1]
        columns = np.r_[columns, width + np.arange(len(regions))]
        inputs = Inputs.of(width, columns, regions)
        if not len(columns):  # a network needs an input, so it gets one that never varies
            inputs = replace(Inputs.of(width, np.zeros(1, dtype=np.int64)), cap=X[:, :1].min(axis=0) - 1)
        values = inputs(X)
        ordered = np.sort(values[spread_rows(len(values), _MOST_ROWS)], axis=0)
        varied = np.count_nonzero(np.diff(ordered, axis=0), axis=0) > 1
        if logs:
            inputs = replace(inputs, bend=np.array([*map(_log_bend, ordered.T)]) * varied)
            values = inputs(X)
        centres, spreads = feature_scales(values)
        wild = np.abs(values - centres).max(axis=0) > _WILD * spreads
        return cls(inputs, centres, spreads, varied & (inputs.bend == 0), wild)

    @property
    def width(self) -> int:
        return len(self.centres)

    @property
    def has_logs(self) -> bool:
        return bool(self.inputs.bend.any())

    def standardised(self, X: Floats) -> Floats:
        return np.clip((self.inputs(X) - self.centres) / self.spreads, -FARTHEST, FARTHEST)


def logarithmic_spacing(X: Floats) -> float:
    """The most that even ratios gain over even steps, as the law of a feature's levels: a log ratio a level.

    Someone who spaces doses by ratios expects the response to be smooth in their logarithm.
    """
    gains = [0.0]
    for ordered in np.sort(X[spread_rows(len(X), _MOST_ROWS)], axis=0).T:
        if _log_bend(ordered) and 3 < len(levels := np.log(np.unique(ordered[ordered > 0]))) <= _MOST_LEVELS:
            gains.append(levels[-1] - np.log(np.ptp(levels)) - levels.mean())
    return float(max(gains))


def _log_bend(ordered: Floats) -> float:
    positive = ordered[ordered > 0]
    if ordered[0] < 0 or len(positive) < 0.75 * len(ordered):
        return 0.0
    if positive[-1 - len(positive) // 10] < _DECADE * positive[len(positive) // 10]:
        return 0.0
    # A blank then lies a little below the lowest standard.
    return float((_NEAR_ZERO if ordered[0] > 0 else 1.0) / max(positive[0], 1e-12 * positive[-1]))
