"""What a fit tells its user about the calls that it made."""

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.wording import count, quote
from rsvr.core.features.sentinels import is_sentinel
from rsvr.core.model.findings import Findings
from rsvr.core.model.function import Bounds
from rsvr.core.model.verdicts import Verdicts

_LEAST_GAIN = 0.97  # of a constant's error; chance alone gives so much
_MOST_LISTED = 5
_SHORTEST_LISTED = 3
_LARGE_SHARE = 0.05


def episodes(findings: Findings, y: Floats) -> list[str]:
    """Rows that were set aside together could be real, as only their user can know. `y` is by table row."""
    listed = sorted(findings.episodes, key=lambda each: -len(each.rows))
    listed = [each for each in listed if len(each.rows) >= _SHORTEST_LISTED]
    notes = []
    for rows, _ in listed[:_MOST_LISTED]:
        which = f"Rows {rows.min()} to {rows.max()}"
        if np.ptp(rows) >= len(rows):
            which = f"{count(len(rows), 'row')} from row {rows.min()} to row {rows.max()}"
        why = "parts from the curve" if np.ptp(y[rows]) else f"is held at about {y[rows[0]]:.4g}"
        notes.append(
            f"{which} were set aside together, since the target {why} there, and no feature explains it. "
            "If that is real, add a column that marks those rows."
        )
    if others := len(listed) - len(notes):
        notes.append(f"The events list {count(others, 'more such run')}.")
    return notes


def changes(findings: Findings) -> list[str]:
    largest = sorted(findings.changes, key=lambda each: -abs(each.excess.mean()))[:_MOST_LISTED]
    return [
        f"From row {row} on, the target is {'higher' if excess.mean() > 0 else 'lower'} by about "
        f"{abs(excess.mean()):.3g}, and no feature explains it. The model follows that change. A recent one "
        "is carried on for about as long as it has lasted."
        for row, excess in sorted(largest, key=lambda each: each.row)
    ]


def no_better_than_a_constant(error: float | None, constant: float | None, target: str) -> list[str]:
    if error is None or not constant or error < _LEAST_GAIN * constant:
        return []
    return [
        f"The model is no better than a constant: on rows that it had not seen, its RMSE is {error:.3g}, and "
        f"that of the mean of {quote(target)} is {constant:.3g}. The features say little about the target."
    ]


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
