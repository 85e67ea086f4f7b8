"""From held-out errors to the judge of a model."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.fitting.noise_fit import fit_noise, target_spread
from rsvr.core.model.domain import Domain
from rsvr.core.model.judge import COVERAGES, Judge

_MOST_ROWS = 50_000
_PRIOR_ROWS = 10


def calibrate(domain: Domain, X: Floats, y: Floats, held_out: Floats, known_faults: float = 0.0) -> Judge:
    """`held_out` holds each row's prediction by a model that did not see its target."""
    rows = spread_rows(len(y), _MOST_ROWS)
    X, held_out, errors = X[rows], held_out[rows], (y - held_out)[rows]
    spread = target_spread(y, held_out)
    noise = fit_noise(X, held_out, errors, spread)
    levels = noise.level(X, held_out)
    scores = np.abs(errors / levels)
    order = np.argsort(scores)
    # Each row counts as far as it is trusted: a cut would take the noise's own tail away.
    counts = np.cumsum(noise.mixture.trust(errors, levels)[order])
    seen = np.interp(COVERAGES * (counts[-1] + 1), counts, scores[order])
    # A quantile is only as sure as the count of rows beyond it; the fitted law makes up the rest.
    beyond, law = counts[-1] * (1 - COVERAGES), stdtrit(noise.mixture.degrees, (1 + COVERAGES) / 2)
    reaches = law + (seen - law) * beyond / (beyond + _PRIOR_ROWS)
    noise = replace(noise, mixture=noise.mixture.with_more_faults(known_faults))
    return Judge(domain, noise, spread, np.maximum.accumulate(reaches))
