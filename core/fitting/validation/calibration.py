"""From held-out errors to the laws that a model judges by."""

import numpy as np
from scipy.special import stdtrit

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.fitting.noise.law import fit_noise
from rsvr.core.fitting.noise.mixture import with_fault_share
from rsvr.core.fitting.noise.residuals import Residuals
from rsvr.core.model.curve import Curve
from rsvr.core.model.link import Link
from rsvr.core.model.mixture import Mixture
from rsvr.core.model.noise import Noise

_COVERAGES = np.r_[0:0.99:0.01, 0.99:0.9995:0.001]
_MOST_ROWS = 50_000
_PRIOR_ROWS = 5
_SURE = 0.99


def calibrate(
    residuals: Residuals, link: Link, columns: Indices, fault_share: float, are_sound: bool = False
) -> Noise:
    """At least `fault_share` of the rows that it will judge are taken to be wrong."""
    fit = fit_noise(residuals, link, columns)
    few = residuals.at_most(_MOST_ROWS)
    scores, doubt = fit.judge(few.unrounded().take(few.informative))
    order = np.argsort(scores)
    # Each row counts as far as it is trusted: a cut would take the noise's own tail away.
    trust = np.ones(len(order)) if are_sound else (1 - doubt[order]) * (doubt[order] < _SURE)
    below = _margins(fit.mixture, -1, scores[order], trust)
    above = _margins(fit.mixture, 1, scores[order], trust)
    return Noise(fit.level, with_fault_share(fit.mixture, fault_share), below, above)


def _margins(mixture: Mixture, sign: int, scores: Floats, trust: Floats) -> Curve:
    """How far a central interval reaches to one side, for each coverage. The scores are in rising order."""
    count, tails, inwards = trust.sum(), (1 - _COVERAGES) / 2, slice(None, None, -sign)
    # The mean over one row's worth of trust, so that a fault, which has next to none, has next to no say.
    ranks = np.minimum(tails * (count + 1), count)
    masses, sums = (np.r_[0, np.cumsum(each[inwards])] for each in (trust, sign * trust * scores))
    window = np.minimum(ranks, 1)
    seen = (np.interp(ranks, masses, sums) - np.interp(ranks - window, masses, sums)) / window
    # A quantile is only as sure as the count of rows beyond it; the fitted law makes up the rest.
    law, beyond = sign * _quantiles(mixture, (1 + sign * _COVERAGES) / 2), count * tails
    margins = law + (seen - law) * beyond / (beyond + _PRIOR_ROWS)
    return Curve(_COVERAGES, np.maximum.accumulate(np.maximum(margins, 0)))


def _quantiles(mixture: Mixture, shares: Floats) -> Floats:
    below, above = mixture.below.scale, mixture.above.scale
    split = below / (below + above)
    halves = np.where(shares < split, shares / split / 2, 1 - (1 - shares) / (1 - split) / 2)
    scales = np.where(shares < split, below, above)
    return np.asarray(mixture.mode + stdtrit(mixture.degrees, halves) * scales)
