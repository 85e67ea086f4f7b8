"""The derived step: iteratively reweighted least squares (Holland and Welsch, 1977), with a ridge penalty.

An epoch gives each row the weight ψ(e) / e, and solves for the network's weights. That takes a few epochs
where gradient descent takes thousands, and the penalty leaves nothing to overfit by going on. A row is judged
by its leave-one-out error, so that it cannot vouch for itself.

The loss has many minima: where wrong rows are the majority, the SVR follows them, and so would the epochs.
So they also begin from trimmed fits, and the most probable run goes on.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from scipy.ndimage import percentile_filter
from scipy.spatial import KDTree

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.scales import error_scale
from rsvr.core.fitting.published.start import Start
from rsvr.core.fitting.published.trusted_fit import Refitter, TrustedFit
from rsvr.core.model.network import Network

KNEE = 2.5
"""The largest ordinary error, in noise levels."""

_FEWEST_ROWS = 10
_TRIAL_EPOCHS, _WARM_UP_EPOCHS, _MOST_EPOCHS = 3, 4, 10
_TRIMMINGS, _UNTRIMMED = 3, 0.7  # a share of the rows
_DISSENT = 3.0  # deviance for each row that only the SVR trusts, or it would pay to give up a real peak
_ABANDONED = 30.0  # more, if none of its neighbours is trusted either: it may lie on a real plateau
_SETTLED = 0.1  # noise levels, by which an epoch moves the fit
_LEAST_NOISE, _HIGHEST_LOCAL_KNEE = 1e-4, 0.4  # spreads of the target
_LIKE_ROWS = 17
_LOCAL_KNEE = 3.0  # times the lower quartile of like rows' errors
_NEIGHBOURS = 4
_GAP_AS_ERROR = 1.5  # a neighbour's word counts for less than the fit's
_UNCHECKED = 5.0  # noise variances: a row where the fit is in more doubt is trusted for want of evidence
_DISTRUSTED = 0.1  # less trust than this marks an outlier
_CLEAN, _SPOILED = 0.06, 0.12  # shares of outliers

Trust = Callable[[Floats, Floats, int], Floats]
"""ψ(e) / e for each row, given the errors, each row's knee, and the epoch."""
_Run = Iterator[tuple[TrustedFit, Floats]]
"""Each epoch's fit, and the trust that follows from it."""


@dataclass(frozen=True)
class Step:
    network: Network
    errors: Floats
    length: float = 0
    """The share of the way from the start to the trusted rows' own fit."""
    goal: TrustedFit | None = None


def reweighted_steps(start: Start, trust: Trust) -> Iterator[Step]:
    """One for each epoch, until the fit has settled."""
    if len(start.sample) < _FEWEST_ROWS:
        yield Step(start.network, start.errors)
        return
    refitter = Refitter(start)
    at_start = trust(start.errors, _local_knees(start, start.errors, start.errors), 1)
    beginnings = [at_start]
    for fit in _trimmed_fits(refitter, at_start) if refitter.space.is_complete else ():
        trusted = trust(fit.scores, _even_knees(start, fit.scores), 1)
        if not any(_agree(trusted, other) for other in beginnings):
            beginnings.append(trusted)
    neighbours = _neighbours(refitter)
    runs = [_epochs(refitter, neighbours, trust, trusted) for trusted in beginnings]

    previous: Floats = np.zeros(len(at_start))
    for epoch, (fit, trusted) in enumerate(_most_probable(runs, at_start, neighbours), 1):
        length = _step_length(start.errors, fit.held_out, trusted, at_start, refitter.row_weights)
        length *= min(epoch / _WARM_UP_EPOCHS, 1)  # the first epochs distrust some sound rows
        yield Step(refitter.space.network(length * fit.move), start.errors - length * fit.change, length, fit)
        if epoch >= _WARM_UP_EPOCHS and np.std(fit.change - previous) < _SETTLED * error_scale(fit.held_out):
            return
        previous = fit.change


def _agree(*trusts: Floats) -> bool:
    return bool(np.ptp(trusts, axis=0).max() < 0.5)


def _most_probable(runs: list[_Run], at_start: Floats, neighbours: Indices) -> _Run:
    """They go side by side for a few epochs, or until they trust the same rows."""
    trials = []
    for epochs in islice(zip(*runs, strict=True), _TRIAL_EPOCHS):
        trials.append(epochs)
        if _agree(*(trusted for _, trusted in epochs)):
            break

    def dissent(trusted: Floats) -> float:
        prices = _DISSENT + _ABANDONED * (1 - trusted[neighbours].max(axis=1))
        return float(at_start * (1 - trusted) @ prices)

    best = np.argmin([fit.deviance + dissent(trusted) for fit, trusted in trials[-1]])
    return chain((epochs[best] for epochs in trials), runs[best])


