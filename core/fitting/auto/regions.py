"""The parts of the features' space that get an indicator, since the function steps at their edges.

A row is wrong only if sound rows like it say so. So a box that holds hardly any but suspects, all on one side
of the curve, is real: a closed day, an evening peak, a cell of a design. And where the errors jump along a
feature, as at a thermostat's set point, a smooth fit has rounded a step off.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import LARGEST, Floats, Indices, Mask
from rsvr.core.features.sentinels import is_sentinel
from rsvr.core.fitting.auto.boxes import real_boxes
from rsvr.core.fitting.auto.trust import Trust
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.inputs import Region
from rsvr.core.model.jumps import Steps
from rsvr.core.model.scan import long_runs

_MOST_REGIONS = 20  # each costs as much as a feature
_VISITS = 3  # neighbours in a log share their faults, so a region must be entered this many separate times
_ROWS_PER_EDGE = 10  # a box around fewer also covers places that have no rows, so it gets no indicator
_FEWEST_VALUES = 40  # of a feature, for a step to differ from the effect of a setting
_BESIDE, _STRAYS = 9, 0.15  # rows on each side of a step, and the share of them that may be off its levels
_LEAST_SCORE, _WORTH_A_SEARCH = 5.0, 4.5  # of a step between medians, and of the cheaper one between means
_LEAST_STEP = 0.05  # of the predictions' spread; a smaller one is a ripple of the smooth fit
_TYPICAL = 0.6


def with_regions(sample: Sample, trust: Trust, known: tuple[Region, ...]) -> tuple[Trust, tuple[Region, ...]]:
    """Also takes back the rows of each box that turns out to be real."""
    values = _settings(sample)
    errors, barred, trusted = sample.y - trust.predictions, trust.barred, trust.weights > 0
    sound = trusted & ~trust.is_suspect
    coded = is_sentinel(sample.y, (sample.y[trusted].min(), sample.y[trusted].max()))
    suspects = (trust.is_suspect | barred) & ~coded
    regions, taken = list(known), np.zeros(len(sample), dtype=np.bool_)
    for side in (errors < 0, errors > 0):
        for box, rows in real_boxes(values, errors, suspects & side, sound, sample.plan.time is None):
            if not _is_revisited(sample, rows, barred) and not _is_switched(sample, values, box):
                continue
            if rows.sum() >= _ROWS_PER_EDGE * (len(box.columns) - 1):
                regions.append(replace(box, columns=sample.features[box.columns]))
            # Faults fall inside a region too. Its more typical rows vouch for the rest later.
            strays = np.abs(errors[rows] - np.median(errors[rows]))
            noise = np.median(trust.levels[rows])
            taken[rows] = strays <= max(np.quantile(strays, _TYPICAL), 3 * noise)
    shifts = [shift for shift in trust.shifts if taken[shift.rows].mean() < 0.5]
    trust = replace(trust, shifts=shifts)
    regions += _edges(sample, values, trust, ~trust.barred & ~coded)
    weights = np.where(taken & ~trusted & ~trust.barred, sample.weights, trust.weights)
    distinct = {region.contains(sample.X).tobytes(): region for region in regions[::-1]}
    kept = [region for region in regions if any(region is each for each in distinct.values())]
    return replace(trust, weights=weights), tuple(kept[:_MOST_REGIONS])


def _settings(sample: Sample) -> Floats:
    """The features as rows. The calendar is rounded, so that no edge parts the rows of one phase."""
    values = np.ascontiguousarray(sample.X.T[sample.features])
    is_cycle = np.isin(sample.features, sample.plan.calendar)
    values[is_cycle] = values[is_cycle].round(6)
    return values


def _edges(sample: Sample, values: Floats, trust: Trust, usable: Mask) -> list[Region]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(usable))  # ties must have no order
    errors, edges = sample.y - trust.predictions, []
    for column, own in zip(sample.features, values, strict=True):
        order = rows[np.argsort(own[rows], kind="stable")]
        if np.count_nonzero(np.diff(own[order])) < _FEWEST_VALUES:
            continue
        order = order[~trust.is_suspect[order] | long_runs(trust.is_suspect[order], errors[order])]
        for place in _steps(errors[order], trust.scores[order], _LEAST_STEP * np.std(trust.predictions)):
            before, after = order[max(place - _BESIDE, 0) : place], order[place : place + _BESIDE]
            is_revisited = (
                sample.plan.time is None or min(_visits(sample, before), _visits(sample, after)) >= _VISITS
            )
            gap = own[after[0]] - own[before[-1]]  # across a wide one, a smooth curve can do anything
            if 0 < gap < np.ptp(own[before]) + np.ptp(own[after]) and is_revisited:
                edge = own[before[-1]] / 2 + own[after[0]] / 2
                edges.append(Region(np.array([column]), np.array([edge]), np.array([LARGEST])))
    return edges


def _steps(errors: Floats, scores: Floats, least: float) -> Iterator[int]:
    """The jumps that part the nearest rows cleanly, or that only very many rows show."""
    clipped = np.clip(scores, -4, 4)
    sums = np.r_[0, np.cumsum(clipped)]
    for values, width in ((errors, _BESIDE), (clipped, _BESIDE**2)):
        by_means = (sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]) / np.sqrt(2 * width)
        if not len(by_means) or np.abs(by_means).max() < _WORTH_A_SEARCH * np.std(np.diff(clipped)) / np.sqrt(
            2
        ):
            continue
        # Smooth misfit, or a counted target, can make the usual step between medians all but nothing.
        finest = np.quantile(np.abs(np.diff(values)), 0.7) / np.sqrt(2 * width)
        steps = Steps(values, np.ones(len(values)), finest or np.ptp(values) or 1, (width // 3, width))
        for place, size in steps.jumps(_LEAST_SCORE):
            before, after = errors[max(place - width, 0) : place], errors[place : place + width]
            step = np.median(after) - np.median(before)
            strays = np.abs(np.r_[before - np.median(before), after - np.median(after)])
            is_clean = np.mean(strays > abs(step) / 3) < _STRAYS
            # A chance cluster of faults is gone a few rows further on, and a count's median flips by itself.
            wide = values[place : place + 3 * width].mean() - values[max(place - 3 * width, 0) : place].mean()
            if abs(step) > least and wide / size > 1 / 3 and (is_clean or width > _BESIDE):
                yield place


def _is_revisited(sample: Sample, rows: Mask, barred: Mask) -> bool:
    """Or whether that does not matter, since the rows do not follow each other."""
    if sample.plan.time is None and barred[rows].mean() < 0.5:
        return True
    moments = _moments(sample)
    is_calm = np.bincount(moments, rows | barred) == 0
    return len(np.unique(np.cumsum(is_calm)[moments[rows]])) >= _VISITS


def _visits(sample: Sample, rows: Indices) -> int:
    """How many periods, well apart, the rows lie in."""
    return 1 + int(np.sum(np.diff(np.sort(_moments(sample)[rows])) > _BESIDE))


def _moments(sample: Sample) -> Indices:
    """Each row's rank in time. Rows of several machines at one time share theirs."""
    turns = np.arange(len(sample)) if sample.turns is None else sample.turns
    times = turns if sample.plan.time is None else sample.X[:, sample.plan.time]
    return np.unique(times, return_inverse=True)[1]


def _is_switched(sample: Sample, values: Floats, box: Region) -> bool:
    """Whether switches alone mark the box, so that one visit is enough."""
    is_calendar = np.isin(sample.features[box.columns], sample.plan.calendar).any()
    return not is_calendar and all(len(np.unique(values[column])) <= 2 for column in box.columns)
