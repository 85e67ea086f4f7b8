"""What `rsvr` and `arrbfn` share: an SVR start, then epochs of robust refinement.

A given `learning_rate` runs the published algorithm on the data as it is. Without one, the steps are derived
and free of units; and unless `epochs` is given, held-out rows decide how many to take.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from rsvr.core.common.errors import FitError
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.published.start import PUBLISHED_EPOCHS, Refiner, Start, noise_level
from rsvr.core.fitting.published.stopping import useful_epochs
from rsvr.core.model.network import Network
from rsvr.core.model.summary import Epoch

_SOLVED, _CHECKED = 0.15, 0.7  # of the progress


def fit_and_refine(
    refiner: Refiner,
    derive: Callable[[Start, Params], Params],
    sample: Sample,
    params: Params,
    test: Sample | None,
    progress: Progress,
) -> Fit:
    """`derive` fills in the method's own parameters."""
    first = svr.fit(sample, params, None, span(progress, 0, _SOLVED))
    start = Start.of(first.start, sample)
    params, held_out, done = derive(start, first.params).with_defaults(tolerance=0.0), None, _SOLVED
    if not start.network.centre_count:
        return replace(first, params=params.with_defaults(epochs=0))
    if params.learning_rate is not None:
        params = params.with_defaults(epochs=PUBLISHED_EPOCHS)
    elif params.epochs is None:
        epochs, held_out = useful_epochs(refiner, start, params, span(progress, _SOLVED, _CHECKED, "check"))
        params, done = params.with_defaults(epochs=epochs), _CHECKED

    network, history = start.network, []
    with np.errstate(all="ignore"):
        for network, cost in islice(refiner(start, params), params.epochs):
            if not np.isfinite(cost):
                raise _diverged(params)
            history.append(Epoch(cost, None if test is None else _rmse(network, test)))
            progress("refine", done + (1 - done) * len(history) / (params.epochs or 1))
            if cost < (params.tolerance or 0):
                break
        # The influence is bounded, so a step that is too long can also end in finite nonsense.
        if not noise_level(sample.y - network.predict(sample.X)) < 3 * max(start.spread, start.noise):
            raise _diverged(params)
    progress("refine", 1.0)
    return Fit(network, start.network, params, history, first.warnings, held_out)


def _rmse(network: Network, test: Sample) -> float:
    return float(np.sqrt(np.mean((test.y - network.predict(test.X)) ** 2)))


def _diverged(params: Params) -> FitError:
    if params.learning_rate is None:
        return FitError("The refinement diverged. Leave its parameters out, to have safe ones derived.")
    return FitError(
        f"The refinement diverged with learning_rate {params.learning_rate:g}. "
        "Lower it, or leave it out to have a safe step derived."
    )
