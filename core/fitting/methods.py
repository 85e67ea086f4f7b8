"""Runs any of the four methods, by its name."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.progress import Progress
from rsvr.core.fitting import auto
from rsvr.core.fitting.contract import Fit, Method, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import arrbfn, rsvr, svr
from rsvr.core.model.function import Function
from rsvr.core.model.kinds import MethodName

METHODS: dict[MethodName, Method] = {"auto": auto, "svr": svr, "rsvr": rsvr, "arrbfn": arrbfn}


def fit_with(
    method: MethodName, sample: Sample, params: Params, test: Sample | None, progress: Progress
) -> Fit:
    fit = METHODS[method].fit(sample, params, test, progress)
    return replace(fit, function=up_to_its_end(fit.function, sample, params))


def up_to_its_end(function: Function, sample: Sample, params: Params) -> Function:
    """A kernel of distance would forget all that it knew a little past a log's end, so time stops there."""
    time, inputs = sample.task.time, function.inputs
    if time is None or params.kernel in ("linear", "tanh"):
        return function
    cap = np.where(inputs.columns == time, np.minimum(sample.X[:, time].max(), inputs.cap), inputs.cap)
    return replace(function, inputs=replace(inputs, cap=cap))
