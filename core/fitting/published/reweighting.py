"""The derived step: iteratively reweighted least squares (Holland and Welsch, 1977), with a ridge penalty.

An epoch gives each row the weight ψ(e) / e, and solves for the network's weights. That takes a few epochs
where gradient descent takes thousands, and the penalty leaves nothing to overfit by going on. A row is judged
by its leave-one-out error e / (1 - h), with h its leverage, so that it cannot vouch for itself.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import percentile_filter

from rsvr.core.common.arrays import Floats
from rsvr.core.common.scales import error_scale, tamed_weights
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.published.ridge import Ridge
from rsvr.core.fitting.published.start import Start
from rsvr.core.fitting.published.subspace import Subspace
from rsvr.core.model.network import Network

KNEE = 2.5
"""The largest ordinary error, in noise levels."""

_FEWEST_ROWS = 10
_WARM_UP_EPOCHS, _MOST_EPOCHS = 4, 10
_SETTLED = 0.1  # noise levels, by which an epoch moves the fit
_LEAST_NOISE, _HIGHEST_LOCAL_KNEE = 1e-4, 0.4  # spreads of the target
_NEIGHBOURS = 17
_LOCAL_KNEE = 3.0  # times the lower quartile of the neighbours' errors
_DISTRUSTED = 0.1  # less trust than this marks an outlier
_CLEAN, _SPOILED = 0.06, 0.12  # shares of outliers

Trust = Callable[[Floats, Floats, int], Floats]
"""ψ(e) / e for each row, given the errors, each row's knee, and the epoch."""


@dataclass(frozen=True)
class Step:
    network: Network
    errors: Floats
    weights: Floats
    """Each row's own weight, times the trust in it."""
    count: float
    """Of the trusted rows, without their copies."""
    length: float
    """The share of the way from the start to the trusted rows' own fit."""


def reweighted_steps(start: Start, trust: Trust) -> Iterator[Step]:
    """One for each epoch, until the fit has settled."""
    sample, errors = start.sample, start.errors
    if len(sample) < _FEWEST_ROWS:
        yield Step(start.network, errors, np.zeros(len(sample)), 0, 0)
        return
    space, knees, copies = Subspace.of(start.network, sample.X), _Knees(start), _copies(start)
    row_weights = tamed_weights(sample.weights)
    row_weights *= np.sum(1 / copies) / row_weights.sum()
    targets = (errors + space.features @ space.origin) / start.spread

    stiff_errors = sample.y - svr.stiff(sample).predict(sample.X)
    trusted_at_start = trust(errors, knees.local(errors), 1)
    trusted = np.minimum(trusted_at_start, trust(stiff_errors, knees.even(stiff_errors), 1))
    change = np.zeros(len(sample))
    for epoch in range(1, _MOST_EPOCHS + 1):
        weights, count = trusted * row_weights, float(np.sum(trusted / copies))
        ridge = Ridge.solve(space.features, targets, weights, count, space.priors)
        move, variances = start.spread * ridge.coefficients - space.origin, ridge.variances(space.features)
        previous, change = change, space.features @ move
        freedom = np.maximum(1 - copies * weights * variances, 1e-9)
        held_out = (errors - change) / freedom
        # Far from the trusted rows a large error is no surprise, unless the fit has left an outlier.
        left_behind = (trusted_at_start < _DISTRUSTED) & (np.abs(held_out) > np.abs(errors))
        scores = np.where(left_behind, held_out, held_out / np.sqrt(1 + variances / freedom))
        # After one epoch the fit may still lie between sound and wrong rows, which would look like noise.
        trusted = trust(scores, knees.even(scores) if epoch == 1 else knees.local(scores), epoch + 1)

        length = _step_length(errors, held_out, np.maximum(trusted, trusted_at_start), row_weights)
        length *= min(epoch / _WARM_UP_EPOCHS, 1)  # the first epochs distrust some sound rows
        yield Step(space.network(length * move), errors - length * change, weights, count, length)
        if epoch >= _WARM_UP_EPOCHS and np.std(change - previous) < _SETTLED * error_scale(held_out):
            return


def _copies(start: Start) -> Floats:
    """How often each row occurs. Its copies are left out with it, and count as one in the evidence."""
    rows = np.c_[start.sample.X, start.sample.y]
    _, kinds, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    return np.asarray(counts[kinds], float)


def _step_length(before: Floats, held_out: Floats, trusted: Floats, row_weights: Floats) -> float:
    """The share of the way from the start to the new fit: all of it, if the table plainly has outliers.

    If it has few, the new fit must prove itself. The share then minimises the squared errors, as in stacking
    (Breiman, 1996), with the new fit's held-out errors against the start's errors on its own rows.
    """
    gap = before - held_out
    # A distrusted row has a bounded say. It may be sound after all, on a peak that the new fit has given up.
    wanted = trusted * before + (1 - trusted) * np.clip(before, -np.abs(gap), np.abs(gap))
    proven = float(np.clip(row_weights * gap @ wanted / (row_weights * gap @ gap or 1), 0, 1))
    outliers = np.mean(trusted < _DISTRUSTED)
    surely = outliers - 1.5 * np.sqrt(outliers / len(trusted))
    return float(np.interp(surely, [_CLEAN, _SPOILED], [proven, 1]))


class _Knees:
    """The largest ordinary error at each row."""

    def __init__(self, start: Start) -> None:
        predictions = start.sample.y - start.errors
        shuffled = np.random.default_rng(0).permutation(len(predictions))  # breaks up runs among ties
        self._order, self._least_noise = np.lexsort([shuffled, predictions]), _LEAST_NOISE * start.spread
        # Far out on a skewed target, errors grow with the prediction.
        sizes = np.maximum(start.spread, np.abs(predictions - np.median(predictions)))
        self._highest = _HIGHEST_LOCAL_KNEE * sizes

    def even(self, errors: Floats) -> Floats:
        return np.full(len(errors), KNEE * max(error_scale(errors), self._least_noise))

    def local(self, errors: Floats) -> Floats:
        """Higher where most rows of a like prediction have large errors: the curve is noisy or hard there."""
        usual = np.empty(len(errors))
        usual[self._order] = percentile_filter(np.abs(errors[self._order]), 25, _NEIGHBOURS, mode="mirror")
        return np.maximum(self.even(errors), np.minimum(_LOCAL_KNEE * usual, self._highest))
