"""The first phase: two support vector regressions say which rows to begin with."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.arrays import Floats, Mask, spread_rows
from rsvr.core.judging.noise import fit_noise, target_spread
from rsvr.core.methods import svr
from rsvr.core.methods.contract import Fit, Sample
from rsvr.core.methods.scaling import robust_scale
from rsvr.core.params import Params

MOST_ROWS = 1000

_STIFF_C, _STIFF_TOLERANCE = 0.4, 0.02  # in spreads of the target; C is the most that one row can pull
_STIFF_WIDTH = 1.5


@dataclass(frozen=True)
class Start:
    fit: Fit
    """The plain SVR, as the method `svr` would fit it."""
    plain: Floats
    stiff: Floats
    """Predictions by a wider, more regularised SVR, which a few wrong rows together cannot draw to them."""

    @classmethod
    def of(cls, sample: Sample, params: Params) -> "Start":
        few = sample.take(spread_rows(len(sample), MOST_ROWS))
        plain, spread = svr.fit(few, params), robust_scale(few.y)
        stiff = Params(
            tau=(_STIFF_WIDTH * svr.derived_tau(few.X, "gaussian")).tolist(),
            C=_STIFF_C * spread / few.weights.mean(),
            solver_tolerance=_STIFF_TOLERANCE * spread,
        )
        return cls(plain, plain.start.predict(sample.X), svr.fit(few, stiff).start.predict(sample.X))

    def trusted(self, sample: Sample, barred: Mask) -> Mask:
        """The rows that both fits find unremarkable. Good rows that this leaves out are taken back later."""
        kept, trusted = sample.take(~barred), ~barred
        for predictions in (self.plain[~barred], self.stiff[~barred]):
            errors = kept.y - predictions
            noise = fit_noise(kept.X, predictions, errors, target_spread(kept.y, predictions), even=True)
            trusted[
                np.flatnonzero(~barred)[noise.mixture.is_fault(errors, noise.level(kept.X, predictions))]
            ] = 0
        return trusted
