"""Narrows a wide table to the features that matter. The others would cost time, and blur every distance."""

import numpy as np

from rsvr.core.common.arrays import Indices, spread_rows
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.process.design import Design
from rsvr.core.fitting.auto.process.likelihood import Likelihood
from rsvr.core.fitting.auto.process.prior import MOST_MIXED, Prior
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.model.link import Link

_MOST_ROWS = 2500
_NEIGHBOURHOOD = 400
_STEPS = 25
_FEWEST = 12
_PRICE = 3.0  # in log likelihood, that a feature must earn
_BINS, _LEAST_CHI_SQUARE, _MOST_OVERLOOKED = 5, 25.0, 4


def is_wide(columns: Indices, params: Params) -> bool:
    """Given widths are for every feature, so then none may go."""
    return len(columns) > MOST_MIXED and params.tau is None


def useful_features(trusted: Sample, columns: Indices, progress: Progress) -> Indices:
    """Rank the columns by the length scales of one Gaussian kernel, and keep as many as pay their way."""
    sample, width = trusted.take(spread_rows(len(trusted), _MOST_ROWS)), len(columns)
    prior = Prior.first_guess(Design.of(sample.X, columns), sample.y, Link(), Params(kernel="gaussian"))
    likelihood = Likelihood(prior, sample, _NEIGHBOURHOOD)
    prior = likelihood.tuned(prior, _STEPS, 0.0, span(progress, 0.0, 0.5))
    inverse_lengths = prior.values["inverse_length"]
    ranked = np.argsort(-inverse_lengths[0], kind="stable")

    def cost(count: int) -> float:
        narrowed = np.where(np.isin(np.arange(width), ranked[:count]), inverse_lengths, -np.inf)
        return likelihood.loss(prior.moved({"inverse_length": narrowed}))[0] + _PRICE * count

    count = min(np.unique(np.geomspace(_FEWEST, width, 8).round().astype(int)), key=cost)
    kept, dropped = np.split(columns[ranked], [count])
    kept = np.union1d(kept, _overlooked(sample, kept, dropped))
    if MOST_MIXED < len(kept) < width:  # with fewer to blur them, the rest are told apart better
        return useful_features(trusted, kept, span(progress, 0.5, 1.0))
    return kept


def _overlooked(sample: Sample, kept: Indices, dropped: Indices) -> Indices:
    """A U-shaped effect has no slope for the search to follow, but the means of a few bins show it."""
    # By ranks, so that no wild value counts.
    shares = np.argsort(np.argsort(sample.X, axis=0, kind="stable"), axis=0) / len(sample)
    lines = np.c_[np.ones(len(sample)), shares[:, kept]]
    errors = sample.y - lines @ np.linalg.lstsq(lines, sample.y)[0]

    def explained(column: int) -> float:
        values = sample.X[:, column]
        bins = np.searchsorted(np.quantile(values, np.arange(1, _BINS) / _BINS), values)
        return float(np.sum(np.bincount(bins, errors) ** 2 / np.maximum(np.bincount(bins), 1)))

    sizes = np.array([*map(explained, dropped)])
    best = np.argsort(-sizes, kind="stable")[:_MOST_OVERLOOKED]
    return np.asarray(dropped[best[sizes[best] > _LEAST_CHI_SQUARE * errors.var()]])
