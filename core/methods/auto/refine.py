"""The second phase: tune the prior on the trusted rows, judge every row again, and repeat."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rsvr.core.arrays import spread_rows
from rsvr.core.methods.auto.evidence import Evidence
from rsvr.core.methods.auto.prior import JITTER, Prior
from rsvr.core.methods.auto.trust import Trust
from rsvr.core.methods.contract import Sample
from rsvr.core.params import Params
from rsvr.core.progress import Progress, span


class Round(NamedTuple):
    rows: int
    neighbourhood: int
    steps: int
    doubts_noise: bool = False
    weighs_noise: bool = False
    """Whether noisier rows count less. Done early, that would hide the detail that made them look noisy."""


ROUNDS = (
    Round(800, 128, 10),
    Round(2000, 128, 12, doubts_noise=True),
    Round(6000, 200, 30, weighs_noise=True),
)
_JUDGING_NEIGHBOURHOOD = 256
_MOST_JUDGINGS = 3  # in a round
_SETTLED = 0.01  # the share of verdicts that may still change
_ROWS_PER_FEATURE, _LARGEST_NEIGHBOURHOOD = 4, 1000  # wide tables need larger neighbourhoods
_TOLERANCE = 1e-3
_FAINTEST = 1e-3  # of the noise
_RETUNING_STEPS = 25
_PRICE = 1.0  # in log evidence, that each value of a kernel must earn


def refine(
    sample: Sample, trust: Trust, params: Params, simplify: bool, progress: Progress
) -> tuple[Prior, Trust, list[float]]:
    """The tuned prior, the revised trust, and the cost after each round. The sample's weights average 1."""
    least = min(_ROWS_PER_FEATURE * sample.X.shape[1], _LARGEST_NEIGHBOURHOOD)
    tolerance = _TOLERANCE if params.tolerance is None else params.tolerance
    marks = np.cumsum([0, *(round_.steps for round_ in ROUNDS), 2 * _RETUNING_STEPS * simplify])
    parts = [span(progress, *ends) for ends in pairwise(marks / marks[-1])]

    prior, costs = Prior.first_guess(sample.X, sample.y[trust.weights > 0], params), []
    for round_, part in zip(ROUNDS, parts, strict=False):
        rows = np.flatnonzero(trust.weights)
        prior = prior.rescaled_to(sample.y[rows])
        prior = prior.doubting_the_noise() if round_.doubts_noise else prior
        known = replace(sample, weights=trust.weights) if round_.weighs_noise else sample
        known = known.take(rows[spread_rows(len(rows), round_.rows)])
        evidence = Evidence(prior, known, max(round_.neighbourhood, least))
        prior = evidence.tuned(
            prior, round_.steps if params.epochs is None else params.epochs, tolerance, part
        )
        costs.append(evidence.surprise(prior)[0] / len(known))
        for _ in range(_MOST_JUDGINGS):
            before, trust = trust, trust.revised(prior, sample, max(_JUDGING_NEIGHBOURHOOD, least))
            if np.mean((before.weights > 0) != (trust.weights > 0)) < _SETTLED:
                break
    return _simplified(prior, evidence, parts[-1]) if simplify else _pruned(prior), trust, costs


def _pruned(prior: Prior) -> Prior:
    """Without the later kernels that the noise drowns."""
    for term in range(len(prior.kernels) - 1, 0, -1):
        if prior.amplitudes[term] < _FAINTEST * (prior.noise + JITTER * prior.variance):
            prior = prior.without(term)
    return prior


def _simplified(prior: Prior, evidence: Evidence, progress: Progress) -> Prior:
    """Without the later kernels that the evidence can do without. On a large table they take many centres."""
    for done, term in enumerate(range(len(prior.kernels) - 1, 0, -1)):
        part = span(progress, done / 2, (done + 1) / 2)
        simpler = evidence.tuned(prior.without(term), _RETUNING_STEPS, _TOLERANCE / 10, part)
        if evidence.surprise(simpler)[0] < evidence.surprise(prior)[0] + _PRICE * (1 + len(prior.origin)):
            prior = simpler
    return prior
