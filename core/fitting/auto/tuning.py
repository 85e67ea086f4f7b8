"""The second phase: the prior is tuned on the rows that can be examined, and every row gets its weight."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.process.likelihood import runs_of
from rsvr.core.fitting.auto.process.prior import Prior, is_plain
from rsvr.core.fitting.auto.process.screening import is_wide, useful_features
from rsvr.core.fitting.auto.rounds import Rounds
from rsvr.core.fitting.auto.survey.passes import Survey
from rsvr.core.fitting.auto.trust import Jury
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.model.findings import Episode, rows_of

_MOST_EXAMINED, _MOST_OF_A_LOG = 8000, 9000  # a year of hours is examined whole
_FEWEST_RARE, _MOST_ADDED = 30, 3000
_BOUND = 0.5


class Examined(NamedTuple):
    """The trusted rows among those that were examined, as they were last judged."""

    predictions: Floats
    levels: Floats
    scores: Floats


@dataclass(frozen=True)
class Tuning:
    prior: Prior
    weights: Floats
    """Of every row; 0 for one that is distrusted or holds no reading."""
    shifts: list[Episode]
    is_open: Mask
    """Whether a row was judged by itself."""
    examined: Examined
    rows: int
    losses: list[float]


def tuned(sample: Sample, survey: Survey, params: Params, progress: Progress) -> Tuning:
    usable, bound = _within_the_bound(survey, params.outlier_fraction)
    examined = usable[_examined_rows(sample.take(usable))]

    def jury_of(rows: Indices) -> Jury:
        return Jury(sample.take(rows), survey.sketch.take(rows), survey.habitual[rows], bound)

    jury = jury_of(examined)
    episodes = survey.standstills + survey.shifts
    shifts = _among(episodes, examined, len(sample))
    trust = jury.first_trust(list(filter(_has_rows, shifts)))
    columns = np.arange(sample.X.shape[1]) if is_plain(params) else sample.features
    if is_wide(columns, params):
        columns = useful_features(jury.sample.take(trust.weights > 0), columns, span(progress, 0, 0.5))
        columns = np.union1d(columns, list(sample.plan.monotone)).astype(np.int64)
        progress = span(progress, 0.5, 1)
    prior, trust, losses = Rounds(jury, len(sample), columns, params).run(trust, progress)

    barred, weights = trust.barred, np.zeros(len(sample))
    # A shift that had no row among the examined ones stands.
    standing = [whole for whole, own in zip(episodes, shifts, strict=True) if barred[own.rows].all()]
    if len(examined) < len(usable):
        everyone = jury_of(usable)
        first = everyone.first_trust(_among(standing, usable, len(sample)))
        extended = everyone.extended(first, prior, jury.sample.weighed(trust.weights))
        weights[usable] = extended.weights
        standing = [each._replace(rows=usable[each.rows]) for each in extended.shifts]
    if len(examined) == len(usable) or prior.clock is None:  # in a log, all the neighbours know better
        weights[examined] = trust.weights
    is_open = np.isin(np.arange(len(sample)), usable) & ~rows_of(standing, len(sample))
    levels = trust.levels / prior.link.derivative(trust.predictions)
    judged = Examined(*(each[trust.weights > 0] for each in (trust.predictions, levels, trust.scores)))
    return Tuning(prior, weights, standing, is_open, judged, len(examined), losses)


def _within_the_bound(survey: Survey, most_distrusted: float | None) -> tuple[Indices, float]:
    """The usable rows, and the share of them that may be distrusted. A user's bound covers the others too."""
    usable, count = np.flatnonzero(survey.usable), len(survey.usable)
    if most_distrusted is None:
        return usable, _BOUND + rows_of(survey.standstills, count)[usable].mean() / 2
    left = most_distrusted * count - (count - len(usable))
    return (usable, left / len(usable)) if left >= 0 else (np.arange(count), most_distrusted)


def _examined_rows(sample: Sample) -> Indices:
    """A fair draw, and some rows of each indicator that is too rare to show in one."""
    is_log = sample.plan.time is not None
    drawn = runs_of(len(sample), _MOST_OF_A_LOG) if is_log else spread_rows(len(sample), _MOST_EXAMINED)
    if len(drawn) == len(sample):
        return drawn
    few = sample.X[drawn]
    usual = np.median(few[spread_rows(len(few), 2 * _FEWEST_RARE + 1)], axis=0)  # of a nearly constant column
    columns, added = np.flatnonzero(np.sum(few != usual, axis=0) < _FEWEST_RARE), []
    for column in columns:
        rows = np.flatnonzero(sample.X[:, column] != usual[column])
        added.append(rows[spread_rows(len(rows), min(_FEWEST_RARE, _MOST_ADDED // len(columns)))])
    return np.unique(np.concatenate([drawn, *added]))


def _among(episodes: list[Episode], rows: Indices, count: int) -> list[Episode]:
    """By their places among these rows."""
    places = np.full(count, -1)
    places[rows] = np.arange(len(rows))
    return [each._replace(rows=places[each.rows][places[each.rows] >= 0]) for each in episodes]


def _has_rows(episode: Episode) -> bool:
    return bool(len(episode.rows))
