"""How far to refine: both phases are repeated without some rows, which then judge each epoch."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rsvr.core.common.arrays import Floats
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.contract import HeldOut
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.published.start import Refiner, Start, noise_level
from rsvr.core.model.network import Network

_FOLDS = 5
_FEWEST_ROWS = 10
_ENOUGH_HELD_OUT = 400  # further folds are refined until this many rows are held out
_PATIENCE = 80  # epochs; annealing loses at first, and gains later
_NEIGHBOURS = 7  # on each side
_STANDARD_ERRORS = 1.5  # by which a gain must stand out


def useful_epochs(
    refiner: Refiner, start: Start, params: Params, progress: Progress
) -> tuple[int, HeldOut | None]:
    """The epoch by which held-out rows have gained most, which may be 0, and their predictions then."""
    sample = start.sample
    if len(sample) < _FEWEST_ROWS:
        return 0, None
    folds = np.array_split(np.random.default_rng(0).permutation(len(sample)), _FOLDS)
    folds = folds[: -(-_ENOUGH_HELD_OUT // len(folds[0]))]
    starts = []
    for done, fold in enumerate(folds):
        rest = sample.take(np.setdiff1d(np.arange(len(sample)), fold))
        part = span(progress, 0.25 * done / len(folds), 0.25 * (done + 1) / len(folds))
        starts.append(Start.of(svr.fit(rest, params, None, part).start, rest))
    if not all(other.network.centre_count for other in starts):
        return 0, None

    def predict(networks: Iterable[Network]) -> Floats:
        pairs = zip(networks, folds, strict=True)
        return np.concatenate([network.predict(sample.X[fold]) for network, fold in pairs])

    rows = np.concatenate(folds)
    best_epoch, best_gain, best = 0, 0.0, predict(other.network for other in starts)
    referee = Referee(sample.y[rows], sample.weights[rows], best, start.spread)
    limit, next_look = start.affordable_epochs, 1
    runs = zip(*(refiner(other, params) for other in starts), strict=True)
    for epoch, results in enumerate(islice(runs, limit), start=1):
        progress("check", 0.25 + 0.75 * (epoch / limit) ** 0.5)
        if epoch < next_look:
            continue
        next_look = min(epoch + 1 + epoch // 4, limit)
        predictions = predict(network for network, _ in results)
        if (gain := referee.gain(predictions)) > best_gain:
            best_epoch, best_gain, best = epoch, gain, predictions
        elif epoch > 2 * best_epoch + _PATIENCE:
            break
    return best_epoch, HeldOut(rows, best)


class Referee:
    """Compares predictions with the start's, on rows of which some are outliers too.

    Squared errors are capped, so that outliers have no say. But where the curve is hard to follow, good rows
    pass that cap as well, and a refinement that abandons them would seem to gain. So it must also gain
    under a cap that rises with the errors of each row's neighbours.
    """

    def __init__(self, y: Floats, weights: Floats, start_predictions: Floats, spread: float) -> None:
        self._y, self._weights, self._before = y, weights, y - start_predictions
        self._cap = max(3 * float(noise_level(self._before)), spread)
        order = np.argsort(start_predictions, kind="stable")
        windows = sliding_window_view(
            np.pad(self._before[order], _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1
        )
        self._local_caps = np.empty(len(y))
        self._local_caps[order] = np.maximum(3 * noise_level(windows), self._cap)

    def gain(self, predictions: Floats) -> float:
        """A cautious estimate; positive only if these predictions are better."""
        sizes = np.abs([self._before, self._y - predictions])
        return min(self._sure_gain(np.minimum(sizes, cap)) for cap in (self._cap, self._local_caps))

    def _sure_gain(self, sizes: Floats) -> float:
        before, after = (sizes / self._cap) ** 2
        gains = self._weights * (before - after)
        return float(gains.mean() - _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))
