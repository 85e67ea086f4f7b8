"""Runs any of the four methods, by its name."""

from dataclasses import replace

from rsvr.core.common.progress import Progress
from rsvr.core.fitting import auto
from rsvr.core.fitting.baselines import up_to_its_end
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
    if method == "auto":
        return fit
    return replace(fit, function=Function((up_to_its_end(fit.function.members[0], sample, params),)))
