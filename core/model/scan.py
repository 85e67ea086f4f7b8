"""One scan of a series' errors, for the fit and for scoring: the runs that jump away and back, and changes.

The rows of such a run vouch for each other, so that none stands out alone, and a flexible model would learn
them. They give themselves away by how they begin and end. A real swing builds up over several rows.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from rsvr.core.common.arrays import Floats, Indices, Mask, runs
from rsvr.core.common.scales import error_scale, robust_scale
from rsvr.core.model.cells import resolution
from rsvr.core.model.jumps import Jump, Steps

FEWEST_IN_A_RUN = 3

_LARGEST_SHARE = (
    0.4  # of a series, that one excursion may hold; past it, nothing says which part is the fault
)
_SHORTEST_STATE = 12  # rows; a shorter one at either end is a fault
_AGREEMENT = 3.0  # the largest ratio between the jump away and the jump back
_LEAST_CONTRAST, _LEAST_OVER_WANDER = 5.0, 3.0  # in usual steps: between near rows, and over a run's length
_FINEST = 1 / 400  # of the target's spread: a smaller step is the model's own
_NEAR = 9  # rows


class Excursion(NamedTuple):
    first: int
    end: int
    jump: float


class Scan(NamedTuple):
    excursions: list[Excursion]
    changes: list[Jump]


def scan(y: Floats, expected: Floats, levels: Floats, may_bend: bool = False) -> Scan:
    """Of one series, in order. Only the ratios of the noise `levels` count.

    If the model `may_bend` towards a long fault, only the ends of that fault can show it.
    """
    errors, count = y - expected, len(y)
    steps = Steps(errors, levels, max(resolution(y) / 2, _FINEST * robust_scale(y)))
    jumps = steps.jumps()
    if not jumps:
        return Scan([], [])
    places, sizes = map(np.array, zip(*jumps, strict=True))
    jumps = [jump for jump, is_own in zip(jumps, _target_moves(y, places, sizes), strict=True) if is_own]
    stands_out = partial(_stands_out, errors, steps, _NEAR if may_bend else steps.widest)
    excursions, single = _paired(jumps, _LARGEST_SHARE * count, stands_out)
    shortest = min(_SHORTEST_STATE, count / 4)
    for first, size in single:
        at_an_end = Excursion(0, first, -size) if first < shortest else Excursion(first, count, size)
        if at_an_end.end - at_an_end.first < shortest and stands_out(at_an_end):
            excursions.append(at_an_end)
    excursions = _without_returns(excursions, count)
    outside = np.ones(count, dtype=np.bool_)
    for first, end, _ in excursions:
        outside[first:end] = False
    inner = [jump for jump in single if outside[jump.first] and shortest <= jump.first <= count - shortest]
    return Scan(excursions, _lasting(inner, errors, outside, steps))


def abrupt(flagged: Mask, errors: Floats, y: Floats, expected: Floats) -> Mask:
    """The flagged rows whose runs begin and end by a jump.

    `errors` are from a model that draws on each row's neighbours, and `expected` is from one that does not.
    """
    found, others = np.zeros(len(y), dtype=np.bool_), y - expected
    if len(y) < _SHORTEST_STATE:
        return flagged
    tolerance = 2.5 * error_scale(np.diff(others))

    def is_seen(places: Indices, sizes: Floats) -> Mask:
        inner = np.clip(places, 1, len(y) - 1)
        shows = np.sign(sizes) * (others[inner] - others[inner - 1]) > np.abs(sizes) / 2 - tolerance
        return np.asarray((places != inner) | (shows & _target_moves(y, inner, sizes)))

    for side in (errors < 0, errors > 0):
        firsts, ends = np.array(runs(flagged & side), dtype=np.int64).reshape(-1, 2).T
        is_abrupt = is_seen(firsts, errors[firsts]) & is_seen(ends, -errors[ends - 1])
        found[flagged & side] = np.repeat(is_abrupt, ends - firsts)
    return found


def scattered(flagged: Mask, errors: Floats) -> Mask:
    """The flagged rows whose errors most of their neighbours do not share. They would only hide jumps."""
    shared: Floats = median_filter(errors, _NEAR, mode="reflect")
    return flagged & (np.sign(errors) * shared < np.abs(errors) / 2)


def long_runs(flagged: Mask, scores: Floats) -> Mask:
    """The flagged rows whose runs, on one side of the curve, are longer than chance would make them."""
    firsts = np.sum(flagged & ~np.r_[False, flagged[:-1]])
    share = min((firsts + 0.5) / (np.sum(~flagged) + 10), 0.5)
    shortest = max(FEWEST_IN_A_RUN, np.log(0.05 / (len(flagged) + 1)) / np.log(share))
    lasting = np.zeros(len(flagged), dtype=np.bool_)
    for side in (scores < 0, scores > 0):
        for first, end in runs(flagged & side):
            lasting[first:end] = end - first >= shortest
    return lasting


def _target_moves(y: Floats, places: Indices, sizes: Floats) -> Mask:
    """If only the prediction jumps, a feature has failed. A target that often leaps cannot tell."""
    moves = np.diff(y)
    leaps = np.quantile(np.abs(moves), 0.98)
    return np.asarray(np.sign(sizes) * moves[places - 1] > np.abs(sizes) / 3 - 2 * leaps)


def _paired(
    jumps: list[Jump], longest: float, stands_out: Callable[[Excursion], bool]
) -> tuple[list[Excursion], list[Jump]]:
    """The nearest pairs first, as in rainflow counting. Also gives the jumps that are left single."""
    places, sizes = [jump.first for jump in jumps], [jump.size for jump in jumps]
    excursions = []
    for limit in np.geomspace(1, longest, int(np.log2(longest)) + 2):
        for away in range(len(jumps)):
            back = _way_back(places, sizes, away, limit)
            if back is None:
                continue
            smaller, larger = sorted((away, back), key=lambda each: abs(sizes[each]))
            excursion = Excursion(places[away], places[back], float(np.copysign(sizes[smaller], sizes[away])))
            if stands_out(excursion):
                excursions.append(excursion)
                # What the larger one has left over may be the way into a further level.
                left = sizes[away] + sizes[back]
                sizes[larger] = left if abs(left) > abs(excursion.jump) / 2 else 0.0
                sizes[smaller] = 0.0
    return excursions, [Jump(*jump) for jump in zip(places, sizes, strict=True) if jump[1]]


def _way_back(places: list[int], sizes: list[float], away: int, limit: float) -> int | None:
    """The next jump that is not far smaller, if it is near enough and about undoes this one."""
    for back in range(away + 1, len(places)) if sizes[away] else ():
        if places[back] - places[away] > limit:
            break
        ratio = -sizes[back] / sizes[away]
        if abs(ratio) > 1 / _AGREEMENT:
            return back if 0 < ratio < _AGREEMENT else None
    return None


def _stands_out(errors: Floats, steps: Steps, most_rows: int, excursion: Excursion) -> bool:
    """Whether each end parts two levels, and by more than the errors wander over so many rows."""
    first, end, jump = excursion
    length = min(end - first, most_rows)
    near = max(length, FEWEST_IN_A_RUN)
    ends = [
        (errors[first : first + length], errors[max(first - near, 0) : first]),
        (errors[end - length : end], errors[end : end + near]),
    ]
    contrasts = np.sign(jump) * np.array(
        [np.median(own) - np.median(side) for own, side in ends if len(side)]
    )
    usual = [
        min(steps.usual(rows, first - 1), steps.usual(rows, end)) for rows in (length, min(length, _NEAR))
    ]
    least = max(_LEAST_CONTRAST * min(usual), _LEAST_OVER_WANDER * usual[0])
    return bool(contrasts.min() > abs(jump) / 2 and contrasts.mean() > least)


def _without_returns(excursions: list[Excursion], count: int) -> list[Excursion]:
    """Between two faults that lie close together, the sound rows look like an excursion of their own."""
    offsets = np.zeros(count)
    for first, end, jump in sorted(excursions, key=lambda each: each.first - each.end):
        offsets[first:end] += jump
        offsets[first:end] *= np.abs(offsets[first:end]) > abs(jump) / 2
    return [Excursion(first, end, float(np.median(offsets[first:end]))) for first, end in runs(offsets != 0)]


def _lasting(jumps: list[Jump], errors: Floats, outside: Mask, steps: Steps) -> list[Jump]:
    """Those that many rows on each side bear out, each measured as far as its neighbours."""
    rows, kept_errors = np.flatnonzero(outside), errors[outside]

    def step(first: int, start: int, end: int) -> tuple[float, int]:
        low, place, high = rows.searchsorted([start, first, end])
        count = min(place - low, high - place, steps.widest)
        before, after = errors[rows[place - count : place]], errors[rows[place : place + count]]
        return (float(np.median(after) - np.median(before)), count) if count else (0.0, 1)

    def is_borne_out(first: int, size: float) -> bool:
        wide, count = step(first, 0, len(errors))
        if abs(wide) <= _LEAST_CONTRAST * steps.usual(count, first):
            return False
        before, after = np.split(kept_errors, [rows.searchsorted(first)])
        # Where errors have two modes, medians flip by themselves. And what comes and goes is no change.
        by_means = after[:count].mean() - before[-count:].mean()
        for_good = np.median(after) - np.median(before)
        least = np.min(np.sign(size) * np.array([wide, by_means, for_good]))
        return bool(least > abs(size) / 2)

    kept: list[Jump] = []
    for jump in jumps:
        if (not kept or jump.first - kept[-1].first >= _SHORTEST_STATE) and is_borne_out(*jump):
            kept.append(jump)
    ends = [0, *(jump.first for jump in kept), len(errors)]
    sizes = [step(first, start, end)[0] for start, first, end in zip(ends, ends[1:], ends[2:], strict=False)]
    return [Jump(jump.first, size) for jump, size in zip(kept, sizes, strict=True) if size * jump.size > 0]
