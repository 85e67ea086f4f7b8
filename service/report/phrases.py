"""A model's summary in plain words, for the report and the command line."""

import math
import re

from rsvr.core.model.summary import Summary

MEASURED_ON = {
    "later_rows": "later rows, each predicted from the rows before an earlier moment",
    "other_groups": "whole groups that the fit had not seen",
    "test": "the test rows",
    "held_out": "held-out rows",
    "training": "its own training rows",
}
ERRORS = {
    "Median error": "median_error",
    "Mean error": "mae",
    "RMSE, trusted rows": "trusted_rmse",
    "RMSE, all rows": "rmse",
}

_LONG_DECIMAL = re.compile(r"-?\d{1,4}\.\d{7,}(e[-+]\d\d)?")
_NEGATIVE = re.compile(r"-[\d.,]+")
_SAME = 0.03  # errors closer than this share are called equal
_MEDIAN_WOBBLE = 1.17  # the relative standard error of the median size of n normal errors, times √n
_ROUNDING = 1e-9  # of the target's size: smaller errors are called none


def number(value: float | None, digits: int = 3) -> str:
    """Rounded for reading: at least `digits` significant ones, and an exponent only at the extremes."""
    if value is None:
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        text = f"{value:,.0f}"
    else:
        text = f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")


def percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def shorten(value: object, longest: int = 200) -> str:
    """No one cell or name can swell the page."""
    text = str(value)
    return text if len(text) <= longest else text[:longest] + "…"


def apart_from(value: float, other: float) -> str:
    """With enough digits to show how it differs from `other`."""
    gap = abs(value - other) or 1.0
    return number(value, min(3 + int(math.log10(1 + abs(value) / gap)), 15))


def r2(value: float | None) -> str:
    return ">0.999" if value is not None and 0.999 < value < 1 else number(value)


def cell(value: object) -> str:
    """A table's cell, with its digits cut short if it is a long decimal."""
    if value is None:
        return "–"
    text = str(value)
    text = f"{float(text):.6g}" if _LONG_DECIMAL.fullmatch(text) else shorten(text)
    return text.replace("-", "−") if _NEGATIVE.fullmatch(text) else text


def by_relevance(summary: Summary) -> list[tuple[str, float]]:
    shares = summary.metrics.relevance
    return sorted(((name, shares.get(name, 0.0)) for name in summary.features), key=lambda pair: -pair[1])


def headline(summary: Summary) -> str:
    """How good the model is, how it compares with plain SVR, and how many rows it distrusted."""
    return " ".join(filter(None, [_accuracy(summary), _caution(summary), _distrust(summary)]))


def _accuracy(summary: Summary) -> str:
    metrics = summary.metrics
    error = _beyond_rounding(metrics.model.median_error, summary)
    target = shorten(summary.target, 80)
    return (
        f"On {MEASURED_ON[metrics.measured_on]}, this model predicts {target} "
        f"with a typical error of {number(error)}{_comparison(summary)}."
    )


def _comparison(summary: Summary) -> str:
    if summary.method == "svr":
        return "; it is a plain SVR, with no refinement"
    ours, theirs = summary.metrics.model, summary.metrics.svr
    # The median leads, since bad rows do not move it and it owes nothing to our own verdicts.
    typical = _difference(ours.median_error, theirs.median_error, summary)
    overall = _difference(ours.trusted_rmse, theirs.trusted_rmse, summary)
    text = f", {' '.join(typical)} than plain SVR" if typical else ", about the same as plain SVR"
    rows = summary.metrics.rows
    if typical and _could_be_chance(ours.median_error, theirs.median_error, rows):
        text, typical = f"{text}, which on {rows:,} rows could be chance", None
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
    flagged, used = summary.data.rows_flagged, summary.data.rows_used
    if not flagged:
        return f"It distrusted none of its {used:,} rows."
    return f"It distrusted {flagged:,} of its {used:,} rows ({percent(flagged / used)})."
