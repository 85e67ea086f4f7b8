"""How much each row counts in the fit."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from rsvr.core.common.arrays import Floats, Indices, Mask, rises_and_falls, spread_rows
from rsvr.core.fitting.auto.basis import Basis
from rsvr.core.fitting.auto.equations import Equations
from rsvr.core.fitting.auto.placement import points_of
from rsvr.core.fitting.auto.prior import Prior
from rsvr.core.fitting.auto.process import held_out, neighbourhoods
from rsvr.core.fitting.auto.regions import distinct, find_regions
from rsvr.core.fitting.auto.replicates import agreeing_replicates
from rsvr.core.fitting.auto.stretches import is_refuted, rows_of
from rsvr.core.fitting.contract import Sample, Stretch
from rsvr.core.fitting.noise_fit import fit_noise
from rsvr.core.fitting.residuals import Residuals
from rsvr.core.model.inputs import Region
from rsvr.core.model.reasons import is_sentinel

_PRECISIONS = (0.01, 100.0)
_STRICT_SCORE, _FEW_ROWS = 3.5, 20  # among few rows the level itself is unsure
_CENTRES, _FITTED_ROWS, _SLOW_SHARE, _GROSS_SCORE = 200, 3000, 0.15, 7.0
_TYPICAL = 0.6
_MOST_REGIONS, _ROWS_PER_EDGE = 12, 10


@dataclass(frozen=True)
class Trust:
    weights: Floats
    """The user's weight times the row's precision; 0 for a distrusted row."""
    predictions: Floats
    """What each row was judged against."""
    scores: Floats
    is_fault: Mask
    """Distrusted rows that are not this were only set aside to be safe."""
    levels: Floats
    """On the link's scale."""
    stretches: list[Stretch]
    regions: tuple[Region, ...]
    bound: float
    """The largest share of the rows that may be distrusted."""

    @property
    def barred(self) -> Mask:
        return rows_of(self.stretches, len(self.weights))

    def stretches_in_table(self, examined: Indices) -> list[Stretch]:
        """This trust is about the `examined` rows. An unbroken run of them stands for those between too."""

        def in_table(rows: Indices) -> Indices:
            is_unbroken = len(rows) and rows[-1] - rows[0] < len(rows)
            return np.arange(examined[rows[0]], examined[rows[-1]] + 1) if is_unbroken else examined[rows]

        return [stretch._replace(rows=in_table(stretch.rows)) for stretch in self.stretches]

    def revised(self, prior: Prior, sample: Sample, neighbourhood: int, strictly: bool) -> "Trust":
        """Judge each row by its error when it is left out, against the error to be expected there."""
        points, z = points_of(prior, sample.X), prior.transform(sample.y)
        stranded = np.zeros(len(sample), dtype=bool)
        if prior.drifts.sum() > prior.noise / 2:
            stranded = self._beyond_drift(prior, sample)
            groups = _periods(self.weights > 0, 2 * neighbourhood)
        else:
            groups = neighbourhoods(points[: len(prior.kernels)], neighbourhood)
        means, variances = held_out(prior, points, z, self.weights, groups)
        rows = Residuals.of(sample, prior.inverse(means), self.weights == 0)
        # Where the process is surer than its errors bear out, it would excuse anything at a lonely row.
        seen = rows.take(self.weights > 0).typical_error(prior.link) / prior.unit
        expected = np.sqrt(variances + max(prior.noise, seen**2 - np.median(variances)))
        rows = replace(rows, expected=expected / np.median(expected))
        noise = fit_noise(rows.take(~self.barred).at_most(_FITTED_ROWS), prior.link, sample.features)
        scores, doubt = noise.judge(rows)

        errors, within_reach = sample.y - rows.predictions, (np.abs(scores) < 3) & (variances > prior.noise)
        stretches = [each for each in self.stretches if not is_refuted(each, errors, within_reach)]
        largest = _STRICT_SCORE * np.sqrt(1 + _FEW_ROWS / len(sample)) if strictly else np.inf
        trusted = (doubt <= 0.5) & (np.abs(noise.mixture.standardised(scores)) <= largest) & ~stranded
        trusted = within_bound(trusted & ~rows_of(stretches, len(sample)), scores, self.bound)
        stretches = [each for each in stretches if trusted[each.rows].mean() < 0.5]  # the bound comes first
        factors = noise.level(rows.X, rows.predictions)
        weights = sample.weights * trusted * precisions(factors, factors[trusted])
        levels = factors * rows.expected
        return replace(
            self,
            weights=weights,
            predictions=rows.predictions,
            scores=scores,
            is_fault=(doubt > 0.5) | stranded,
            levels=levels,
            stretches=stretches,
        )

    def _beyond_drift(self, prior: Prior, sample: Sample) -> Mask:
        """The rows that are grossly wrong by their features and the slow drift alone.

        Their neighbours in time would vouch for them, as those of an outage do, if it sets in by degrees.
        """
        trusted = np.flatnonzero(self.weights)
        basis = Basis.choose(prior, sample.X[trusted], len(trusted), _CENTRES)
        equations = Equations.of(basis, sample.take(trusted[spread_rows(len(trusted), _FITTED_ROWS)]))
        middles = basis.function(equations.solve()).latent(sample.X)
        errors = prior.link.transform(sample.y) - middles
        for own in sample.series:
            middles[own] += median_filter(errors[own], int(_SLOW_SHARE * len(own)) | 1, mode="nearest")
        rows = Residuals.of(sample, prior.link.inverse(middles), self.weights == 0)
        scores, doubt = fit_noise(rows, prior.link, sample.features[:0]).judge(rows)
        return np.asarray((doubt > 0.5) & (np.abs(scores) > _GROSS_SCORE))

    def with_regions(self, sample: Sample) -> "Trust":
        """Take back the rows of each region that turns out to be real."""
        trusted, regions, barred = self.weights > 0, list(self.regions), self.barred
        errors = sample.y - self.predictions
        suspects = ~trusted & (self.is_fault | barred) & ~sentinels(sample.y, trusted)
        # Along a column that only follows the order of the rows, a stretch would pass for a region.
        unordered = np.setdiff1d(sample.features, ordered_columns(sample))
        searches = [(sample.features, suspects & ~barred, trusted | barred)]
        searches += [(unordered, suspects, trusted)] * bool(barred.any())
        taken = np.zeros(len(sample), dtype=bool)
        for columns, doubted, others in searches:
            for side in (self.scores < 0, self.scores > 0):
                for region, rows in find_regions(sample, columns, doubted & side & ~taken, others):
                    # A box around a few rows also covers places that have none, so it gets no indicator.
                    if rows.sum() >= _ROWS_PER_EDGE * (len(region.columns) - 1):
                        regions.append(region)
                    # Faults fall inside a region too. Its more typical rows vouch for the rest later.
                    strays = np.abs(errors[rows] - np.median(errors[rows]))
                    noise = np.median(errors[rows] / self.scores[rows])
                    taken[rows] = strays <= max(np.quantile(strays, _TYPICAL), 3 * noise)
        taken |= agreeing_replicates(sample, errors, suspects, trusted)
        stretches = [stretch for stretch in self.stretches if taken[stretch.rows].mean() < 0.5]
        weights = np.where(taken & ~rows_of(stretches, len(sample)), sample.weights, self.weights)
        return replace(
            self, weights=weights, stretches=stretches, regions=distinct(regions, sample.X)[:_MOST_REGIONS]
        )


