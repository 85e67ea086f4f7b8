"""Drops the parts of a prior that the likelihood can do without.

A needless warp or link bends a line where it goes on past the data. On a large table a needless kernel
takes thousands of centres, and a warp that was fitted to a sample's noise costs more than all the other
rows' error.
"""

from dataclasses import replace

import numpy as np

from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.likelihood import Likelihood
from rsvr.core.fitting.auto.prior import Prior

_PRICE = 0.5  # in log likelihood, that each value must earn
_FEWEST_PRICED = 4  # chance alone gives one value a gain of 2 now and then
_STEPS, _TOLERANCE = 35, 1e-4
_SHAPES = (("drift", "rate"), ("bend", "pivot"), ("mixing",), ("skew",))
_TRIALS = 4 + len(_SHAPES)


def simplified(prior: Prior, likelihood: Likelihood, is_large: bool, progress: Progress) -> Prior:
    """A large table has the time to tune what is left of each trial."""
    loss = likelihood.loss(prior)[0]
    parts = (span(progress, k / _TRIALS, (k + 1) / _TRIALS) for k in range(_TRIALS))

    def consider(simpler: Prior, values_saved: int, retuned: bool = True) -> None:
        nonlocal prior, loss
        if is_large and retuned:
            simpler = likelihood.tuned(simpler, _STEPS, _TOLERANCE, next(parts))
        if (simpler_loss := likelihood.loss(simpler)[0]) < loss + _PRICE * max(values_saved, _FEWEST_PRICED):
            prior, loss = simpler, simpler_loss

    for term in range(len(prior.kernels) - 2, 0, -1):  # the first and the linear one cost little
        simpler = prior.without(term)
        if prior.kernels[term].name == "exponential":  # it may be noise under another name
            simpler = simpler.moved({"noise": np.log([prior.noise + prior.amplitudes[term]])})
        consider(simpler, (1 + prior.design.width))
    if is_large and len(prior.kernels) == 3:
        # A second Gaussian needs far fewer centres than a rough kernel that only stands in for one.
        gaussian, _, linear = prior.kernels
        consider(replace(prior, kernels=(gaussian, gaussian, linear)), 1 + prior.design.width)
    for groups in _SHAPES:
        if groups[0] in prior.means:
            consider(
                prior.lacking(*groups),
                sum(int(np.count_nonzero(prior.values[name] != prior.means[name])) for name in groups),
            )
    if prior.kernels[1:]:
        saved = (prior.design.width + 2) * (
            len(prior.kernels) - 1 + len({"bend", "mixing"} & prior.means.keys())
        )
        consider(likelihood.as_a_line(prior), saved, retuned=False)
        if len(prior.kernels) == 1 and "skew" in prior.means:
            consider(likelihood.as_a_line(prior.lacking("skew")), 1, retuned=False)
    return prior
