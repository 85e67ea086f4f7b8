"""The first phase: two support vector regressions say which rows to begin with."""

import numpy as np

from rsvr.core.common.arrays import Floats, Mask, spread_rows
from rsvr.core.common.scales import robust_scale
from rsvr.core.fitting.auto.episodes import find_episodes, rows_of
from rsvr.core.fitting.auto.regimes import find_regimes
from rsvr.core.fitting.auto.trust import Trust, within_bound
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise_fit import fit_noise, target_spread
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.model.network import Network

MOST_ROWS = 1000

_STIFF_C, _STIFF_TOLERANCE = 0.4, 0.02  # in spreads of the target; C is the most that one row can pull
_STIFF_WIDTH = 1.5
_BOUND = 0.5


def begin(sample: Sample, params: Params) -> tuple[Network, Trust]:
    """The plain SVR, and trust in the rows that neither it nor a stiffer one finds remarkable.

    A few wrong rows side by side draw the plain one to them, but not the stiff one. The good rows that the
    stiff one misses are taken back later.
    """
    few = sample.take(spread_rows(len(sample), MOST_ROWS))
    spread = robust_scale(few.y)
    stiffer = Params(
        tau=(_STIFF_WIDTH * svr.derived_tau(few.X, "gaussian")).tolist(),
        C=_STIFF_C * spread / few.weights.mean(),
        solver_tolerance=_STIFF_TOLERANCE * spread,
    )
    plain = svr.fit(few if params.given else sample, params).start  # given ones may make it very slow
    stiff = svr.fit(few, stiffer).start.predict(sample.X)
    episodes = find_episodes(sample.X, sample.y, stiff)
    open_, trusted = ~rows_of(episodes, len(sample)), np.zeros(len(sample), dtype=bool)
    rest = sample.take(open_)
    trusted[open_] = _unremarkable(rest, plain.predict(rest.X)) & _unremarkable(rest, stiff[open_])
    regimes = find_regimes(sample.X, sample.y, sample.y - stiff, ~trusted, spread)
    episodes = [episode for episode in episodes if regimes[episode.rows].mean() < 0.5]
    trusted = (trusted | regimes) & ~rows_of(episodes, len(sample))
    bound = _BOUND if params.outlier_fraction is None else params.outlier_fraction
    return plain, Trust(sample.weights * within_bound(trusted, sample.y - stiff, bound), episodes, bound)


def _unremarkable(sample: Sample, predictions: Floats) -> Mask:
    errors = sample.y - predictions
    noise = fit_noise(sample.X, predictions, errors, target_spread(sample.y, predictions), even=True)
    return np.logical_not(noise.mixture.is_fault(errors, noise.level(sample.X, predictions)))
