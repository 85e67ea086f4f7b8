"""The models that may have a share in the result. Each can be fitted to any of the trusted rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.folds import FOLDS
from rsvr.core.common.parallel import serial_blas
from rsvr.core.common.progress import Progress
from rsvr.core.fitting.auto.additive.model import Additive
from rsvr.core.fitting.auto.process.prior import is_plain
from rsvr.core.fitting.auto.solving.pruning import pruned
from rsvr.core.fitting.auto.solving.solver import MOST_EXACT, Solver, solve_exactly, solve_in_basis
from rsvr.core.fitting.auto.tuning import Tuning
from rsvr.core.fitting.baselines import linear_columns, linear_member, plain_svr, up_to_its_end
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise.estimate import Line, smearing
from rsvr.core.fitting.params import Params
from rsvr.core.model.kinds import MemberName
from rsvr.core.model.link import Link
from rsvr.core.model.member import Member

_MOST_CHECKED = 1500
_SHARPNESS, _MARGINS = 0.2, (1.1, 10.0)


class Candidate(NamedTuple):
    name: MemberName
    refit: Callable[[Mask], Member]
    """From the marked ones of the trusted rows."""


class Solved(NamedTuple):
    candidate: Candidate
    link: Link
    is_exact: bool
    checked: Indices
    """A fair draw of the trusted rows."""
    held_out: Floats
    """Unless it has a drift, its predictions of those, each made without that row."""


def solved_process(
    trusted: Sample, tuning: Tuning, origins: list[Mask], params: Params, progress: Progress
) -> Solved:
    prior, plan = tuning.prior, trusted.plan
    is_exact = len(trusted) <= MOST_EXACT and prior.clock is None
    checked = np.random.default_rng(0).permutation(len(trusted))[:_MOST_CHECKED]
    if is_exact:
        solver, held_out = solve_exactly(prior, trusted, checked)
    else:
        checked = checked[: max(len(trusted) // FOLDS, 1)]
        has_ripples = not (is_plain(params) or plan.monotone)
        solver, held_out = solve_in_basis(prior, trusted, checked, origins, has_ripples, progress)

    level = float(np.median(tuning.examined.levels))
    # Past the targets a logarithm magnifies every error, so it goes on only as far as the fit is sharp.
    margin = float(np.clip(_SHARPNESS * prior.unit / level, *_MARGINS))
    link = prior.links.link(prior.values["skew"][0], margin)
    line = smearing(link, *tuning.examined, plan.estimate)
    whole = solver(np.ones(len(trusted), dtype=np.bool_))
    with serial_blas():
        whole = whole if plan.monotone else pruned(whole, trusted.X, level, prior.unit)
    candidate = Candidate("process", partial(_process, solver, whole, link, line, params))
    return Solved(candidate, link, is_exact, checked, line(link.inverse(prior.link.transform(held_out))))


def plainer_candidates(trusted: Sample, params: Params) -> list[Candidate]:
    """A log's additive model, and the models that the metrics report beside the result."""
    return [
        *([] if trusted.plan.time is None else [Candidate("additive", Additive(trusted))]),
        *(Candidate("linear", partial(_linear, trusted, columns)) for columns in linear_columns(trusted)),
        Candidate("svr", partial(_svr, trusted, params)),
    ]


def _process(solver: Solver, whole: Member, link: Link, line: Line, params: Params, allowed: Mask) -> Member:
    member = replace(whole if allowed.all() else solver(allowed), link=link).rescaled(*line)
    return up_to_its_end(member, solver.trusted.take(allowed), params) if is_plain(params) else member


def _linear(trusted: Sample, columns: Indices, allowed: Mask) -> Member:
    return linear_member(trusted.take(allowed), columns)


def _svr(trusted: Sample, params: Params, allowed: Mask) -> Member:
    part = trusted.take(allowed)
    return up_to_its_end(Member.of(plain_svr(part, params)), part, params)
