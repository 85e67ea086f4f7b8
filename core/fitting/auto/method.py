"""The steps of `auto`, in order.

1. Survey: look at the cells, fit a stiff pilot, and scan its errors for episodes and lasting changes.
2. Tune a Gaussian process on the trusted rows and judge every row again, three times over.
3. Solve for the process's weights.
4. Blend it with plainer models as far as unseen rows favour them, and give a log its drift.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from rsvr.core.common.arrays import Indices, Mask
from rsvr.core.common.folds import earlier_origins
from rsvr.core.common.parallel import serial_blas
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.common.scales import tamed_weights
from rsvr.core.fitting.auto.blend import Blend
from rsvr.core.fitting.auto.members import plainer_candidates, solved_process
from rsvr.core.fitting.auto.near_rows import judged_sound, near_rows, near_rows_in_time
from rsvr.core.fitting.auto.process.landmarks import posterior_of
from rsvr.core.fitting.auto.process.prior import Prior, is_plain
from rsvr.core.fitting.auto.survey.passes import Survey, surveyed
from rsvr.core.fitting.auto.tuning import Tuning, tuned
from rsvr.core.fitting.baselines import MOST_ROWS_IF_GIVEN, plain_svr
from rsvr.core.fitting.contract import Diagnostics, Fit, HeldOut, Sample
from rsvr.core.fitting.noise.estimate import Totals
from rsvr.core.fitting.noise.target import bounds_of
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.model.drift import Changes
from rsvr.core.model.findings import Findings, rows_of
from rsvr.core.model.function import Bounds, Function
from rsvr.core.model.link import Link
from rsvr.core.model.member import Member
from rsvr.core.model.network import Network
from rsvr.core.model.summary import Epoch, Route

_ROWS_WORTH_A_TUNING = 300_000  # solving for this many takes about as long
_FEWEST_REHEARSED = 50  # rows of a log with no drift; origins among fewer have next to nothing to fit
_ONE_ROWS_SHARE = 0.003
_IGNORED = 1e9  # a feature that the first kernel lacks is reported with a width that has the same effect


def check(params: Params, rows: int) -> None:
    params.refuse("auto", "learning_rate", "anneal")
    svr.check_solver(params, min(rows, MOST_ROWS_IF_GIVEN))


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    progress("start", 0.0)
    # From here on the weights average 1, and C makes up for it.
    weights = tamed_weights(sample.weights)
    weight = float(weights.mean())
    sample = replace(sample, weights=weights / weight)
    scaled = params.model_copy(update={"C": params.C and params.C * weight})
    midway = 0.1 + 0.75 / (1 + len(sample) / _ROWS_WORTH_A_TUNING)

    with serial_blas():
        start = plain_svr(sample, scaled)
        survey = surveyed(sample, is_plain(params))
        steady = survey.states.steadied(sample)
        tuning = tuned(steady, survey, scaled, span(progress, 0.02, midway))
    progress("solve", midway)
    blend, function, held_out, route = _blended(steady, tuning, start, scaled, span(progress, midway, 1.0))

    prior, is_trusted = tuning.prior, tuning.weights > 0
    findings = _findings(sample, survey, tuning, function)
    # Unlike the process, a plainer member may predict near a logarithm's pole.
    link = prior.link if len(route.members) == 1 and "process" in route.members else _tamed(prior.link, blend)
    changes, doubt = survey.states.served(sample, survey.usable, link)
    bounds = bounds_of(sample.take(is_trusted), prior.link) if changes else function.bounds
    if changes:
        as_served = changes.applied(held_out.predictions, sample.X[held_out.rows])
        held_out = replace(held_out, predictions=np.clip(as_served, *bounds))
    refit = partial(_refitted, blend, is_trusted, changes, bounds)
    with serial_blas():
        posterior = posterior_of(prior, blend.trusted)
    return Fit(
        replace(function, changes=changes, bounds=bounds),
        start,
        _as_used(params, prior, start, weight, float(np.mean(~is_trusted))),
        [Epoch(loss) for loss in tuning.losses],
        diagnostics=Diagnostics(route, held_out, refit, link, posterior, findings, survey.habitual, doubt),
    )


def _blended(
    sample: Sample, tuning: Tuning, start: Network, params: Params, progress: Progress
) -> tuple[Blend, Function, HeldOut, Route]:
    prior, plan, trusted = tuning.prior, sample.plan, sample.weighed(tuning.weights)
    origins = [] if plan.time is None else _origins(sample, tuning.weights > 0)
    stops = [fitted for fitted, _ in origins] if prior.clock else []
    process = solved_process(trusted, tuning, stops, params, progress)
    with serial_blas():
        totals = Totals.of(trusted, process.link, bounds_of(trusted, prior.link))
        blend = Blend(prior, trusted, totals, [process.candidate])
        # Only the process can keep a shape that was asked for.
        is_free = not (is_plain(params) or plan.monotone or plan.estimate == "median")
        others = plainer_candidates(trusted, params) if is_free else []
        if prior.clock or (len(origins) > 1 and others and len(trusted) >= _FEWEST_REHEARSED):
            blend = blend.by_origins(others, origins)
        else:
            blend = blend.by_folds(others, process, Member.of(start))
        function, line = blend.function(np.ones(len(trusted), dtype=np.bool_))
        if prior.clock:
            held_out = near_rows_in_time(sample, tuning, function)
        else:
            held_out = near_rows(sample, tuning, function, process.checked, line(blend.held_out(process)))
        if plan.time is None and _has_a_long_tail(sample, tuning, held_out):
            sound = judged_sound(sample, tuning, function, held_out)
            function, line = blend.meeting_the_total(function.members, sound)
            held_out = replace(held_out, predictions=np.clip(line(held_out.predictions), *totals.bounds))
    route = Route(
        kind=plan.kind,
        tuned_rows=tuning.rows,
        solver="exact" if process.is_exact else "basis",
        members=blend.shares,
    )
    return blend, function, held_out, route


def _has_a_long_tail(sample: Sample, tuning: Tuning, near: HeldOut) -> bool:
    """Whether the verdict on one trusted row could move the total by much."""
    errors = np.abs(sample.y[near.rows] - near.predictions)[~near.distrusted]
    return bool(errors.max() > _ONE_ROWS_SHARE * abs(sample.y @ (tuning.weights > 0)))


def _tamed(link: Link, blend: Blend) -> Link:
    return link.within(*np.quantile(blend.trusted.y, [0.02, 0.98]))


def _refitted(
    blend: Blend, is_trusted: Mask, changes: Changes | None, bounds: Bounds, allowed: Mask
) -> Function:
    allowed = allowed[is_trusted]
    allowed[0] |= not allowed.any()
    return replace(blend.function(allowed)[0], changes=changes, bounds=bounds)


def _origins(log: Sample, is_trusted: Mask) -> list[tuple[Mask, Indices]]:
    """Those that the log's errors are measured from, among its trusted rows."""
    origins = []
    for fitted, later in earlier_origins(log.X[:, log.plan.time]):
        own = np.flatnonzero(np.isin(np.flatnonzero(is_trusted), later, kind="table"))
        if len(own) and fitted[is_trusted].sum() > 2:
            origins.append((fitted[is_trusted], own))
    return origins


def _findings(sample: Sample, survey: Survey, tuning: Tuning, steady: Function) -> Findings:
    # A user's bound on the distrusted rows may have left no room for the dead ones.
    episodes = (*(each for each in survey.dead if not tuning.weights[each.rows].any()), *tuning.shifts)
    unjudged = survey.cells.blind & ~survey.cells.coded & ~rows_of(episodes, len(sample))
    sound = None if sample.plan.time is None else np.flatnonzero((tuning.weights > 0) | unjudged)
    return Findings(episodes, survey.states.changes(sample, steady.predict), sound, is_scanned=True)


def _as_used(params: Params, prior: Prior, start: Network, weight: float, distrusted: float) -> Params:
    """The params that describe the first kernel."""
    design, tau = prior.design, _IGNORED * start.tau
    own = design.inputs.columns < len(tau)  # the rest are regions
    slopes = np.cosh(design.inputs.bend * design.centres)  # of a logarithm, at the median
    tau[design.inputs.columns[own]] = (prior.lengths[0] * slopes)[own]
    return params.with_defaults(
        kernel=prior.kernels[0].name,
        tau=tau.tolist(),
        C=float(prior.amplitudes[0] / prior.noise / weight),
        outlier_fraction=distrusted,
    )
