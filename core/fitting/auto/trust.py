"""How much each row counts in the fit."""

import math
from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.fitting.auto.episodes import Episode, rows_of
from rsvr.core.fitting.auto.peaks import find_peaks
from rsvr.core.fitting.auto.prior import Placement, Prior
from rsvr.core.fitting.auto.process import held_out
from rsvr.core.fitting.auto.regimes import find_regimes
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise_fit import fit_noise, target_spread

_PRECISIONS = (0.01, 100.0)


@dataclass(frozen=True)
class Trust:
    weights: Floats
    """The user's weight times the row's precision; 0 for a distrusted row."""
    episodes: list[Episode]
    bound: float
    """The largest share of the rows that may be distrusted."""

    @property
    def barred(self) -> Mask:
        return rows_of(self.episodes, len(self.weights))

    def revised(self, prior: Prior, sample: Sample, neighbourhood: int) -> "Trust":
        """Judge each row by its error when it is left out, against the error to be expected there."""
        points, open_ = Placement(prior, sample.X).points, ~self.barred
        evened = prior.even(sample.y)
        means, variances = held_out(prior, points, evened, self.weights, neighbourhood)
        predictions = prior.restore(means)
        errors, spread = sample.y - predictions, target_spread(sample.y[open_], predictions[open_])
        expected = prior.link.stretch(predictions) * np.sqrt(variances + prior.noise)
        expected /= np.median(expected)
        noise = fit_noise(sample.X[open_], predictions[open_], errors[open_], spread, expected[open_])
        factors = noise.level(sample.X, predictions)
        # Where the link magnifies an error, so does the fit.
        evened_errors = (evened - means) * prior.unit * prior.link.stretch(predictions)
        levels = factors * expected / np.maximum(np.abs(evened_errors) / (np.abs(errors) + factors), 1)

        trusted = ~noise.mixture.is_fault(errors, levels)
        episodes = [episode for episode in self.episodes if not episode.is_refuted(errors / levels)]
        open_ = ~rows_of(episodes, len(sample))
        heights = spread + np.abs(predictions - prior.link.centre)
        trusted |= find_peaks(points[0], errors, levels, ~trusted & open_, heights)
        trusted |= find_regimes(sample.X, sample.y, errors, ~trusted & open_, spread)
        trusted = within_bound(trusted & open_, errors / levels, self.bound)
        return Trust(sample.weights * trusted * precisions(factors, factors[trusted]), episodes, self.bound)


def precisions(levels: Floats, usual: Floats) -> Floats:
    """Noisier rows count less, though by less than their variance says, since the levels are estimates."""
    return np.clip(math.exp(np.log(usual).mean()) / levels, *_PRECISIONS)


def within_bound(trusted: Mask, scores: Floats, bound: float) -> Mask:
    """Trust the mildest of the distrusted rows after all, if their share is over the bound."""
    distrusted = np.flatnonzero(~trusted)
    trusted = trusted.copy()
    trusted[distrusted[np.argsort(-np.abs(scores[distrusted]))[int(bound * len(scores)) :]]] = True
    return trusted
