"""The sentences that open a report, and that `rsvr fit` prints."""

import math

from rsvr.core.model.summary import Errors, Summary
from rsvr.service.report.phrases import MEASURED_ON, number, percent, shorten

_SAME = 0.03  # errors closer than this share are called equal
_MEDIAN_WOBBLE = 1.17  # the relative standard error of the median size of n normal errors, times √n
_ROUNDING = 1e-9  # of the target's size: smaller errors are called none


def headline(summary: Summary) -> str:
    """How good the model is, how it compares with simpler ones, and how many rows it distrusted."""
    return " ".join(filter(None, [_accuracy(summary), _caution(summary), _distrust(summary)]))


def _accuracy(summary: Summary) -> str:
    metrics = summary.metrics
    error = _beyond_rounding(metrics.model.median_error, summary)
    target = shorten(summary.target, 80)
    return (
        f"On {MEASURED_ON[metrics.measured_on]}, this model predicts {target} "
        f"with a typical error of {number(error)}{_comparison(summary)}."
    )


def rivals(summary: Summary) -> dict[str, Errors]:
    """The simpler models that were measured on the same rows. Format 1 had no linear one."""
    linear, svr = summary.metrics.linear, None if summary.method == "svr" else summary.metrics.svr
    return {name: errors for name, errors in (("Linear model", linear), ("Plain SVR", svr)) if errors}


def _comparison(summary: Summary) -> str:
    """With the linear model, which is what most people would use instead; or else with plain SVR."""
    ours, linear = summary.metrics.model, summary.metrics.linear
    if linear is None and summary.method == "svr":
        return "; it is a plain SVR, with no refinement"
    rival, theirs = ("a linear model", linear) if linear else ("plain SVR", summary.metrics.svr)
    # The median leads, since bad rows do not move it and it owes nothing to our own verdicts.
    typical = _difference(ours.median_error, theirs.median_error, summary)
    overall = _difference(ours.trusted_rmse, theirs.trusted_rmse, summary)
    text = f", {' '.join(typical)} than {rival}" if typical else f", about the same as {rival}"
    rows = summary.metrics.rows
    if summary.metrics.measured_on == "later_rows":  # a row may have been predicted from several moments
        rows = min(rows, summary.data.rows_used // 2 or 1)
    if typical and _could_be_chance(ours.median_error, theirs.median_error, rows):
        text, typical = f"{text}, which could be chance", None
    if _could_be_chance(ours.trusted_rmse, theirs.trusted_rmse, rows):
        return text
    if overall and (not typical or overall[1] != typical[1]):
        text += f", though its RMSE on trusted rows is {' '.join(overall)}"
    return text


def _could_be_chance(ours: float | None, theirs: float | None, rows: int) -> bool:
    low, high = sorted((ours or 0.0, theirs or 0.0))
    return high < low * math.exp(2 * _MEDIAN_WOBBLE / math.sqrt(rows))


def _difference(ours: float | None, theirs: float | None, summary: Summary) -> tuple[str, str] | None:
    """By how much and which way our error differs, such as ("12%", "less"); None if it hardly does."""
    ours, theirs = _beyond_rounding(ours, summary), _beyond_rounding(theirs, summary)
    if abs(ours - theirs) <= _SAME * max(ours, theirs):
        return None
    if ours < theirs:
        return (percent(1 - ours / theirs) if ours > theirs / 1000 else "far"), "less"
    return (percent(ours / theirs - 1) if ours < theirs * 10 else "far"), "more"


def _beyond_rounding(error: float | None, summary: Summary) -> float:
    return error if error and error > _ROUNDING * abs(summary.data.target_mean) else 0.0


def _caution(summary: Summary) -> str:
    r2 = summary.metrics.model.trusted_r2
    if r2 is None or r2 >= 0.1:
        return ""
    return f"It does {'little' if r2 > 0 else 'no'} better than one fixed guess."


def _distrust(summary: Summary) -> str:
    flagged, used = summary.data.rows_flagged, summary.data.rows_judged or summary.data.rows_used
    if not flagged:
        return f"It distrusted none of its {used:,} rows."
    return f"It distrusted {flagged:,} of its {used:,} rows ({percent(flagged / used)})."
