"""Runs the trials that a table calls for, and puts a model's judge together from their errors."""

from dataclasses import dataclass, replace

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.progress import Progress, span
from rsvr.core.common.scales import robust_scale
from rsvr.core.features.dataset import Dataset
from rsvr.core.fitting.extent import domain_of
from rsvr.core.fitting.noise.law import link_for
from rsvr.core.fitting.noise.residuals import Residuals
from rsvr.core.fitting.validation.calibration import calibrate
from rsvr.core.fitting.validation.growth import Growth, growth_of, horizons_of
from rsvr.core.fitting.validation.persistence import persistence_of, with_either_bias
from rsvr.core.fitting.validation.trials import Trial, Trials
from rsvr.core.model.drift import Clock
from rsvr.core.model.events import Persistence
from rsvr.core.model.findings import rows_of
from rsvr.core.model.judge import Forecast, Judge, NewGroups, Weighed, Widening, weigh
from rsvr.core.model.link import Link
from rsvr.core.model.noise import Noise
from rsvr.core.model.summary import ScoreOptions

_WIDENING = 5.0  # in target spreads, for each width of remoteness, where no posterior says better
_UNSEEN = 1.25  # in target spreads: nothing says how near a new category is to the known ones
_WATCHED_FAULTS = 0.05  # the least share of later rows that is taken to be wrong
_SENTINEL_PROBABILITY, _ZERO_SCORE = 0.99, 6.0
_PLAINLY_WORSE = 1.2


@dataclass(frozen=True)
class Calibrated:
    """A trial, and the law of its errors."""

    trial: Trial
    rows: Residuals
    link: Link
    noise: Noise
    growth: Growth | None = None

    def weighed(self, as_served: bool = True) -> Weighed:
        """For later rows, the served law may be wider than they showed."""
        rows = self.rows
        expected = self.growth.served(self.growth.horizons) if self.growth and as_served else rows.expected
        levels = self.noise.level(rows.X, rows.predictions) * expected
        return weigh(self.noise, self.link, rows.y, rows.predictions, levels, ScoreOptions())


@dataclass(frozen=True)
class Validation:
    judge: Judge
    near: Calibrated
    """Of rows like the training rows."""
    later: Calibrated | None
    other_groups: Calibrated | None


def validated(trials: Trials, dataset: Dataset, progress: Progress) -> Validation:
    """The dataset's rows are those of the trials' sample."""
    sample, encoding, diagnostics = trials.sample, dataset.encoding, trials.fit.diagnostics
    times = dataset.rows.astype(float) if dataset.order.times is None else dataset.order.times
    set_aside = rows_of(diagnostics.findings.episodes if diagnostics else (), len(sample))
    habitual = None
    if sample.plan.time is not None:
        habitual = diagnostics.habitual if diagnostics else np.zeros(len(sample), dtype=np.bool_)

    trial = trials.left_out() or trials.shuffled(span(progress, 0, 0.5))
    rows = trial.residuals(sample, habitual)
    link = diagnostics.link if diagnostics else link_for(rows)
    near = Calibrated(trial, rows, link, calibrate(rows, link, sample.features, float(set_aside.mean())))

    def afar(trial: Trial, faults: float, has_growth: bool) -> Calibrated:
        """From those of its rows that the whole fit finds sound."""
        rows, sequences = trial.residuals(sample, habitual), trial.sequences(times, dataset.order.series)
        growth = None
        if has_growth:
            growth = growth_of(
                trial, trial.errors(sample, link), sequences, sample, trials.fit.function.drift
            )
            rows = replace(rows, expected=growth.measured(growth.horizons))
        sound = _are_sound(trials, near, trial.rows) & ~set_aside[trial.rows]
        either_way = with_either_bias(rows, link, sequences, sound)
        # These errors go together for weeks, or by group, so a feature would explain them by chance.
        usable = either_way.take(sound) if sound.any() else either_way
        return Calibrated(
            trial, rows, link, calibrate(usable, link, sample.features[:0], faults, True), growth
        )

    later = other_groups = new_groups = None
    if later_trial := _later_rows(trials, near.trial, times, span(progress, 0.5, 0.75)):
        later = afar(later_trial, _WATCHED_FAULTS, has_growth=True)
    if dataset.groups is not None:
        unseen = encoding.unseen_level(encoding.timeline.group)
        trial = trials.other_groups(dataset.groups, unseen, span(progress, 0.75, 1))
        other_groups = afar(trial, float(set_aside.mean()), has_growth=False)
        new_groups = NewGroups(other_groups.noise, encoding.timeline.group in encoding.features)

    sound = near.rows.y[near.weighed().outlier == 0]
    judge = Judge(
        domain=domain_of(sample.X, np.setdiff1d(sample.features, encoding.calendar)),
        link=link,
        usual=(float(sound.min()), float(sound.max())) if len(sound) else (0.0, 0.0),
        sentinel_probability=_SENTINEL_PROBABILITY,
        zero_score=_ZERO_SCORE,
        widening=_widening(trials, near),
        persistence=_persistence(other_groups or later or near, times, dataset.order.series),
        noise=near.noise,
        forecast=_forecast(trials, later) if later else None,
        new_groups=new_groups,
    )
    return Validation(judge, near, later, other_groups)


