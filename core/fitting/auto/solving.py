"""The last phase: the weights, for the table and for any part of it."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsvr.core.common.arrays import Indices, Mask
from rsvr.core.common.parallel import serial_blas
from rsvr.core.common.progress import Progress
from rsvr.core.fitting.auto import exact
from rsvr.core.fitting.auto.basis import Basis
from rsvr.core.fitting.auto.drifting import Outlook, with_drift
from rsvr.core.fitting.auto.equations import Equations
from rsvr.core.fitting.auto.estimate import Estimator
from rsvr.core.fitting.auto.lightening import lightened
from rsvr.core.fitting.auto.outlooks import best_outlook
from rsvr.core.fitting.auto.prior import Prior
from rsvr.core.fitting.auto.streaming import Stream
from rsvr.core.fitting.auto.trust import Trust
from rsvr.core.fitting.contract import HeldOut, Sample
from rsvr.core.model.function import Function

_MOST_EXACT, _MOST_EXACT_SMOOTH, _MOST_SERIAL = 4500, 2500, 1500
_MOST_EXACT_PART, _PART_CENTRES = 1200, 400
_LONG_LOG = 1200  # rows
_FEWEST_CENTRES, _MOST_CENTRES = 600, 2000
_WORK = 5e10  # rows times centres squared
_VALUES_PER_FEATURE, _OTHER_VALUES = 2, 3  # about so many of the prior's are free in effect
_MONOTONE_FINENESS = 1000  # holding a plateau level takes finer centres than the rows alone call for
_HELD_OUT = 1500


@dataclass(frozen=True)
class Solver:
    prior: Prior
    known: Sample
    """The trusted rows among those that were examined, with their weights."""
    rows: Indices
    """Their numbers in the whole sample."""
    estimator: Estimator

    @classmethod
    def of(cls, prior: Prior, sample: Sample, examined: Indices, trust: Trust) -> "Solver":
        trusted, few = np.flatnonzero(trust.weights), sample.take(examined)
        known = few.weighed(trust.weights, trusted)
        return cls(prior, known, examined[trusted], Estimator.of(prior, few, trust))

    @cached_property
    def outlook(self) -> Outlook:
        return best_outlook(self._part_basis, self.known) if self.prior.clock else Outlook()

    def __call__(self, allowed: Mask) -> Function:
        part = self.known.take(allowed[self.rows] if allowed[self.rows].any() else slice(1))
        if len(part) <= _MOST_EXACT_PART and not self._needs_a_basis:
            return self._finished(exact.solve(self.prior, part)[0], part)
        return self._finished(Equations.of(self._part_basis, part).function(part, self.outlook), part)

    def solve(
        self, sample: Sample, examined: Indices, trust: Trust, is_plain: bool, progress: Progress
    ) -> tuple[Function, HeldOut]:
        prior, rows = self.prior, len(sample)
        is_long_log = prior.clock and rows > _LONG_LOG
        is_exact = len(self.known) <= self._most_exact and len(examined) == rows and not is_long_log
        # Idle BLAS threads spin and slow the rest, so they pay only for one large factorisation.
        with nullcontext() if is_exact and rows > _MOST_SERIAL else serial_blas():
            if is_exact:
                function, held_out = self._solve_exactly(sample, trust)
            else:
                centres = int(np.clip(np.sqrt(_WORK / rows), _FEWEST_CENTRES, _MOST_CENTRES))
                basis = self._basis(rows, _FEWEST_CENTRES if is_long_log else centres)
                stream = Stream(basis, sample, examined, trust, self.outlook)
                function, held_out = stream.solve(not (is_plain or sample.task.monotone), progress)
                function = self.estimator.folded_into(function)
            if not sample.task.monotone:
                level = float(np.median(trust.levels[trust.weights > 0]))
                function = lightened(function, self.known.X, rows, level, prior.unit)
        middles = self.estimator.link.inverse(prior.link.transform(held_out.predictions))
        return function, replace(held_out, predictions=self.estimator(middles))

    def _solve_exactly(self, sample: Sample, trust: Trust) -> tuple[Function, HeldOut]:
        # The rows that come last get leave-one-out predictions, so they should be a fair sample.
        prior, trusted = self.prior, trust.weights > 0
        shuffled = np.random.default_rng(0).permutation(len(sample))
        checked = shuffled[(trusted | ~trust.barred)[shuffled]][-_HELD_OUT:]
        function, process = exact.solve(prior, sample.weighed(trust.weights, shuffled[trusted[shuffled]]))
        if self._needs_a_basis:
            basis = self._basis(len(self.known), _FEWEST_CENTRES)
            function = Equations.of(basis, self.known).function(self.known, self.outlook)
        used, predictions = trusted[checked], np.empty(len(checked))
        drifting = with_drift(function, prior, self.known, self.outlook)
        predictions[~used] = drifting.predict(sample.X[checked[~used]])
        z = prior.transform(sample.y[checked[used]])
        errors = z - process.leave_one_out(int(used.sum()))[0]
        errors *= self._optimism()
        if self._is_reshaped:  # the process's errors would be those of another function
            errors += process.fitted[-len(z) :] - drifting.latent(sample.X[checked[used]]) / prior.unit
        predictions[used] = prior.inverse(z - errors)
        return self._finished(function, self.known), HeldOut(checked, predictions, ~used)

    def _optimism(self) -> float:
        """Akaike's (1970) correction: tuning the prior on these same rows has flattered their errors."""
        if self.prior.design.width == 1 and [kernel.name for kernel in self.prior.kernels] == ["linear"]:
            return 1.0  # A line has nothing to tune, and its intervals should be those of least squares.
        tuned = min((_VALUES_PER_FEATURE * self.prior.design.width + _OTHER_VALUES) / len(self.known), 1 / 3)
        return float(np.sqrt((1 + tuned) / (1 - tuned)))

    @property
    def _most_exact(self) -> int:
        """A smooth function needs few centres, however many rows there are."""
        is_rough = any(kernel.name in ("matern", "exponential") for kernel in self.prior.kernels)
        return _MOST_EXACT if is_rough else _MOST_EXACT_SMOOTH

    @property
    def _needs_a_basis(self) -> bool:
        return self._is_reshaped or self.prior.clock is not None

    @property
    def _is_reshaped(self) -> bool:
        """Whether the function is held to an order, or has a kernel that another stood in for."""
        return bool(self.known.task.monotone) or self.prior.stand_ins != list(self.prior.kernels)

    @cached_property
    def _part_basis(self) -> Basis:
        """For the fits to parts of the table. Choosing it takes none of their targets."""
        return self._basis(len(self.known), _PART_CENTRES)

    def _basis(self, rows: int, centres: int) -> Basis:
        fineness = _MONOTONE_FINENESS if self.known.task.monotone else 1
        return Basis.choose(self.prior, self.known.X, rows * fineness, centres)

    def _finished(self, networks: Function, trusted: Sample) -> Function:
        return self.estimator.folded_into(with_drift(networks, self.prior, trusted, self.outlook))
