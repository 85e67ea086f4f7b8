"""Learns the noise's level and the mixture of noise and faults together, since each needs the other."""

from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.fitting.noise.level import LevelFit
from rsvr.core.fitting.noise.links import logarithm
from rsvr.core.fitting.noise.mixture import first_mixture, refitted, symmetric, with_tails
from rsvr.core.fitting.noise.residuals import Residuals
from rsvr.core.model.link import Link
from rsvr.core.model.mixture import Deviations, Mixture
from rsvr.core.model.noise import Level, errors_of

_MOST_ROWS = 5000
_ROUNDS, _EVEN_ROUNDS = 5, 3
_FEWEST_SUSPECTS = 3
_LINK_ROWS, _LINK_PRICE = 1000, 3.0  # in log likelihood


class NoiseLaw(NamedTuple):
    level: Level
    mixture: Mixture
    link: Link

    def judge(self, rows: Residuals) -> tuple[Floats, Floats]:
        """Each row's signed score, and the probability that it is a fault."""
        errors, levels = self._errors_and_levels(rows)
        return errors.linked / levels, self.mixture.probability(errors, levels)

    def log_likelihood(self, rows: Residuals) -> float:
        """Of the targets themselves, so that links can be compared."""
        errors, levels = self._errors_and_levels(rows)
        return float(np.sum(self.mixture.log_density(errors, levels) - np.log(errors.derivative)))

    def _errors_and_levels(self, rows: Residuals) -> tuple[Deviations, Floats]:
        levels = self.level(rows.X, rows.predictions) * rows.expected
        return errors_of(rows.y, rows.predictions, self.link, levels), levels


def fit_noise(residuals: Residuals, link: Link, columns: Indices | None) -> NoiseLaw:
    """The level may vary with `columns` of X; with None, it is even."""
    few = residuals.at_most(_MOST_ROWS)
    rows, informative, spread = few.unrounded(), few.informative, few.spread
    if columns is None:
        rows, informative = rows.take(informative), informative[informative]
    errors, mixture = errors_of(rows.y, rows.predictions, link, spread), first_mixture(spread)
    fit = LevelFit(rows, errors.linked / rows.expected, informative, few.finest(link), columns)
    trust = 1 - mixture.probability(errors, fit.factors * rows.expected)
    if rows.suspect.sum() >= _FEWEST_SUSPECTS:
        trust = trust * ~rows.suspect
        doubts = np.outer([0.9, 0.1], (1 - trust) * (errors.plain != 0))
        mixture = refitted(mixture, errors, fit.factors * rows.expected, doubts, informative, spread)
    for _ in range(_EVEN_ROUNDS if columns is None else _ROUNDS):
        fit.improve(mixture, trust)
        levels = fit.factors * rows.expected
        doubts = mixture.probabilities(errors, levels)
        trust = np.maximum(1 - doubts.sum(axis=0), 0)
        mixture = refitted(mixture, errors, levels, doubts, informative, spread)
        if columns is None:
            # What an even level leaves over is misfit, and a skew would hide one-sided faults.
            mixture = symmetric(mixture)
    if rows.habitual is not None:
        mixture = with_tails(mixture, (errors.linked / levels)[informative], rows.habitual[informative])
    return NoiseLaw(fit.level(), mixture, link)


def link_for(residuals: Residuals) -> Link:
    """The straight link, or the logarithm if the errors are plainly more even on its scale."""
    few = residuals.at_most(_LINK_ROWS)

    def merit(link: Link) -> float:
        return fit_noise(few, link, None).log_likelihood(few) - _LINK_PRICE * bool(link.bend)

    return max([Link(), *logarithm(few.y)], key=merit)
