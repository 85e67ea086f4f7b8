"""The weights of a large table, in one pass over blocks of rows.

Each row is judged by the fit to the rows before it, then added to the normal equations. Time is linear in
the rows.
"""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.additive import find_products
from rsvr.core.fitting.auto.basis import Basis
from rsvr.core.fitting.auto.drifting import Outlook, with_drift, with_quick_drift
from rsvr.core.fitting.auto.equations import Equations, Weigh
from rsvr.core.fitting.auto.stretches import rows_of
from rsvr.core.fitting.auto.trust import Trust, precisions, within_bound
from rsvr.core.fitting.contract import HeldOut, Sample
from rsvr.core.fitting.noise_fit import fit_noise
from rsvr.core.fitting.residuals import Residuals
from rsvr.core.model.function import Function

_GROWTH = 5  # the fit is renewed each time the rows have grown by this factor
_RESERVED_SHARE = 5
_CONSECUTIVE = 50_000  # rows that show a quick drift
_MOST_CURVED = 1_000_000


class Stream:
    """`trust` is about the `examined` rows. Some of those are added last, and show the noise till then."""

    def __init__(
        self, basis: Basis, sample: Sample, examined: Indices, trust: Trust, outlook: Outlook
    ) -> None:
        self._sample, self._examined, self._trust, self._outlook = sample, examined, trust, outlook
        self._basis, self._prior, self._equations = basis, basis.prior, Equations(basis)
        self._known = replace(sample.take(examined), weights=trust.weights)
        self._rng = np.random.default_rng(0)
        self._is_reserved = (self._rng.permutation(len(examined)) % _RESERVED_SHARE == 0) & ~trust.barred
        self._reserved = self._known.take(self._is_reserved)
        self._weights = np.zeros(len(sample))

    def solve(self, takes_curves: bool, progress: Progress) -> tuple[Function, HeldOut]:
        self._add_examined(~self._is_reserved)
        self._add_the_others(progress)
        if self._prior.clock and len(self._examined) < len(self._sample):
            last = self._trusted(np.flatnonzero(self._weights)[-_CONSECUTIVE:])
            self._prior, redundancy = with_quick_drift(self._prior, self._networks(), last)
            self._equations.discount(redundancy)
        rows, trusted = np.flatnonzero(self._weights), self._known.take(self._known.weights > 0)
        is_monotone = bool(trusted.task.monotone)
        unseen = self._equations.function(trusted, self._outlook) if is_monotone else self._networks()
        if takes_curves:
            products = find_products(unseen, self._trusted(rows[spread_rows(len(rows), _MOST_CURVED)]))
            unseen = replace(unseen, products=products)
        predictions = self._drifting(unseen).predict(self._reserved.X)
        held_out = HeldOut(self._examined[self._is_reserved], predictions, self._reserved.weights == 0)
        self._add_examined(self._is_reserved)
        function = self._equations.function(trusted, self._outlook)
        return self._drifting(replace(function, products=unseen.products)), held_out

    def _add_examined(self, chosen: Mask) -> None:
        rows = np.flatnonzero(chosen & (self._known.weights > 0))
        self._weights[self._examined[rows]] = self._equations.add(self._known, rows)

    def _add_the_others(self, progress: Progress) -> None:
        sample, weights, scores = self._sample, self._weights, np.full(len(self._sample), np.inf)
        is_open = ~rows_of(self._trust.stretches_in_table(self._examined), len(sample))
        is_open[self._examined] = False
        others, done = self._rng.permutation(np.flatnonzero(is_open)), 0
        while done < len(others):
            stage = np.sort(others[done : _GROWTH * (done + len(self._examined))])
            part = span(progress, done / len(others), (done + len(stage)) / len(others))
            weights[stage] = self._equations.add(sample, stage, self._judge(scores), part)
            done += len(stage)
        # A whole block may lie in an outage, so the bound holds only for all of them together.
        spared = others[within_bound(weights[others] > 0, scores[others], self._trust.bound)]
        if len(spared := np.sort(spared[weights[spared] == 0])):
            weights[spared] = self._equations.add(sample, spared)

    def _judge(self, scores: Floats) -> Weigh:
        """Weighs rows by their errors under the fit so far, and writes down their scores."""
        prior, reserved, coefficients = self._prior, self._reserved, self._equations.solve(self._outlook)
        function = self._drifting(self._basis.function(coefficients))
        held_out = Residuals.of(reserved, function.predict(reserved.X), reserved.weights == 0)
        noise = fit_noise(held_out, prior.link, reserved.features)
        usual = noise.level(reserved.X, held_out.predictions)

        def weigh(rows: Indices, block: Sample, features: Floats) -> Floats:
            latent = prior.unit * (features @ coefficients)
            latent += function.drift(block.X) if function.drift else 0
            residuals = Residuals.of(block, prior.link.inverse(latent))
            scores[rows], doubt = noise.judge(residuals)
            levels = noise.level(block.X, residuals.predictions)
            return block.weights * (doubt <= 0.5) * precisions(levels, usual)

        return weigh

    def _networks(self) -> Function:
        return self._basis.function(self._equations.solve(self._outlook))

    def _drifting(self, function: Function) -> Function:
        if self._prior.clock is None:
            return function
        return with_drift(function, self._prior, self._trusted(np.flatnonzero(self._weights)), self._outlook)

    def _trusted(self, rows: Indices) -> Sample:
        return self._sample.weighed(self._weights, rows)