def _trimmed_fits(refitter: Refitter, at_start: Floats) -> Iterator[TrustedFit]:
    """Smooth fits that shed their furthest rows: on the side of the SVR's outliers, and on both."""
    side = np.sign(np.sign(refitter.start.errors) @ (1 - at_start)) or 1
    priors = refitter.space.priors[-1:]
    untrimmed = refitter.fit(np.ones(len(at_start)), priors)
    for one_sided in True, False:
        fit = untrimmed
        for _ in range(_TRIMMINGS):
            errors = side * fit.held_out if one_sided else np.abs(fit.held_out)
            fit = refitter.fit((errors <= np.quantile(errors, _UNTRIMMED)).astype(float), priors)
        yield fit


def _epochs(refitter: Refitter, neighbours: Indices, trust: Trust, trusted: Floats) -> _Run:
    start, y, say = refitter.start, refitter.start.sample.y, trusted
    for epoch in range(1, _MOST_EPOCHS + 1):
        fit = refitter.fit(say, refitter.space.priors)
        scores = fit.scores
        if epoch == 1:  # the fit may still lie between sound and wrong rows, which would look like noise
            knees = _even_knees(start, scores)
        else:
            knees = _local_knees(start, scores, start.errors - fit.change)
            # Beside a step, the fit misses rows that agree with their nearest trusted neighbour.
            vouches = (trusted > 0.5) & (fit.doubt < _UNCHECKED)
            sound = vouches[neighbours] & (refitter.kinds[neighbours] != refitter.kinds[:, None])
            gaps = np.where(sound, np.abs(y[neighbours] - y[:, None]), np.inf)
            scores = np.minimum(scores, _GAP_AS_ERROR * gaps[np.arange(len(y)), sound.argmax(axis=1)])
        trusted = trust(scores, knees, epoch + 1)
        # With this weight a half-trusted row moves the fit half as far, even where no other row holds it.
        say = trusted / (1 + fit.doubt * (1 - trusted))
        yield fit, trusted


def _neighbours(refitter: Refitter) -> Indices:
    """Some rows near each row, the nearest first."""
    points = refitter.start.network.place(refitter.start.sample.X)
    points += np.random.default_rng(0).normal(0, 1e-6, points.shape)  # ties make the search quadratic
    return np.asarray(KDTree(points).query(points, 1 + _NEIGHBOURS, eps=points.shape[1] / 2)[1][:, 1:])


def _step_length(
    before: Floats, held_out: Floats, trusted: Floats, at_start: Floats, row_weights: Floats
) -> float:
    """The share of the way from the start to the new fit: all of it, if the table plainly has outliers.

    If it has few, the new fit must prove itself. The share then minimises the squared errors, as in stacking
    (Breiman, 1996), with the new fit's held-out errors against the start's errors on its own rows.
    """
    gap, heard = before - held_out, np.maximum(trusted, at_start)
    # A distrusted row has a bounded say. It may be sound after all, on a peak that the new fit has given up.
    wanted = heard * before + (1 - heard) * np.clip(before, -np.abs(gap), np.abs(gap))
    proven = float(np.clip(row_weights * gap @ wanted / (row_weights * gap @ gap or 1), 0, 1))
    outliers = np.mean(trusted < _DISTRUSTED)
    surely = outliers - 1.5 * np.sqrt(outliers / len(trusted))
    return float(np.interp(surely, [_CLEAN, _SPOILED], [proven, 1]))


def _even_knees(start: Start, scores: Floats) -> Floats:
    """The largest ordinary error, for each row."""
    return np.full(len(scores), KNEE * max(error_scale(scores), _LEAST_NOISE * start.spread))


def _local_knees(start: Start, scores: Floats, errors: Floats) -> Floats:
    """Higher where most rows of a like prediction have large scores: the curve is noisy or hard there."""
    predictions, usual = start.sample.y - errors, np.empty(len(errors))
    shuffled = np.random.default_rng(0).permutation(len(errors))  # breaks up runs among ties
    order = np.lexsort([shuffled, predictions])
    usual[order] = percentile_filter(np.abs(scores[order]), 25, _LIKE_ROWS, mode="mirror")
    # Far out on a skewed target, errors grow with the prediction.
    highest = _HIGHEST_LOCAL_KNEE * np.maximum(start.spread, np.abs(predictions - np.median(predictions)))
    return np.maximum(_even_knees(start, scores), np.minimum(_LOCAL_KNEE * usual, highest))