def sentinels(y: Floats, sound: Mask) -> Mask:
    """They are never real, however they crowd."""
    return is_sentinel(y, (y[sound].min(), y[sound].max())) if sound.any() else sound


def ordered_columns(sample: Sample) -> Indices:
    """The features that rise or fall from each of a machine's rows to the next, as a count or a year does."""
    X, series = sample.X[:, sample.features], sample.series or [np.arange(len(sample))]
    rising, falling = np.sum([rises_and_falls(X[rows]) for rows in series], axis=0)
    is_ordered = (np.minimum(rising, falling) == 0) & (rising + falling > (len(sample) - 1) / 2)
    return np.asarray(sample.features[is_ordered])


def precisions(levels: Floats, usual: Floats) -> Floats:
    """Noisier rows count less, though by less than their variance says, since the levels are estimates."""
    return np.clip(math.exp(np.log(usual).mean()) / levels, *_PRECISIONS)


def within_bound(trusted: Mask, scores: Floats, bound: float) -> Mask:
    """Trust the mildest of the distrusted rows after all, if their share is over the bound."""
    distrusted = np.flatnonzero(~trusted)
    trusted = trusted.copy()
    trusted[distrusted[np.argsort(-np.abs(scores[distrusted]))[int(bound * len(scores)) :]]] = True
    return trusted


def _periods(trusted: Mask, size: int) -> list[Indices]:
    """Consecutive rows, with about `size` trusted ones in each period."""
    rows = np.flatnonzero(trusted)
    firsts = [part[0] for part in np.array_split(rows, math.ceil(len(rows) / size))]
    return np.split(np.arange(len(trusted)), firsts[1:])
