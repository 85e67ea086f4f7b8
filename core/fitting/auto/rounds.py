"""The second phase: tune the prior on the trusted rows, judge every row again, and repeat."""

from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from rsvr.core.common.arrays import Indices, spread_rows
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.fitting.auto.design import Design
from rsvr.core.fitting.auto.first_trust import Beginning
from rsvr.core.fitting.auto.likelihood import Likelihood, runs_of
from rsvr.core.fitting.auto.prior import Prior, is_plain
from rsvr.core.fitting.auto.simplify import simplified
from rsvr.core.fitting.auto.trust import Trust
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params


class Round(NamedTuple):
    rows: int
    neighbourhood: int
    steps: int
    is_strict: bool = False
    """Whether every large error is then distrusted, so that the next round tunes without those rows."""
    doubts_noise: bool = False
    weighs_noise: bool = False
    """Whether noisier rows count less. Done early, that would hide the detail that made them look noisy."""


class Tuned(NamedTuple):
    loss: float
    """For each row."""
    prior: Prior
    likelihood: Likelihood


ROUNDS = (
    Round(800, 128, 10, is_strict=True),
    Round(2000, 128, 12, doubts_noise=True),
    Round(6000, 200, 30, weighs_noise=True),
)
_JUDGING_NEIGHBOURHOOD = 256
_MOST_JUDGINGS = 3  # in a round
_CHANCE = 0.01
_SETTLED = 0.01  # the share of verdicts that may still change
_ROWS_PER_FEATURE, _LARGEST_NEIGHBOURHOOD = 4, 1000  # wide tables need larger neighbourhoods
_TOLERANCE = 1e-3
_SIMPLIFYING_STEPS = 100  # about; for the progress


def refine(
    sample: Sample, columns: Indices, beginning: Beginning, params: Params, is_large: bool, progress: Progress
) -> tuple[Prior, Trust, list[float]]:
    """The tuned prior, the revised trust, and the loss after each round. The sample's weights average 1."""
    least = min(_ROWS_PER_FEATURE * len(columns), _LARGEST_NEIGHBOURHOOD)
    tolerance = _TOLERANCE if params.tolerance is None else params.tolerance
    marks = np.cumsum([0, *(round_.steps for round_ in ROUNDS), _SIMPLIFYING_STEPS * is_large])
    parts = [span(progress, *ends) for ends in pairwise(marks / marks[-1])]

    trust, losses, states = beginning.trust, [], tuple(state.region for state in beginning.states)

    def first_guess(columns: Indices, logs: bool) -> Prior:
        y = sample.y[beginning.trust.weights > 0]
        if is_plain(params):
            return Prior.first_guess(Design.of(sample.X, columns), y, beginning.link, params)
        design = Design.of(sample.X, columns, states + trust.regions, logs)
        return Prior.first_guess(design, y, beginning.link, params).drifting(sample)

    def tuned(prior: Prior, round_: Round, progress: Progress) -> Tuned:
        rows = np.flatnonzero(trust.weights)
        prior = prior.rescaled_to(sample.y[rows])
        prior = prior.doubting_the_noise() if round_.doubts_noise else prior
        known = replace(sample, weights=trust.weights) if round_.weighs_noise else sample
        few = known.take(rows[(runs_of if prior.clock else spread_rows)(len(rows), round_.rows)])
        likelihood = Likelihood(prior, few, max(round_.neighbourhood, least))
        prior = likelihood.tuned(
            prior, round_.steps if params.epochs is None else params.epochs, tolerance, progress
        )
        loss = likelihood.penalised(prior)[0]
        return Tuned(loss / len(likelihood), prior, likelihood)

    # The first round also tries logarithms of the features, and doing without a log's calendar.
    best = tuned(first_guess(columns, False), ROUNDS[0], parts[0])
    if (logged := first_guess(columns, True)).design.has_logs:
        best = min(best, tuned(logged, ROUNDS[0], silent), key=attrgetter("loss"))
    timeless = np.setdiff1d(columns, sample.task.calendar)
    if 0 < len(timeless) < len(columns) and not is_plain(params):
        other = tuned(first_guess(timeless, best.prior.design.has_logs), ROUNDS[0], silent)
        if other.loss < best.loss and not _follows_the_calendar(
            sample, trust.revised(other.prior, sample, _JUDGING_NEIGHBOURHOOD, False)
        ):
            best, columns = other, timeless
    for number, round_ in enumerate(ROUNDS):
        if number:
            prior, trust = best.prior, trust.with_regions(sample)
            if len(states + trust.regions) > len(prior.design.inputs.regions) and not is_plain(params):
                prior = prior.on(Design.of(sample.X, columns, states + trust.regions, prior.design.has_logs))
            best = tuned(prior, round_, parts[number])
        losses.append(best.loss)
        prior = (
            simplified(best.prior, best.likelihood, is_large, parts[-1])
            if round_ is ROUNDS[-1]
            else best.prior
        )
        for _ in range(_MOST_JUDGINGS):
            before, trust = (
                trust,
                trust.revised(prior, sample, max(_JUDGING_NEIGHBOURHOOD, least), round_.is_strict),
            )
            if np.mean((before.weights > 0) != (trust.weights > 0)) < _SETTLED:
                break
    return prior, trust, losses


def _follows_the_calendar(sample: Sample, trust: Trust) -> bool:
    """Whether the errors of a fit without it do, by an F test on its columns and their products."""
    calendar = sample.X[:, sample.task.calendar]
    first, second = np.triu_indices(calendar.shape[1])
    terms, errors = (
        np.c_[np.ones(len(sample)), calendar, calendar[:, first] * calendar[:, second]],
        np.clip(trust.scores, -4, 4),
    )
    coefficients, _, rank, _ = np.linalg.lstsq(terms, errors, 1e-6)
    left, free = np.sum((errors - terms @ coefficients) ** 2), max(len(sample) - rank, 1)
    explained = len(sample) * errors.var() - left
    return bool(fdtrc(rank - 1, free, explained / max(rank - 1, 1) / (left / free + 1e-300)) < _CHANCE)
