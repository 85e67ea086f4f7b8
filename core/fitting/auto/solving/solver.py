"""The process's weights: for the whole table, and for the parts of it that its errors are measured from."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.common.parallel import serial_blas
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.additive.ripples import find_ripples
from rsvr.core.fitting.auto.process.prior import Prior
from rsvr.core.fitting.auto.solving import exact
from rsvr.core.fitting.auto.solving.basis import Basis
from rsvr.core.fitting.auto.solving.equations import Equations
from rsvr.core.fitting.auto.solving.monotone import nearest_monotone
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.member import Member

MOST_EXACT = 2500
"""Rows. A Cholesky factor of more would take longer than all the tuning."""

_MOST_SERIAL = 1500
_FEWEST_CENTRES, _MOST_CENTRES = 600, 1500
_WORK = 5e10  # rows times centres squared
_MONOTONE_FINENESS = 1000  # holding a plateau level takes finer centres than the rows alone call for
_VALUES_PER_FEATURE, _OTHER_VALUES = 2, 3  # about so many of the prior's are free in effect
_MOST_REFITTED = 8000
_FEWEST_RIPPLED, _MOST_RIPPLED = 2000, 1_000_000


@dataclass(frozen=True)
class Solver:
    """Gives the member from the marked ones of the trusted rows, under the prior of them all."""

    prior: Prior
    trusted: Sample
    basis: Basis | None
    """With none, every row is a centre."""
    has_ripples: bool = False
    solved: tuple[tuple[Mask, Member], ...] = ()

    def __call__(self, allowed: Mask) -> Member:
        for rows, member in self.solved:
            if np.array_equal(allowed, rows):
                return member
        if self.basis is None:
            return exact.solve(self.prior, self.trusted.take(allowed))[0]
        few = np.flatnonzero(allowed)[spread_rows(int(allowed.sum()), _MOST_REFITTED)]
        return self.member(Equations.of(self.basis, self.trusted.take(few)), few)

    def member(self, equations: Equations, rows: Indices) -> Member:
        """From the equations of those rows."""
        basis, coefficients = equations.basis, equations.solve()
        if self.trusted.plan.monotone:
            return nearest_monotone(basis, coefficients, self._some(rows, _MOST_REFITTED))
        is_whole = len(rows) == len(self.trusted)
        member = basis.member(coefficients)
        if not self.has_ripples or len(rows) < _FEWEST_RIPPLED:
            return member
        shown = self._some(rows, _MOST_RIPPLED if is_whole else _MOST_RIPPLED // 10)
        return replace(member, products=find_ripples(member, shown))

    def _some(self, rows: Indices, most: int) -> Sample:
        return self.trusted.take(rows[spread_rows(len(rows), most)])


def solve_exactly(prior: Prior, trusted: Sample, checked: Indices) -> tuple[Solver, Floats]:
    """Also gives its predictions of the checked rows, which are left out one at a time."""
    is_reshaped = trusted.plan.monotone or prior.stand_ins != list(prior.kernels)
    solver = Solver(prior, trusted, _basis(prior, trusted, _FEWEST_CENTRES) if is_reshaped else None)
    everything = np.ones(len(trusted), dtype=np.bool_)
    order = np.r_[np.setdiff1d(np.arange(len(trusted)), checked), checked]
    # Idle BLAS threads spin and slow the rest, so they pay only for one large factorisation.
    with nullcontext() if len(trusted) > _MOST_SERIAL else serial_blas():
        member, process = exact.solve(prior, trusted.take(order))
        z = prior.transform(trusted.y[checked])
        errors = (z - process.leave_one_out(len(checked))[0]) * _optimism(prior, len(trusted))
    if is_reshaped:  # the process's errors would be those of another function
        with serial_blas():
            member = solver(everything)
        errors += process.fitted[-len(z) :] - member.latent(trusted.X[checked]) / prior.unit
    return replace(solver, solved=((everything, member),)), prior.inverse(z - errors)


def solve_in_basis(
    prior: Prior,
    trusted: Sample,
    checked: Indices,
    origins: list[Mask],
    has_ripples: bool,
    progress: Progress,
) -> tuple[Solver, Floats]:
    """One pass over the rows, which stops at each origin for the member from the rows so far.

    With no origins it stops before the checked rows, and also gives its predictions of those.
    """
    centres = int(np.clip(np.sqrt(_WORK / len(trusted)), _FEWEST_CENTRES, _MOST_CENTRES))
    basis = _basis(prior, trusted, _FEWEST_CENTRES if prior.clock else centres)
    solver, equations = Solver(prior, trusted, basis, has_ripples), Equations(basis)
    added = np.zeros(len(trusted), dtype=np.bool_)
    solved = []
    with serial_blas():
        for stop in [*(origins or [np.isin(np.arange(len(trusted)), checked, invert=True)]), ~added]:
            equations.add(trusted, np.flatnonzero(stop & ~added), span(progress, added.mean(), stop.mean()))
            solved.append((stop, solver.member(equations, np.flatnonzero(stop))))
            added = stop
    return replace(solver, solved=tuple(solved)), solved[0][1].predict(trusted.X[checked])


def _basis(prior: Prior, trusted: Sample, centres: int) -> Basis:
    fineness = _MONOTONE_FINENESS if trusted.plan.monotone else 1
    with serial_blas():
        return Basis.choose(prior, trusted, len(trusted) * fineness, centres)


def _optimism(prior: Prior, rows: int) -> float:
    """Akaike's (1970) correction: tuning the prior on these same rows has flattered their errors."""
    if prior.design.width == 1 and [kernel.name for kernel in prior.kernels] == ["linear"]:
        return 1.0  # A line has nothing to tune, and its intervals should be those of least squares.
    tuned = min((_VALUES_PER_FEATURE * prior.design.width + _OTHER_VALUES) / rows, 1 / 3)
    return float(np.sqrt((1 + tuned) / (1 - tuned)))
