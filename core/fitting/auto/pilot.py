"""The stiff SVR that rows are first judged against, and the scale on which it is fitted."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.fitting.auto.design import Design, logarithmic_spacing
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.links import logarithm
from rsvr.core.fitting.noise_fit import fit_noise
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.residuals import Residuals
from rsvr.core.model.link import Link

_COMPARED_ROWS = 1000
_NEIGHBOURS = np.arange(32) != 16


class Pilot(NamedTuple):
    link: Link
    has_logs: bool
    """Whether features that span decades are taken as logarithms."""

    def predictions(self, sample: Sample, fitted: Mask, shifts: Floats | float = 0.0) -> Floats:
        """It rounds jumps off, so it is fitted without their `shifts`, which are then added to it."""
        X = sample.X
        if self.has_logs:
            X = Design.of(X, np.arange(X.shape[1]), logs=True).standardised(X)
        network = svr.stiff(Sample(X, self.link.transform(sample.y) - shifts, sample.weights).take(fitted))
        return self.link.inverse(network.predict(X) + shifts)


def best_pilot(sample: Sample, is_plain: bool) -> tuple[Pilot, Floats]:
    """That whose errors are most even, and its predictions."""
    pilots, everything = [Pilot(Link(), False)], np.ones(len(sample), dtype=bool)
    if not is_plain:
        pilots += [Pilot(Link(), True)] if logarithmic_spacing(sample.X[:, sample.features]) else []
        pilots += [Pilot(link, True) for link in logarithm(sample.y)]
    tried = [(pilot, pilot.predictions(sample, everything)) for pilot in pilots]
    return max(tried, key=lambda each: _evenness(sample, each[0].link, each[1])) if tried[1:] else tried[0]


def _evenness(sample: Sample, link: Link, predictions: Floats) -> float:
    """The likelihood of even noise on this link's scale. What neighbours in order share is no noise."""
    if len(sample) >= 4 * len(_NEIGHBOURS):
        middles = link.transform(predictions)
        shared = median_filter(link.transform(sample.y) - middles, footprint=_NEIGHBOURS)
        predictions = link.inverse(middles + shared)
    rows = Residuals.of(sample, predictions).at_most(_COMPARED_ROWS)
    return fit_noise(rows, link, None).log_likelihood(rows)
