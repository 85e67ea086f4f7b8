"""From held-out errors to the laws that a model judges by."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.fitting.mixture_fit import with_fault_share
from rsvr.core.fitting.noise_fit import Residuals, fit_noise
from rsvr.core.fitting.target import logarithm
from rsvr.core.model.curve import Curve
from rsvr.core.model.link import Link
from rsvr.core.model.mixture import Mixture
from rsvr.core.model.noise import Noise

_COVERAGES = np.r_[0:0.99:0.01, 0.99:0.9995:0.001]
_MOST_ROWS = 50_000
_PRIOR_ROWS = 5
_LINK_ROWS, _LINK_PRICE = 1000, 3.0  # in log likelihood


class Calibrated(NamedTuple):
    noise: Noise
    residuals: Residuals
    levels: Floats
    """Of each of those rows."""


def link_for(residuals: Residuals) -> Link:
    """The straight link, or the logarithm if the errors are plainly more even on its scale."""
    few = residuals.take(spread_rows(len(residuals), _LINK_ROWS))
    links = [Link(), *logarithm(few.y)]
    return max(
        links, key=lambda link: fit_noise(few, link, None).log_likelihood(few) - _LINK_PRICE * bool(link.bend)
    )


def calibrate(
    residuals: Residuals, link: Link, columns: Indices, fault_share: float, are_sound: bool = False
) -> Calibrated:
    """At least `fault_share` of the rows that it will judge are taken to be wrong."""
    fit, (rows, telling) = fit_noise(residuals, link, columns), residuals.unrounded(_MOST_ROWS)
    scores, doubt = fit.judge(rows.take(telling))
    order = np.argsort(scores)
    # Each row counts as far as it is trusted: a cut would take the noise's own tail away.
    trust = 1 - doubt[order] * (not are_sound)
    count, margins = trust.sum(), []
    for sign in (-1, 1):
        beyond = count * (1 - _COVERAGES) / 2
        seen = np.interp(
            (1 - _COVERAGES) / 2 * (count + 1), np.cumsum(trust[::-sign]), sign * scores[order][::-sign]
        )
        # A quantile is only as sure as the count of rows beyond it; the fitted law makes up the rest.
        law = sign * _quantiles(fit.mixture, (1 + sign * _COVERAGES) / 2)
        margin = np.maximum.accumulate(np.maximum(law + (seen - law) * beyond / (beyond + _PRIOR_ROWS), 0))
        margins.append(Curve(_COVERAGES, margin))
    mixture = with_fault_share(fit.mixture, fault_share)
    levels = fit.level(residuals.X, residuals.predictions) * residuals.expected
    return Calibrated(Noise(fit.level, mixture, *margins), residuals, levels)


def _quantiles(mixture: Mixture, shares: Floats) -> Floats:
    below, above = mixture.below.scale, mixture.above.scale
    split = below / (below + above)
    halves = np.where(shares < split, shares / split / 2, 1 - (1 - shares) / (1 - split) / 2)
    return np.asarray(
        mixture.mode + stdtrit(mixture.degrees, halves) * np.where(shares < split, below, above)
    )
