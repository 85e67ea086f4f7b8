"""The members' weights, from their errors on rows that they did not see (Breiman, 1996)."""

import numpy as np
from scipy.optimize import nnls

from rsvr.core.common.arrays import Floats

_LEAST_WEIGHT = 0.1  # a lighter member costs more time than it saves error
_FIRM = 1e3


def stacked(errors: Floats, usual: Floats, caution: float) -> Floats:
    """The weights of least squared error, shrunk towards the `usual` ones. Each member has a row of errors.

    A member that gets all the weight in place of another must lower the squared error by twice the `caution`.
    """
    scaled = errors / (np.linalg.norm(errors, axis=1).min() or 1)
    count, root = len(errors), np.sqrt(caution)
    system = np.vstack(
        [np.linalg.qr(np.clip(scaled.T, -1e6, 1e6), "r"), root * np.eye(count), np.full(count, _FIRM)]
    )
    wanted = np.r_[np.zeros(len(system) - count - 1), root * usual, _FIRM]
    weights = nnls(system, wanted)[0]
    weights *= weights >= min(_LEAST_WEIGHT, weights.max())
    return np.asarray(weights / weights.sum())
