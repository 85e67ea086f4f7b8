"""The steps of `auto`, in order."""

import numpy as np

from rsvr.core.arrays import spread_rows
from rsvr.core.methods import svr
from rsvr.core.methods.auto import exact, start, streaming
from rsvr.core.methods.auto.refine import refine
from rsvr.core.methods.contract import Epoch, Fit, Sample
from rsvr.core.parallel import serial_blas
from rsvr.core.params import Params
from rsvr.core.progress import Progress, silent, span

_MOST_EXAMINED = 8000
_ROWS_WORTH_A_REFINEMENT = 100_000  # streaming this many takes about as long


def check(params: Params, rows: int) -> None:
    params.refuse("auto", "learning_rate", "anneal")
    svr.check_solver(params, min(rows, start.MOST_ROWS))


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    progress("start", 0.0)
    examined, weight = spread_rows(len(sample), _MOST_EXAMINED), float(sample.weights.mean())
    halfway = 0.85 / (1 + len(sample) / _ROWS_WORTH_A_REFINEMENT)
    with serial_blas():
        first = start.Start.of(sample.take(examined), params)
        # From here on the weights average 1, and C makes up for it.
        sample = Sample(sample.X, sample.y, sample.weights / weight)
        scaled = params.model_copy(update={"C": params.C and params.C * weight})
        prior, trust, costs = refine(sample.take(examined), first, scaled, span(progress, 0.02, halfway))
    progress("solve", halfway)
    if len(sample) <= exact.MOST_ROWS and prior.stand_ins == list(prior.kernels):
        network, held_out = exact.solve(prior, sample, trust)
    else:
        network, held_out = streaming.solve(prior, sample, examined, trust, span(progress, halfway, 1.0))
    used = params.with_defaults(
        kernel=prior.kernels[0].name,
        tau=prior.widths[0].tolist(),
        C=float(prior.amplitudes[0] / prior.noise / weight),
        outlier_fraction=float(np.mean(trust.weights == 0)),
    )
    return Fit(network, first.fit.start, used, [Epoch(cost) for cost in costs], held_out=held_out)
