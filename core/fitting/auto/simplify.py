"""Drops the parts of a prior that the evidence can do without.

It matters most on a large table. A needless kernel takes thousands of centres there, and a warp that was
fitted to a sample's noise bends the function by more than all the other rows' error.
"""

from dataclasses import replace

import numpy as np

from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.evidence import Evidence
from rsvr.core.fitting.auto.prior import Prior

_PRICE = 0.5  # in log evidence, that each value must earn
_STEPS, _TOLERANCE = 35, 1e-4
_SHAPES = (("bend", "pivot"), ("mixing",), ("skew",))
_TRIALS = 3 + len(_SHAPES)


def simplified(prior: Prior, evidence: Evidence, is_large: bool, progress: Progress) -> Prior:
    """A large table has the time to tune what is left of each trial, and to try the shapes too."""
    cost, parts = (
        evidence.surprise(prior)[0],
        (span(progress, k / _TRIALS, (k + 1) / _TRIALS) for k in range(_TRIALS)),
    )

    def consider(simpler: Prior, values_saved: int) -> None:
        nonlocal prior, cost
        if is_large:
            simpler = evidence.tuned(simpler, _STEPS, _TOLERANCE, next(parts))
        if (simpler_cost := evidence.surprise(simpler)[0]) < cost + _PRICE * values_saved:
            prior, cost = simpler, simpler_cost

    for term in range(len(prior.kernels) - 1, 0, -1):
        simpler = prior.without(term)
        if prior.kernels[term].name == "exponential":  # it may be noise under another name
            simpler = simpler.moved({"noise": np.log([prior.noise + prior.amplitudes[term]])})
        consider(simpler, 1 + len(prior.origin))
    if is_large and len(prior.kernels) == 2:
        # A second Gaussian needs far fewer centres than a rough kernel that only stands in for one.
        consider(replace(prior, kernels=(prior.kernels[0],) * 2), 1 + len(prior.origin))
    for groups in _SHAPES if is_large else ():
        if groups[0] in prior.means:
            # At least a few, since chance alone gives one value a gain of 2 now and then.
            consider(prior.lacking(*groups), max(sum(prior.means[name].size for name in groups), 6))
    return prior
