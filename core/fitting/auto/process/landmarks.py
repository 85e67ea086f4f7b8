"""How unsure the fit is away from the data, in a form that is quick to serve."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from rsvr.core.common.arrays import spread_rows
from rsvr.core.fitting.auto.process.conditioning import Process
from rsvr.core.fitting.auto.process.placement import points_of
from rsvr.core.fitting.auto.process.prior import LEVEL_VARIANCE, Prior
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.extent import farthest_first
from rsvr.core.model.posterior import Posterior

_LANDMARKS, _LANDMARK_ROWS = 96, 1000


def posterior_of(tuned: Prior, trusted: Sample) -> Posterior:
    """From a few landmark rows, each as sure as all those nearest to it. Drift counts as noise."""
    noise = np.log([tuned.noise + tuned.drifts.sum()])
    prior = tuned.lacking("drift", "rate").moved({"noise": noise})
    few = trusted.take(spread_rows(len(trusted), _LANDMARK_ROWS))
    points = points_of(prior, few.X)
    joined = np.hstack([*points * np.sqrt(prior.amplitudes)[:, None, None]])
    chosen = farthest_first(joined, _LANDMARKS)[0]
    nearest = cdist(joined, joined[chosen]).argmin(axis=1)
    weights = np.bincount(nearest, few.weights, len(chosen)) * len(trusted) / len(few)
    process = Process(prior, points[:, chosen], np.zeros(len(chosen)), np.maximum(weights, 1e-9))
    kernels = tuple(
        replace(network, kernel=kernel, columns=centres[chosen].T.copy(), weights=np.full(len(chosen), size))
        for network, kernel, centres, size in zip(
            prior.empty_networks(), prior.stand_ins, points, prior.amplitudes * prior.unit**2, strict=True
        )
    )
    inverse = solve_triangular(np.tril(process.factor), np.eye(len(chosen)), lower=True) / prior.unit
    posterior = Posterior(prior.inputs, kernels, LEVEL_VARIANCE * prior.unit**2, inverse, 0.0)
    usual = np.quantile(posterior.variance(few.X), 0.95)
    if len(chosen) == len(few):
        usual = max(usual, np.median(process.leave_one_out(len(chosen))[1]) * prior.unit**2)
    return replace(posterior, usual_variance=float(max(usual, 0)))
