"""The second phase: tune the prior on the trusted rows, judge every row again, and repeat."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import spread_rows
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.evidence import Evidence
from rsvr.core.fitting.auto.prior import Prior
from rsvr.core.fitting.auto.simplify import simplified
from rsvr.core.fitting.auto.trust import Trust
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params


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
_SIMPLIFYING_STEPS = 100  # about; for the progress


def refine(
    sample: Sample, trust: Trust, params: Params, is_large: bool, progress: Progress
) -> tuple[Prior, Trust, list[float]]:
    """The tuned prior, the revised trust, and the cost after each round. The sample's weights average 1."""
    least = min(_ROWS_PER_FEATURE * sample.X.shape[1], _LARGEST_NEIGHBOURHOOD)
    tolerance = _TOLERANCE if params.tolerance is None else params.tolerance
    marks = np.cumsum([0, *(round_.steps for round_ in ROUNDS), _SIMPLIFYING_STEPS * is_large])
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
    return simplified(prior, evidence, is_large, parts[-1]), trust, costs
