"""How much each row counts in the fit: by its error when it is left out, against the error to be expected."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.fitting.auto.process import drift
from rsvr.core.fitting.auto.process.conditioning import held_out, neighbourhoods
from rsvr.core.fitting.auto.process.placement import points_of
from rsvr.core.fitting.auto.process.prior import Prior
from rsvr.core.fitting.auto.solving.basis import Basis
from rsvr.core.fitting.auto.solving.equations import Equations
from rsvr.core.fitting.auto.survey.pilot import Sketch
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise.law import fit_noise
from rsvr.core.fitting.noise.residuals import Residuals
from rsvr.core.model.findings import Episode, rows_of
from rsvr.core.model.jumps import volatility
from rsvr.core.model.scan import abrupt

_PRECISIONS = (0.01, 100.0)
_STRICT_SCORE, _FEW_ROWS = 3.5, 20  # among few rows the level itself is unsure
_ASTRAY = 2.0  # in noise levels
_FITTED_ROWS = 3000
_CENTRES = 250  # of a basis that only has to show gross errors
_HIGHEST_LEVERAGE = 0.95


@dataclass(frozen=True)
class Trust:
    weights: Floats
    """The user's weight times the row's precision; 0 for a distrusted row."""
    predictions: Floats
    """What each row was judged against."""
    scores: Floats
    is_suspect: Mask
    """Whether its error was too large for noise. Other distrusted rows were only set aside to be safe."""
    levels: Floats
    """Of the noise, in the target's units."""
    shifts: list[Episode]

    @property
    def barred(self) -> Mask:
        return rows_of(self.shifts, len(self.weights))


@dataclass(frozen=True)
class Jury:
    """Some rows, and what the survey says of them."""

    sample: Sample
    sketch: Sketch
    habitual: Mask
    bound: float
    """The largest share of the rows that may be distrusted."""

    def first_trust(self, shifts: list[Episode]) -> Trust:
        sketch = self.sketch
        return self._trust(sketch.predictions, sketch.scores, sketch.flagged, sketch.flagged, None, shifts)

    def revised(self, trust: Trust, prior: Prior, neighbourhood: int, strictly: bool) -> Trust:
        sample = self.sample
        if prior.clock:
            means, variances = _held_out_in_time(prior, replace(sample, weights=trust.weights))
        else:
            points = points_of(prior, sample.X)
            groups = neighbourhoods(points, neighbourhood)
            means, variances = held_out(prior, points, prior.transform(sample.y), trust.weights, groups)
        return self._judged(trust, prior, means, variances, strictly)

    def extended(self, trust: Trust, prior: Prior, known: Sample) -> Trust:
        """By a fit to the `known` rows, which stand for a table that is too large to examine whole."""
        basis = Basis.choose(prior, known, len(known), 2 * _CENTRES)
        means = basis.member(Equations.of(basis, known).solve()).latent(self.sample.X) / prior.unit
        variances = np.zeros(len(means))
        if prior.clock:
            log = replace(self.sample, weights=trust.weights)
            drifts, variances = drift.left_out(prior, log, prior.transform(log.y) - means, basis.noise)
            means += drifts
        return self._judged(trust, prior, means, variances, False)

    def _judged(self, trust: Trust, prior: Prior, means: Floats, variances: Floats, strictly: bool) -> Trust:
        sample, is_log = self.sample, self.sample.plan.time is not None
        rows = Residuals.of(
            sample, prior.inverse(means), trust.weights == 0, self.habitual if is_log else None
        )
        # Where the process is surer than its errors bear out, it would excuse anything at a lonely row.
        seen = rows.take(trust.weights > 0).at_most(10 * _FITTED_ROWS).typical_error(prior.link) / prior.unit
        expected = np.sqrt(variances + max(prior.noise, seen**2 - np.median(variances)))
        rows = replace(rows, expected=expected / np.median(expected))
        barred = trust.barred
        law = fit_noise(rows.take(~barred).at_most(_FITTED_ROWS), prior.link, sample.features)
        scores, doubt = law.judge(rows)
        if is_log:  # in a restless spell, larger errors are normal
            restless = volatility(np.where(barred, 0, scores))
            doubt = law.judge(replace(rows, expected=rows.expected * restless))[1]
        largest = _STRICT_SCORE * np.sqrt(1 + _FEW_ROWS / len(sample)) if strictly else np.inf
        doubted = (doubt > 0.5) | (np.abs(law.mixture.standardised(scores)) > largest)

        errors = sample.y - rows.predictions
        unsure = np.sqrt(variances) * prior.unit * prior.link.derivative(rows.predictions)
        shifts = [each for each in trust.shifts if not each.jump or _stands(each, errors, unsure, is_log)]
        if not is_log:  # a table's rows have no drift to share, so each must stray by itself
            shifts = [
                each for each in shifts if np.median(np.abs(scores * rows.expected)[each.rows]) > _ASTRAY
            ]
        factors = law.level(rows.X, rows.predictions)
        revised = self._trust(rows.predictions, scores, doubt > 0.5, doubted, factors, shifts)
        return replace(revised, levels=factors * rows.expected * prior.link.derivative(rows.predictions))

    def _trust(
        self,
        predictions: Floats,
        scores: Floats,
        is_suspect: Mask,
        doubted: Mask,
        factors: Floats | None,
        shifts: list[Episode],
    ) -> Trust:
        sample = self.sample
        doubted = doubted & ~self.habitual
        if sample.plan.time is not None:
            errors = sample.y - predictions
            doubted = abrupt(doubted, errors, sample.y, self.sketch.expected)
        trusted = _within_bound(~(doubted | rows_of(shifts, len(sample))), scores, self.bound)
        shifts = [each for each in shifts if trusted[each.rows].mean() < 0.5]  # the bound comes first
        weights = sample.weights * trusted
        if factors is not None:
            # Noisier rows count less, though by less than their variance says, since that is an estimate.
            weights *= np.clip(math.exp(np.log(factors[trusted]).mean()) / factors, *_PRECISIONS)
        return Trust(weights, predictions, scores, is_suspect & ~self.habitual, self.sketch.levels, shifts)


