"""What `rsvr` and `arrbfn` share: an SVR start, then epochs of robust refinement.

A given `learning_rate` runs the published algorithm on the data as it is. Without one, the steps are derived
and free of units, and they end by themselves once the fit has settled.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, repeat

import numpy as np

from rsvr.core.common.errors import FitError
from rsvr.core.common.progress import Progress, span
from rsvr.core.common.scales import error_scale, feature_scales
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.published.start import Epochs, Start
from rsvr.core.model.function import Function
from rsvr.core.model.network import Network
from rsvr.core.model.summary import Epoch

_PUBLISHED_EPOCHS = 1000
_USUAL_EPOCHS = 5  # of derived steps
_SOLVED = 0.3  # of the progress

Refiner = Callable[[Start, Params], tuple[Params, Epochs]]
"""Fills in the method's own parameters, and gives its epochs."""


def fit_and_refine(
    refiner: Refiner, sample: Sample, params: Params, test: Sample | None, progress: Progress
) -> Fit:
    first = svr.fit(sample, params, None, span(progress, 0, _SOLVED))
    start = Start.of(first.start, svr.within_reach(sample, *feature_scales(sample.X)))
    params, epochs = refiner(start, first.params.with_defaults(tolerance=0.0))
    if not start.network.centre_count:
        return replace(first, params=params.with_defaults(epochs=0))
    rate = params.learning_rate
    if rate is not None:
        params = params.with_defaults(epochs=_PUBLISHED_EPOCHS)

    network, history = start.network, []
    with np.errstate(all="ignore"):
        for network, epoch in _records(epochs, params.epochs, test):  # noqa: B007
            history.append(epoch)
            done = len(history) / (params.epochs or len(history) + _USUAL_EPOCHS)
            progress("refine", _SOLVED + (1 - _SOLVED) * done)
            if not epoch.cost >= (params.tolerance or 0):
                break
        if rate is not None and _diverged(start, network, history):
            raise FitError(
                f"The refinement diverged with learning_rate {rate:g}. "
                "Lower it, or leave it out to have a safe step derived."
            )
    progress("refine", 1.0)
    used = params.with_defaults(epochs=len(history))
    return Fit(Function.of(network), start.network, used, history, first.warnings)


def _records(epochs: Epochs, count: int | None, test: Sample | None) -> Iterator[tuple[Network, Epoch]]:
    """As many as are asked for, if any number is. A fit that has settled stays as it is."""
    done = 0
    for network, cost in islice(epochs, count):
        record, done = (network, Epoch(cost, None if test is None else _rmse(network, test))), done + 1
        yield record
    if count:
        yield from repeat(record, count - done)


def _rmse(network: Network, test: Sample) -> float:
    return float(np.sqrt(np.mean((test.y - network.predict(test.X)) ** 2)))


def _diverged(start: Start, network: Network, history: list[Epoch]) -> bool:
    """The influence is bounded, so a step that is too long can also end in finite nonsense."""
    errors = start.sample.y - network.predict(start.sample.X)
    finite = np.isfinite(errors).all() and all(np.isfinite(epoch.cost) for epoch in history[-1:])
    return not (finite and error_scale(errors) < 3 * max(start.spread, start.noise))
