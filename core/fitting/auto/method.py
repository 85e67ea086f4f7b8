"""The steps of `auto`, in order."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import spread_rows
from rsvr.core.common.parallel import serial_blas
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.fitting.auto import exact, first_trust, streaming
from rsvr.core.fitting.auto.rounds import refine
from rsvr.core.fitting.auto.screening import is_wide, useful_features
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.model.summary import Epoch

_ROWS_WORTH_A_REFINEMENT = 300_000  # streaming this many takes about as long
_IGNORED = 1e9  # a feature that was screened out is reported with a width that has the same effect


def check(params: Params, rows: int) -> None:
    params.refuse("auto", "learning_rate", "anneal")
    svr.check_solver(params, min(rows, first_trust.MOST_ROWS))


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    progress("start", 0.0)
    # From here on the weights average 1, and C makes up for it.
    weight, width = float(sample.weights.mean()), sample.X.shape[1]
    sample = replace(sample, weights=sample.weights / weight)
    scaled = params.model_copy(update={"C": params.C and params.C * weight})
    examined, features = spread_rows(len(sample), exact.MOST_ROWS), np.arange(width)
    is_large, done = len(sample) > exact.MOST_ROWS, 0.02
    refined = 0.1 + 0.75 / (1 + len(sample) / _ROWS_WORTH_A_REFINEMENT)
    with serial_blas():
        svr_start, trust = first_trust.begin(sample.take(examined), scaled)
        if is_wide(sample, params):
            done = refined / 2
            features = useful_features(sample.take(examined[trust.weights > 0]), span(progress, 0.02, done))
            sample = replace(sample, X=np.ascontiguousarray(sample.X[:, features]))
            trust = first_trust.begin(sample.take(examined), scaled)[1]
        part = span(progress, done, refined)
        prior, trust, costs = refine(sample.take(examined), trust, scaled, is_large, part)
    progress("solve", refined)
    if is_large or prior.stand_ins != list(prior.kernels):
        network, held_out = streaming.solve(prior, sample, examined, trust, span(progress, refined, 1.0))
    else:
        network, held_out = exact.solve(prior, sample, trust)

    tau = _IGNORED * svr_start.tau
    tau[features] = prior.widths[0]
    used = params.with_defaults(
        kernel=prior.kernels[0].name,
        tau=tau.tolist(),
        C=float(prior.amplitudes[0] / prior.noise / weight),
        outlier_fraction=float(np.mean(trust.weights == 0)),
    )
    if len(features) < width:
        network = replace(network, parts=tuple(part.widened(features, width) for part in network.parts))
    return Fit(network, svr_start, used, [Epoch(cost) for cost in costs], held_out=held_out)