def _held_out_in_time(prior: Prior, log: Sample) -> tuple[Floats, Floats]:
    """The function's mean and variance at each row of a log, from the other rows that have a weight."""
    trusted = log.take(log.weights > 0)
    basis = Basis.choose(prior, trusted, len(trusted), _CENTRES)
    equations = Equations.of(basis, trusted)
    z, means = prior.transform(log.y), basis.member(equations.solve()).latent(log.X) / prior.unit
    drifts, drift_variances = drift.left_out(prior, log, z - means, basis.noise)
    leverages, variances = equations.leverages(log)
    inflation = 1 / (1 - np.minimum(leverages, _HIGHEST_LEVERAGE))
    means += drifts
    return means - (z - means) * (inflation - 1), drift_variances + variances * inflation


def _stands(shift: Episode, errors: Floats, unsure: Floats, is_log: bool) -> bool:
    """Whether a fit without these rows leaves both their ends off, one by more than it is unsure."""
    rows, count = shift.rows, np.clip(len(shift.rows) // 8, 3, 9)
    if not is_log and np.median(np.abs(errors[rows]) - 2 * unsure[rows]) > 2 * abs(shift.jump):
        return False  # rows that climb on past their jump are a peak
    ends = rows[:count], rows[-count:]
    sizes = np.abs([np.median(errors[end]) for end in ends])
    sure = sizes - [2 * np.median(unsure[end]) for end in ends]
    return bool(min(sizes.min(), sure.max()) > abs(shift.jump) / 3)


def _within_bound(trusted: Mask, scores: Floats, bound: float) -> Mask:
    """Trust the mildest of the distrusted rows after all, if their share is over the bound."""
    distrusted = np.flatnonzero(~trusted)
    trusted = trusted.copy()
    trusted[distrusted[np.argsort(-np.abs(scores[distrusted]))[int(bound * len(scores)) :]]] = True
    return trusted
