"""From held-out errors to the laws that a model judges by."""

import numpy as np
from scipy.special import stdtrit

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.fitting.links import logarithm
from rsvr.core.fitting.mixture_fit import with_fault_share
from rsvr.core.fitting.noise_fit import fit_noise
from rsvr.core.fitting.residuals import Residuals
from rsvr.core.model.curve import Curve
from rsvr.core.model.link import Link
from rsvr.core.model.mixture import Mixture
from rsvr.core.model.noise import Noise

_COVERAGES = np.r_[0:0.99:0.01, 0.99:0.9995:0.001]
_MOST_ROWS = 50_000
_PRIOR_ROWS = 5
_LINK_ROWS, _LINK_PRICE = 1000, 3.0  # in log likelihood


def link_for(residuals: Residuals) -> Link:
    """The straight link, or the logarithm if the errors are plainly more even on its scale."""
    few = residuals.at_most(_LINK_ROWS)

    def merit(link: Link) -> float:
        return fit_noise(few, link, None).log_likelihood(few) - _LINK_PRICE * bool(link.bend)

    return max([Link(), *logarithm(few.y)], key=merit)


def calibrate(
    residuals: Residuals, link: Link, columns: Indices, fault_share: float, are_sound: bool = False
) -> Noise:
    """At least `fault_share` of the rows that it will judge are taken to be wrong."""
    fit = fit_noise(residuals, link, columns)
    few = residuals.at_most(_MOST_ROWS)
    scores, doubt = fit.judge(few.unrounded().take(few.telling))
    order = np.argsort(scores)
    # Each row counts as far as it is trusted: a cut would take the noise's own tail away.
    trust = 1 - doubt[order] * (not are_sound)
    below = _margins(fit.mixture, -1, scores[order], trust)
    above = _margins(fit.mixture, 1, scores[order], trust)
    return Noise(fit.level, with_fault_share(fit.mixture, fault_share), below, above)


def _margins(mixture: Mixture, sign: int, scores: Floats, trust: Floats) -> Curve:
    """How far a central interval reaches to one side, for each coverage. The scores are in rising order."""
    count, tails, inwards = trust.sum(), (1 - _COVERAGES) / 2, slice(None, None, -sign)
    seen = np.interp(tails * (count + 1), np.cumsum(trust[inwards]), sign * scores[inwards])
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
