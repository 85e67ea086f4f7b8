"""The second phase: tune the prior on the trusted rows, judge every row again, and repeat."""

from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from rsvr.core.arrays import spread_rows
from rsvr.core.methods.auto.episodes import find_episodes, rows_of
from rsvr.core.methods.auto.evidence import tuned
from rsvr.core.methods.auto.prior import Prior
from rsvr.core.methods.auto.start import Start
from rsvr.core.methods.auto.trust import Trust, within_bound
from rsvr.core.methods.contract import Sample
from rsvr.core.params import Params
from rsvr.core.progress import Progress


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
_BOUND = 0.5


def refine(
    sample: Sample, start: Start, params: Params, progress: Progress
) -> tuple[Prior, Trust, list[float]]:
    """The tuned prior, the weights, and the cost after each round. The sample's weights average 1."""
    episodes = find_episodes(sample.X, sample.y, start.stiff)
    bound = _BOUND if params.outlier_fraction is None else params.outlier_fraction
    trusted = within_bound(
        start.trusted(sample, rows_of(episodes, len(sample))), sample.y - start.stiff, bound
    )
    trust = Trust(sample.weights * trusted, episodes, bound)

    least = min(_ROWS_PER_FEATURE * sample.X.shape[1], _LARGEST_NEIGHBOURHOOD)
    tolerance = _TOLERANCE if params.tolerance is None else params.tolerance
    rounds = ROUNDS if params.epochs is None else [round_._replace(steps=params.epochs) for round_ in ROUNDS]
    done, all_steps = count(), sum(round_.steps + _MOST_JUDGINGS for round_ in rounds)

    def on_step() -> None:
        progress("refine", min(next(done) / all_steps, 1.0))

    prior, costs = Prior.first_guess(sample.X, sample.y[trusted], params), []
    for round_ in rounds:
        rows = np.flatnonzero(trust.weights)
        prior = prior.rescaled_to(sample.y[rows])
        prior = prior.doubting_the_noise() if round_.doubts_noise else prior
        known = replace(sample, weights=trust.weights) if round_.weighs_noise else sample
        known = known.take(rows[spread_rows(len(rows), round_.rows)])
        prior, cost = tuned(prior, known, max(round_.neighbourhood, least), round_.steps, tolerance, on_step)
        costs.append(cost)
        for _ in range(_MOST_JUDGINGS):
            on_step()
            before, trust = trust, trust.revised(prior, sample, max(_JUDGING_NEIGHBOURHOOD, least))
            if np.mean((before.weights > 0) != (trust.weights > 0)) < _SETTLED:
                break
    return prior.pruned(), trust, costs
