"""Drops the parts of a prior that the likelihood can do without, by Akaike's criterion at half its price.

A needless warp or link bends a line where it goes on past the data. On a large table a needless kernel takes
thousands of centres, and a warp that was fitted to a sample's noise costs more than the other rows' error.
"""

from dataclasses import replace

import numpy as np

from rsvr.core.common.progress import silent
from rsvr.core.fitting.auto.process.likelihood import Likelihood
from rsvr.core.fitting.auto.process.prior import Prior

_PRICE = 0.5  # in log likelihood, that each value must earn
_LARGE = 60_000
_ROUGH_PRICE = 0.025  # for each row, of a kernel that takes most rows for its centres
_REGION_VALUES = 12  # its edges were chosen too
_FEWEST_PRICED = 4  # chance alone gives one value a gain of 2 now and then
_FEW_ROWS = 12  # among so many, it gives twice that
_SHARP = 0.02  # of the target's variance: under such noise, a kernel's smoothness shows
_MOST_RETUNED = 1000  # rows
_STEPS, _TOLERANCE = 20, 3e-4
_SHAPES = (("drift", "rate"), ("bend", "pivot"), ("mixing",), ("skew",))


def _price(values: float, rows: int) -> float:
    return _PRICE * max(values, _FEWEST_PRICED) * (1 + _FEW_ROWS / rows)


def simplified(prior: Prior, likelihood: Likelihood, rows: int, regions: int) -> Prior:
    """For a table of so many rows. A large one has the time to tune what is left of each trial.

    The last `regions` features are indicators, which a smooth fit may turn out not to need.
    """
    loss, width, is_large = likelihood.loss(prior)[0], prior.design.width, rows > _LARGE
    # A sample shows less of a rough kernel's worth than the whole table would.
    rough_price = _ROUGH_PRICE * len(likelihood) * min(len(likelihood) / rows, 1)

    def consider(simpler: Prior, values_saved: float, retuned: bool) -> None:
        nonlocal prior, loss
        simpler_loss, allowed = likelihood.loss(simpler)[0], loss + _price(values_saved, len(likelihood))
        if retuned and simpler_loss >= allowed:
            simpler = likelihood.tuned(simpler, _STEPS, _TOLERANCE, silent)
            simpler_loss = likelihood.loss(simpler)[0]
        if simpler_loss < allowed:
            prior, loss = simpler, simpler_loss

    for feature in range(width - regions, width):
        consider(prior.ignoring(feature), _REGION_VALUES, False)
    for feature in range(width - regions) if is_large else ():  # or centres would be spread along an idle one
        consider(prior.ignoring(feature, slice(-1)), len(prior.kernels), False)
    # The first kernel and the linear one cost little. A long log keeps the second too: in a sample of it,
    # the drift hides fine detail.
    for term in range(len(prior.kernels) - 2, int(is_large and prior.clock is not None), -1):
        simpler = prior.without(term)
        if prior.kernels[term].name == "exponential":  # it may be noise under another name
            simpler = simpler.moved({"noise": np.log([prior.noise + prior.amplitudes[term]])})
        consider(simpler, max(1 + width, rough_price / _PRICE), is_large)
    if len(prior.kernels) == 3 and prior.noise < _SHARP and len(likelihood) < _MOST_RETUNED:
        # A rough kernel that only stands in for a second Gaussian bridges gaps worse.
        gaussian, _, linear = prior.kernels
        consider(replace(prior, kernels=(gaussian, gaussian, linear)), 0, True)
    for groups in _SHAPES:
        if groups[0] in prior.means:
            moved = sum(int(np.count_nonzero(prior.values[name] != prior.means[name])) for name in groups)
            consider(prior.lacking(*groups), moved, is_large)
    if prior.kernels[1:]:
        parts = len(prior.kernels) - 1 + len({"bend", "mixing"} & prior.means.keys())
        consider(likelihood.as_a_line(prior), (width + 2) * parts, False)
    if "skew" in prior.means:
        consider(likelihood.as_a_line(prior.lacking("skew")), 1, False)
    return prior