def _later_rows(trials: Trials, near: Trial, times: Floats, progress: Progress) -> Trial | None:
    """A sequence counts only if its later rows are plainly harder to predict, or their errors persist."""
    sample, kind = trials.sample, trials.sample.plan.kind
    later = trials.later(times, progress) if kind in ("log", "sequence") else None
    if later is None or kind == "log":
        return later
    errors = later.errors(sample, Link())
    usual = np.median(np.abs(errors))
    persists = np.median(np.abs(np.diff(errors))) < usual  # independent ones change by √2 times that
    return (
        later if persists or usual > _PLAINLY_WORSE * np.median(np.abs(near.errors(sample, Link()))) else None
    )


def _are_sound(trials: Trials, near: Calibrated, rows: Indices) -> Mask:
    diagnostics = trials.fit.diagnostics
    if diagnostics and diagnostics.findings.sound is not None:
        return np.isin(rows, diagnostics.findings.sound, kind="table")
    X, y = trials.sample.X[rows], trials.sample.y[rows]
    fitted = trials.fit.function.predict(X)
    return np.asarray(
        weigh(near.noise, near.link, y, fitted, near.noise.level(X, fitted), ScoreOptions()).outlier == 0
    )


def _widening(trials: Trials, near: Calibrated) -> Widening:
    posterior = trials.fit.diagnostics.posterior if trials.fit.diagnostics else None
    spread = max(robust_scale(near.link.transform(each)) for each in (near.rows.y, near.rows.predictions))
    return Widening(posterior, 0.0 if posterior else _WIDENING * spread, _UNSEEN * spread, _UNSEEN * spread)


def _persistence(calibrated: Calibrated, times: Floats, series: Indices | None) -> Persistence:
    trial, rows, weighed = calibrated.trial, calibrated.rows, calibrated.weighed(as_served=False)
    scores = np.where(weighed.outlier, np.nan, (rows.y - rows.predictions) / weighed.level)
    if trial.measured_on in ("held_out", "training"):
        return persistence_of(scores, [], [], len(times))
    return persistence_of(scores, trial.sequences(times, series), trial.sequences(times, None), len(times))


def _forecast(trials: Trials, later: Calibrated) -> Forecast:
    sample, diagnostics = trials.sample, trials.fit.diagnostics
    clock = None if sample.plan.time is None else Clock.around(sample.X, sample.plan.time, sample.plan.series)
    assert later.growth
    doubt = diagnostics.doubt if diagnostics else None
    return Forecast(later.noise, clock, horizons_of(sample, clock), later.growth.served, doubt)
