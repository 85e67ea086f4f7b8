"""The second phase: tune the prior on the trusted rows, judge every row again, and repeat."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from rsvr.core.common.arrays import Indices, spread_rows
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.fitting.auto.process.design import Design, logarithmic_spacing
from rsvr.core.fitting.auto.process.likelihood import Likelihood, runs_of
from rsvr.core.fitting.auto.process.prior import Prior, is_plain
from rsvr.core.fitting.auto.process.simplify import simplified
from rsvr.core.fitting.auto.regions import with_regions
from rsvr.core.fitting.auto.trust import Jury, Trust
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.copies import without_echoes
from rsvr.core.fitting.params import Params
from rsvr.core.model.inputs import Region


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
    prior: Prior
    likelihood: Likelihood


ROUNDS = (
    Round(600, 100, 10, is_strict=True),
    Round(1500, 128, 12, doubts_noise=True),
    Round(4000, 176, 26, weighs_noise=True),
)
_MANY_ROWS, _EFFORT = 20_000, 1.3  # beside the solving of so many rows, more tuning costs little
_JUDGING_WIDTH = 1.5  # over that of the round's own neighbourhoods, since a judging takes no gradient
_MOST_JUDGINGS = 3  # in a round
_SETTLED = 0.01  # the share of verdicts that may still change
_ROWS_PER_FEATURE, _LARGEST_NEIGHBOURHOOD = 4, 1000  # wide tables need larger neighbourhoods
_TOLERANCE = 1e-3
_LOG_PRICE = 24.0  # over the rows: among a handful, logarithms often fit better by chance
_SPACING = 3.0  # levels' worth of evidence in how a feature is spaced
_CHANCE = 0.01


@dataclass(frozen=True)
class Rounds:
    jury: Jury
    """Its rows' weights average 1."""
    table_rows: int
    """Of the whole table that they were drawn from."""
    columns: Indices
    params: Params

    @property
    def sample(self) -> Sample:
        return self.jury.sample

    def run(self, trust: Trust, progress: Progress) -> tuple[Prior, Trust, list[float]]:
        """The tuned prior, the revised trust, and the loss for each row after each round."""
        marks = np.cumsum([0, *(round_.steps for round_ in ROUNDS)])
        regions: tuple[Region, ...] = ()
        prior, losses = None, []
        for round_, ends in zip(ROUNDS, pairwise(marks / marks[-1]), strict=True):
            trust, found = with_regions(self.sample, trust, regions)
            regions = () if is_plain(self.params) else found
            if prior is None:
                tuned = self._first_round(trust, regions, span(progress, *ends))
            else:
                tuned = self._tuned(self._given(prior, regions), trust, round_, span(progress, *ends))
            prior = tuned.prior
            if round_ is ROUNDS[-1]:
                prior = simplified(prior, tuned.likelihood, self.table_rows, len(regions))
            losses.append(tuned.loss / len(tuned.likelihood))
            trust = self._judged(prior, trust, round_)
        assert prior
        return prior, trust, losses

    def _given(self, prior: Prior, regions: tuple[Region, ...]) -> Prior:
        design = prior.design
        if len(regions) == len(design.inputs.regions):
            return prior
        columns = np.intersect1d(design.inputs.columns, self.columns)
        return prior.on(Design.of(self.sample.X, columns, regions, design.has_logs))

    def _first_round(self, trust: Trust, regions: tuple[Region, ...], progress: Progress) -> Tuned:
        """It also tries logarithms of the features, and doing without a log's calendar."""
        sample, link = self.sample, self.jury.sketch.link

        def attempt(design: Design, progress: Progress = silent) -> Tuned:
            prior = Prior.first_guess(design, sample.y[trust.weights > 0], link, self.params)
            return self._tuned(
                prior if is_plain(self.params) else prior.drifting(sample), trust, ROUNDS[0], progress
            )

        best = attempt(Design.of(sample.X, self.columns, regions), progress)
        if is_plain(self.params):
            return best
        if (logged := Design.of(sample.X, self.columns, regions, logs=True)).has_logs:
            other = attempt(logged)
            best = other if other.loss + self._price_of_logs(best) < best.loss else best
        timeless = np.setdiff1d(self.columns, sample.plan.calendar)
        if 0 < len(timeless) < len(self.columns):
            other = attempt(Design.of(sample.X, timeless, regions, best.prior.design.has_logs))
            if other.loss < best.loss and not self._follows_the_calendar(other.prior, trust):
                return other
        return best

    def _price_of_logs(self, plain: Tuned) -> float:
        """Levels that are spaced by ratios speak for logarithms, unless a straight line does as well."""
        line = plain.likelihood.loss(plain.likelihood.as_a_line(plain.prior.lacking("skew")))[0]
        spacing = logarithmic_spacing(self.sample.X[:, self.columns]) if line > plain.loss else 0.0
        return _LOG_PRICE / len(self.sample) - _SPACING * spacing + max(plain.loss - line, 0)

    def _tuned(self, prior: Prior, trust: Trust, round_: Round, progress: Progress) -> Tuned:
        sample, params, effort = self.sample, self.params, _EFFORT if self.table_rows > _MANY_ROWS else 1
        weights = trust.weights if round_.weighs_noise else sample.weights
        trusted = sample.weighed(weights * (trust.weights > 0))
        prior = prior.rescaled_to(trusted.y)
        prior = prior.doubting_the_noise() if round_.doubts_noise else prior
        trusted = trusted.take(without_echoes(trusted.X[:, self.columns], trusted.y))
        few = trusted.take((runs_of if prior.clock else spread_rows)(len(trusted), int(effort * round_.rows)))
        likelihood = Likelihood(prior, few, self._at_least(int(effort * round_.neighbourhood)))
        steps = int(effort * round_.steps) if params.epochs is None else params.epochs
        tolerance = _TOLERANCE if params.tolerance is None else params.tolerance
        prior = likelihood.tuned(prior, steps, tolerance, progress)
        return Tuned(likelihood.penalised(prior)[0], prior, likelihood)

    def _judged(self, prior: Prior, trust: Trust, round_: Round) -> Trust:
        size = self._at_least(int(_JUDGING_WIDTH * round_.neighbourhood))
        for _ in range(_MOST_JUDGINGS):
            before = trust.weights > 0
            trust = self.jury.revised(trust, prior, size, round_.is_strict)
            if np.mean(before != (trust.weights > 0)) < _SETTLED:
                break
        return trust

    def _at_least(self, neighbourhood: int) -> int:
        return max(neighbourhood, min(_ROWS_PER_FEATURE * len(self.columns), _LARGEST_NEIGHBOURHOOD))

    def _follows_the_calendar(self, timeless: Prior, trust: Trust) -> bool:
        """Whether the errors of a fit without it do, by an F test on its columns and their products."""
        calendar = self.sample.X[:, self.sample.plan.calendar]
        first, second = np.triu_indices(calendar.shape[1])
        terms = np.c_[np.ones(len(calendar)), calendar, calendar[:, first] * calendar[:, second]]
        errors = np.clip(self.jury.revised(trust, timeless, ROUNDS[-1].neighbourhood, False).scores, -4, 4)
        coefficients, _, rank, _ = np.linalg.lstsq(terms, errors, 1e-6)
        left, free = np.sum((errors - terms @ coefficients) ** 2), max(len(errors) - rank, 1)
        explained = len(errors) * errors.var() - left
        return bool(fdtrc(rank - 1, free, explained / max(rank - 1, 1) / (left / free + 1e-300)) < _CHANCE)
