"""The steps of `auto`, in order."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.parallel import serial_blas
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.common.scales import tamed_weights
from rsvr.core.fitting.auto import first_trust, kalman, lightening
from rsvr.core.fitting.auto.covariance import negative_log_likelihood
from rsvr.core.fitting.auto.landmarks import posterior_of
from rsvr.core.fitting.auto.prior import is_plain
from rsvr.core.fitting.auto.regions import find_regions
from rsvr.core.fitting.auto.rounds import Rounds
from rsvr.core.fitting.auto.sampling import examined_rows, with_exact_breaks, with_the_rest
from rsvr.core.fitting.auto.screening import is_wide, useful_features
from rsvr.core.fitting.auto.solving import Solver
from rsvr.core.fitting.auto.thinning import thinned
from rsvr.core.fitting.contract import Fit, Insight, Sample, Task
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.model.link import Link
from rsvr.core.model.summary import Epoch

_ROWS_WORTH_A_REFINEMENT = 300_000  # streaming this many takes about as long
_IGNORED = 1e9  # a feature that the first kernel lacks is reported with a width that has the same effect


def warm_up() -> None:
    """Run the compiled loops that only some tables need: those of a log, of a region and of a link."""
    t = np.arange(60.0)
    X, wave = np.c_[t, t % 3], np.exp(np.sin(t / 5) + np.sin(t * t) / 9)
    fit(Sample(X, wave + 99 * (t % 3 == 0), np.ones(60), Task(time=0)), Params(epochs=2))
    factor, columns = kalman.filter_gains(t, wave, wave[:2], wave[:2]), X.copy()
    kalman.whiten(*factor, columns)
    kalman.kernel_sums(t, kalman.solve_whitened(*factor, t), wave[:2], wave[:2])
    find_regions(Sample(X, t, wave), np.arange(2), t < 9, t >= 9)
    Link(0.0, 1.0, 0.0, 1.0).inverse(t)
    lightening.warm_up()
    thinned(np.eye(2), np.ones(2), np.arange(2) > 0, 1)
    term, points = np.zeros(1, np.int64), X[None].astype(np.float32)
    negative_log_likelihood(term, wave[:1], term + 1, points, t, wave)


def check(params: Params, rows: int) -> None:
    params.refuse("auto", "learning_rate", "anneal")
    svr.check_solver(params, min(rows, first_trust.MOST_ROWS))


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    progress("start", 0.0)
    # From here on the weights average 1, and C makes up for it.
    weights = tamed_weights(sample.weights)
    weight = float(weights.mean())
    sample = replace(sample, weights=weights / weight)
    scaled = params.model_copy(update={"C": params.C and params.C * weight})
    examined = examined_rows(sample)
    few = sample.take(examined)
    columns = np.arange(sample.X.shape[1]) if is_plain(params) else sample.features
    done, refined = 0.02, 0.1 + 0.75 / (1 + len(sample) / _ROWS_WORTH_A_REFINEMENT)
    with serial_blas():
        beginning = first_trust.begin(few, scaled)
        if is_wide(columns, params):
            done = refined / 2
            columns = useful_features(
                few.take(beginning.trust.weights > 0), columns, span(progress, 0.02, done)
            )
            columns = np.union1d(columns, list(sample.task.monotone)).astype(np.int64)
        part = span(progress, done, refined)
        prior, trust, losses = Rounds(few, len(sample), columns, beginning, scaled).run(part)
        progress("solve", refined)
        solver = Solver.of(prior, sample, examined, trust)
        posterior = posterior_of(prior, solver.known)
    function, held_out = solver.solve(sample, examined, trust, is_plain(params), span(progress, refined, 1.0))

    design, tau = prior.design, _IGNORED * beginning.svr.tau
    own = design.inputs.columns < len(tau)  # the rest are regions
    stretch = np.cosh(design.inputs.bend * design.centres)  # of a logarithm, at the median
    tau[design.inputs.columns[own]] = (prior.lengths[0] * stretch)[own]
    used = params.with_defaults(
        kernel=prior.kernels[0].name,
        tau=tau.tolist(),
        C=float(prior.amplitudes[0] / prior.noise / weight),
        outlier_fraction=float(np.mean(trust.weights == 0)),
    )
    states = [state.region for state in beginning.states]
    function, breaks = with_exact_breaks(function, states, sample, examined)
    set_aside = trust.stretches_in_table(examined)
    if len(examined) < len(sample):
        set_aside = [with_the_rest(each, function, sample) for each in set_aside]
    insight = Insight(held_out, solver, examined, prior.link, posterior, set_aside, breaks)
    return Fit(function, beginning.svr, used, [Epoch(loss) for loss in losses], insight=insight)
