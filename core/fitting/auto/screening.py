"""Narrows a wide table to the features that matter. The others would cost time, and blur every distance."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Indices, spread_rows
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.evidence import Evidence
from rsvr.core.fitting.auto.prior import MOST_MIXED, Prior
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params

_MOST_ROWS = 2500
_NEIGHBOURHOOD = 400
_STEPS = 25
_FEWEST = 12
_PRICE = 3.0  # in log evidence, that a feature must earn


def is_wide(sample: Sample, params: Params) -> bool:
    """Given widths are for every feature, so then none may go."""
    return sample.X.shape[1] > MOST_MIXED and params.tau is None


def useful_features(trusted: Sample, progress: Progress) -> Indices:
    """Rank the features by the widths of one Gaussian kernel, and keep as many as the evidence pays for."""
    sample, width = trusted.take(spread_rows(len(trusted), _MOST_ROWS)), trusted.X.shape[1]
    prior = Prior.first_guess(sample.X, sample.y, Params(kernel="gaussian"))
    evidence = Evidence(prior, sample, _NEIGHBOURHOOD)
    prior = evidence.tuned(prior, _STEPS, 0.0, span(progress, 0.0, 0.5))
    reach = prior.values["reach"]
    ranked = np.argsort(-reach[0], kind="stable")

    def cost(count: int) -> float:
        narrowed = prior.moved({"reach": np.where(np.isin(np.arange(width), ranked[:count]), reach, -np.inf)})
        return evidence.surprise(narrowed)[0] + _PRICE * count

    kept = np.sort(ranked[: min(np.unique(np.geomspace(_FEWEST, width, 8).round().astype(int)), key=cost)])
    if not MOST_MIXED < len(kept) < width:
        return kept
    # With fewer to blur them, the rest are told apart better.
    narrowed = replace(trusted, X=np.ascontiguousarray(trusted.X[:, kept]))
    return kept[useful_features(narrowed, span(progress, 0.5, 1.0))]
