"""Puts a model's judge together, from its trials."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.progress import Progress, span
from rsvr.core.common.scales import robust_scale
from rsvr.core.features.dataset import Dataset
from rsvr.core.fitting.calibration import Calibrated, calibrate, link_for
from rsvr.core.fitting.extent import domain_of
from rsvr.core.fitting.forecasting import (
    growth_of,
    horizons_of,
    persistence_of,
    with_either_bias,
    with_past_drift,
)
from rsvr.core.fitting.trials import Trial, Trials, runs_in_order
from rsvr.core.model.curve import Curve
from rsvr.core.model.events import Persistence
from rsvr.core.model.judge import Forecast, Judge, Strangers, Weighed, Widening, weigh
from rsvr.core.model.link import Link
from rsvr.core.model.noise import Noise
from rsvr.core.model.summary import ScoreOptions

_WIDENING = 5.0  # in target spreads, for each width of remoteness, where no posterior says better
_UNSEEN = 1.25  # in target spreads: nothing says how near a new category is to the known ones
_WATCHED_FAULTS = 0.05  # the least share of later rows that is taken to be wrong
_SENTINEL_PROBABILITY, _ZERO_SCORE = 0.99, 6.0
_PLAINLY_WORSE = 1.2


@dataclass(frozen=True)
class Judging:
    trials: Trials
    dataset: Dataset
    """Its rows are the sample's."""
    progress: Progress

    @cached_property
    def near(self) -> Trial:
        return self.trials.left_out() or self.trials.shuffled(span(self.progress, 0, 0.5))

    @cached_property
    def later(self) -> Trial | None:
        """With no time, the order counts if later rows are plainly harder, or their errors persist."""
        trials, progress = self.trials, span(self.progress, 0.5, 0.75)
        if self.dataset.order.times is not None:
            return trials.later(self._times, progress)
        if not self.dataset.encoding.timeline.is_ordered or self.dataset.groups is not None:
            return None
        few = trials.sample.take(slice(5000))
        if not runs_in_order(few, lambda: few.y - trials.fit.start.predict(few.X)):
            return None
        later = trials.later(self._times, progress)
        if later is None:
            return None
        errors, near = (trials.sample.y[each.rows] - each.predictions for each in (later, self.near))
        usual = np.median(np.abs(errors))
        persists = np.median(np.abs(np.diff(errors))) < usual  # independent ones change by √2 times that
        return later if usual > _PLAINLY_WORSE * np.median(np.abs(near)) or persists else None

    @cached_property
    def other_groups(self) -> Trial | None:
        groups, encoding = self.dataset.groups, self.dataset.encoding
        if groups is None:
            return None
        return self.trials.other_groups(
            groups, encoding.unseen_level(encoding.timeline.group), span(self.progress, 0.75, 1)
        )

    @cached_property
    def link(self) -> Link:
        insight = self.trials.fit.insight
        return insight.link if insight else link_for(self.near.residuals(self.trials.sample))

    @cached_property
    def judge(self) -> Judge:
        sample, insight, near = self.trials.sample, self.trials.fit.insight, self._calibrated["held_out"]
        sound = near.residuals.y[self.weighed(near).outlier == 0]
        spread = max(
            robust_scale(self.link.transform(each)) for each in (near.residuals.y, near.residuals.predictions)
        )
        posterior = insight.posterior if insight else None
        widening = Widening(
            posterior, 0.0 if posterior else _WIDENING * spread, _UNSEEN * spread, _UNSEEN * spread
        )
        forecast = strangers = None
        if self.later:
            time = sample.task.time
            horizon = horizons_of(self._times if time is None else sample.X[:, time])
            forecast = Forecast(self._calibrated["later_rows"].noise, time, horizon, self._widened_growth)
        if self.other_groups:
            encoding = self.dataset.encoding
            strangers = Strangers(
                self._calibrated["other_groups"].noise, encoding.timeline.group in encoding.features
            )
        domain = domain_of(sample.X, np.setdiff1d(sample.features, self.dataset.encoding.calendar))
        usual = (float(sound.min()), float(sound.max())) if len(sound) else (0.0, 0.0)
        return Judge(
            domain,
            self.link,
            usual,
            _SENTINEL_PROBABILITY,
            _ZERO_SCORE,
            widening,
            self._persistence,
            near.noise,
            forecast,
            strangers,
        )

    def weighed(self, calibrated: Calibrated) -> Weighed:
        rows = calibrated.residuals
        return weigh(calibrated.noise, self.link, rows.y, rows.predictions, calibrated.levels, ScoreOptions())

    def weighed_trial(self, trial: Trial) -> Weighed:
        """By the law of that kind of trial."""
        calibrated = self._calibrated.get(trial.measured_on, self._calibrated["held_out"])
        if trial.measured_on in ("later_rows", "other_groups"):
            return self.weighed(calibrated)
        rows = trial.residuals(self.trials.sample)
        return self.weighed(
            Calibrated(calibrated.noise, rows, calibrated.noise.level(rows.X, rows.predictions))
        )

    @cached_property
    def _times(self) -> Floats:
        times = self.dataset.order.times
        return (
            np.arange(len(self.dataset.y), dtype=float)
            if times is None
            else np.nan_to_num(times, nan=np.nanmin(times))
        )

    @cached_property
    def _calibrated(self) -> dict[str, Calibrated]:
        sample, insight = self.trials.sample, self.trials.fit.insight
        set_aside = sum(len(each.rows) for each in insight.set_aside) / len(sample) if insight else 0.0
        near = calibrate(self.near.residuals(sample), self.link, sample.features, set_aside)
        laws = {"held_out": near}
        for trial, faults in ((self.later, _WATCHED_FAULTS), (self.other_groups, set_aside)):
            if trial is not None:
                laws[trial.measured_on] = self._calibrated_afar(trial, near.noise, faults)
        return laws

    def _calibrated_afar(self, trial: Trial, near: Noise, faults: float) -> Calibrated:
        """For later rows or other groups, from those that the whole fit finds sound."""
        sample = self.trials.sample
        rows, X = trial.residuals(sample), sample.X[trial.rows]
        rows = replace(rows, expected=self._growth(self._horizons)) if trial is self.later else rows
        fitted = self.trials.fit.function.predict(X)
        sound = weigh(near, self.link, rows.y, fitted, near.level(X, fitted), ScoreOptions()).outlier == 0
        sequences = self._sequences(trial, self.dataset.order.series)
        either_way = with_either_bias(rows, self.link, sequences, sound).take(sound | ~sound.any())
        # These errors go together for weeks, or by group, so a feature would explain them by chance.
        noise = calibrate(either_way, self.link, sample.features[:0], faults, are_sound=True).noise
        return Calibrated(noise, rows, noise.level(rows.X, rows.predictions) * rows.expected)

    @cached_property
    def _horizons(self) -> Floats:
        """Of the later rows, in the units of the time's column of X."""
        time = self.trials.sample.task.time
        if time is None or self.later is None:
            return np.ones(len(self.later.rows) if self.later else 0)
        clock = self.trials.sample.X[:, time]
        horizons = np.concatenate(
            [clock[split.rows] - clock[split.fitted].max() for split in self.later.splits]
        )
        return np.asarray(np.maximum(horizons, horizons[horizons > 0].min(initial=1.0)))

    @cached_property
    def _growth(self) -> Curve:
        if self.later is None or self.trials.sample.task.time is None:
            return Curve(np.ones(1), np.ones(1))
        sequences = self._sequences(self.later, self.dataset.order.series)
        return growth_of(self._errors(self.later), self._horizons, sequences)

    @cached_property
    def _widened_growth(self) -> Curve:
        sample, drift = self.trials.sample, self.trials.fit.function.drift
        if self.later is None or drift is None:
            return self._growth
        usual = float(np.median(np.abs(self._errors(self.later)) / self._growth(self._horizons))) or 1.0
        past, times = drift.curve(drift.clock(sample.X)), sample.X[:, drift.clock.time]
        return with_past_drift(self._growth, usual, past, times, sample.series)

    def _errors(self, trial: Trial) -> Floats:
        return self.link.transform(self.trials.sample.y[trial.rows]) - self.link.transform(trial.predictions)

    @property
    def _persistence(self) -> Persistence:
        trial = self.other_groups or self.later or self.near
        weighed, y = self.weighed_trial(trial), self.trials.sample.y[trial.rows]
        pulls = np.where(weighed.outlier, np.nan, (y - trial.predictions) / weighed.level)
        if trial is self.near:
            return persistence_of(pulls, [], [], len(self.dataset.y))
        series = self.dataset.order.series
        return persistence_of(
            pulls, self._sequences(trial, series), self._sequences(trial, None), len(self.dataset.y)
        )

    def _sequences(self, trial: Trial, series: Indices | None) -> list[Indices]:
        """The places of a trial's rows, in the order of time, for each split and series."""
        splits = np.repeat(np.arange(len(trial.splits)), [len(split.rows) for split in trial.splits])
        keys = splits if series is None else splits * (series.max() + 1) + series[trial.rows]
        order = np.lexsort([self._times[trial.rows], keys])
        return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
