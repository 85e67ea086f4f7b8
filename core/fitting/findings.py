"""What a fit tells its user about the calls that it made."""

import numpy as np

from rsvr.core.common.wording import count, quote
from rsvr.core.features.dataset import Dataset
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.model.function import Bounds
from rsvr.core.model.reasons import is_sentinel
from rsvr.core.model.scoring import Hindsight
from rsvr.core.model.verdicts import Verdicts

_MOST_LISTED = 5
_SHORTEST_LISTED = 3
_LARGE_SHARE = 0.05


def stretches(dataset: Dataset, fit: Fit) -> list[str]:
    """A stretch that was set aside whole could be real, which only its user can know."""
    listed = sorted(fit.insight.set_aside if fit.insight else [], key=lambda each: -len(each.rows))
    listed = [each for each in listed if len(each.rows) >= _SHORTEST_LISTED]
    notes = []
    for rows, jump in listed[:_MOST_LISTED]:
        numbers, y = dataset.rows[rows], dataset.y[rows]
        which = f"Rows {numbers.min()} to {numbers.max()}"
        if np.ptp(numbers) >= len(rows):
            which = f"{count(len(rows), 'row')} from row {numbers.min()} to row {numbers.max()}"
        why = "jumps away from the curve there" if jump else f"is held at about {np.median(y):.4g} there"
        notes.append(
            f"{which} were set aside together, since the target {why}, and no feature explains it. "
            "If that is real, add a column that marks those rows."
        )
    if others := len(listed) - len(notes):
        notes.append(f"The events list {count(others, 'more such run')}.")
    return notes


def hindsight(dataset: Dataset, sample: Sample, fit: Fit) -> Hindsight:
    """A lasting shift that the model follows is an event too. Its excess is over the state before it."""
    if fit.insight is None:
        return Hindsight(originals=dataset.originals)
    time, breaks, states = sample.task.time, fit.insight.breaks, []
    for own in sample.series if time is not None else ():
        firsts = np.flatnonzero(np.isin(own, breaks))
        for rows in np.split(own, firsts)[1:]:
            before = sample.X[rows]
            before[:, time] = sample.X[max(rows[0] - 1, 0), time]
            excess = fit.function.predict(sample.X[rows]) - fit.function.predict(before)
            states.append((dataset.rows[rows], excess))
    return Hindsight([dataset.rows[rows] for rows, _ in fit.insight.set_aside], states, dataset.originals)


def flagged_share(verdicts: Verdicts, usual: Bounds) -> float | None:
    """Of the total of the targets, less the sentinels. None if sound ones can be negative."""
    counted = ~np.isnan(verdicts.target) & ~(verdicts.outlier & is_sentinel(verdicts.target, usual))
    y, flagged = verdicts.target[counted], verdicts.outlier[counted]
    if not len(y) or y[~flagged].min(initial=0) < 0 or y.max() <= 0:
        return None
    y = np.maximum(y, 0) / y.max()
    return float(y[flagged].sum() / y.sum())


def large_share(share: float | None, verdicts: Verdicts, target: str) -> list[str]:
    if share is None or share < max(_LARGE_SHARE, 1.25 * verdicts.outlier.mean()):
        return []
    return [
        f"The flagged rows hold {share:.0%} of the total of {quote(target)}. Predictions are of the sound "
        "rows, so if those values are real, as large claims may be, totals of predictions will fall short."
    ]
