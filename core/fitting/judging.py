"""Puts a model's judge together, from its trials."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.progress import Progress, span
from rsvr.core.common.scales import robust_scale
from rsvr.core.features.dataset import Dataset
from rsvr.core.fitting.calibration import calibrate, link_for
from rsvr.core.fitting.extent import domain_of
from rsvr.core.fitting.growth import Growth, growth_of, horizons_of
from rsvr.core.fitting.persistence import persistence_of, with_either_bias
from rsvr.core.fitting.residuals import Residuals
from rsvr.core.fitting.trials import Trial, Trials
from rsvr.core.fitting.untimed import order_matters, runs_in_order
from rsvr.core.model.drift import Clock
from rsvr.core.model.events import Persistence
from rsvr.core.model.judge import Forecast, Judge, Strangers, Weighed, Widening, weigh
from rsvr.core.model.link import Link
from rsvr.core.model.noise import Noise
from rsvr.core.model.summary import MeasuredOn, ScoreOptions

_WIDENING = 5.0  # in target spreads, for each width of remoteness, where no posterior says better
_UNSEEN = 1.25  # in target spreads: nothing says how near a new category is to the known ones
_WATCHED_FAULTS = 0.05  # the least share of later rows that is taken to be wrong
_SENTINEL_PROBABILITY, _ZERO_SCORE = 0.99, 6.0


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
        """None unless the table is a log."""
        trials, progress = self.trials, span(self.progress, 0.5, 0.75)
        if self.dataset.order.times is not None:
            return trials.later(self._times, progress)
        if not self.dataset.encoding.timeline.is_ordered or self.dataset.groups is not None:
            return None
        sample, plain = trials.sample, Link()
        in_order = runs_in_order(sample, trials.fit.start, self.dataset.levels.values())
        later = trials.later(self._times, progress) if in_order else None
        if later and order_matters(later.errors(sample, plain), self.near.errors(sample, plain)):
            return later
        return None

    @cached_property
    def other_groups(self) -> Trial | None:
        groups, encoding = self.dataset.groups, self.dataset.encoding
        if groups is None:
            return None
        unseen = encoding.unseen_level(encoding.timeline.group)
        return self.trials.other_groups(groups, unseen, span(self.progress, 0.75, 1))

    @cached_property
    def link(self) -> Link:
        insight = self.trials.fit.insight
        return insight.link if insight else link_for(self.near.residuals(self.trials.sample))

    @cached_property
    def judge(self) -> Judge:
        sample, encoding, near = self.trials.sample, self.dataset.encoding, self.near
        sound = sample.y[near.rows][self.weighed(near).outlier == 0]
        return Judge(
            domain=domain_of(sample.X, np.setdiff1d(sample.features, encoding.calendar)),
            link=self.link,
            usual=(float(sound.min()), float(sound.max())) if len(sound) else (0.0, 0.0),
            sentinel_probability=_SENTINEL_PROBABILITY,
            zero_score=_ZERO_SCORE,
            widening=self._widening(),
            persistence=self._persistence(),
            noise=self._noises["held_out"],
            forecast=self._forecast(),
            strangers=self._strangers(),
        )

    def weighed(self, trial: Trial, as_served: bool = True) -> Weighed:
        """By the law for rows of that kind. For later rows, the served one may be wider than they showed."""
        noise = self._noises.get(trial.measured_on, self._noises["held_out"])
        rows = self._residuals(trial, as_served)
        levels = noise.level(rows.X, rows.predictions) * rows.expected
        return weigh(noise, self.link, rows.y, rows.predictions, levels, ScoreOptions())

    def _residuals(self, trial: Trial, as_served: bool) -> Residuals:
        rows = trial.residuals(self.trials.sample)
        if trial is not self.later or self._growth is None:
            return rows
        horizons, measured, served = self._growth
        return replace(rows, expected=served(horizons) if as_served else measured(horizons))

    def _widening(self) -> Widening:
        insight, near = self.trials.fit.insight, self.near
        posterior, y = insight.posterior if insight else None, self.trials.sample.y[near.rows]
        spread = max(robust_scale(self.link.transform(each)) for each in (y, near.predictions))
        per_remoteness = 0.0 if posterior else _WIDENING * spread
        return Widening(posterior, per_remoteness, _UNSEEN * spread, _UNSEEN * spread)

    def _persistence(self) -> Persistence:
        trial = self.other_groups or self.later or self.near
        weighed, errors = self.weighed(trial, as_served=False), trial.errors(self.trials.sample, Link())
        pulls, fitted_rows = np.where(weighed.outlier, np.nan, errors / weighed.level), len(self.dataset.y)
        if trial is self.near:
            return persistence_of(pulls, [], [], fitted_rows)
        return persistence_of(pulls, self._sequences(trial), trial.sequences(self._times, None), fitted_rows)

    def _forecast(self) -> Forecast | None:
        if self._growth is None:
            return None
        sample, clock = self.trials.sample, None
        if (time := sample.task.time) is not None:
            clock = Clock.around(sample.X, time, sample.task.series)
        return Forecast(self._noises["later_rows"], clock, horizons_of(sample, clock), self._growth.served)

    def _strangers(self) -> Strangers | None:
        if self.other_groups is None:
            return None
        encoding = self.dataset.encoding
        return Strangers(self._noises["other_groups"], encoding.timeline.group in encoding.features)

    @cached_property
    def _noises(self) -> dict[MeasuredOn, Noise]:
        sample, insight = self.trials.sample, self.trials.fit.insight
        set_aside = sum(len(each.rows) for each in insight.set_aside) / len(sample) if insight else 0.0
        near = calibrate(self.near.residuals(sample), self.link, sample.features, set_aside)
        noises: dict[MeasuredOn, Noise] = {"held_out": near}
        for trial, faults in ((self.later, _WATCHED_FAULTS), (self.other_groups, set_aside)):
            if trial is not None:
                noises[trial.measured_on] = self._noise_afar(trial, near, faults)
        return noises

    def _noise_afar(self, trial: Trial, near: Noise, faults: float) -> Noise:
        """For later rows or other groups, from those that the whole fit finds sound."""
        sample = self.trials.sample
        rows, X = self._residuals(trial, as_served=False), sample.X[trial.rows]
        fitted = self.trials.fit.function.predict(X)
        sound = weigh(near, self.link, rows.y, fitted, near.level(X, fitted), ScoreOptions()).outlier == 0
        either_way = with_either_bias(rows, self.link, self._sequences(trial), sound)
        usable = either_way.take(sound) if sound.any() else either_way
        # These errors go together for weeks, or by group, so a feature would explain them by chance.
        return calibrate(usable, self.link, sample.features[:0], faults, are_sound=True)

    @cached_property
    def _growth(self) -> Growth | None:
        later, sample, drift = self.later, self.trials.sample, self.trials.fit.function.drift
        if later is None:
            return None
        return growth_of(later, later.errors(sample, self.link), self._sequences(later), sample, drift)

    @cached_property
    def _times(self) -> Floats:
        """With no time column, the rows' numbers."""
        times = self.dataset.order.times
        return np.arange(len(self.dataset.y), dtype=float) if times is None else times

    def _sequences(self, trial: Trial) -> list[Indices]:
        return trial.sequences(self._times, self.dataset.order.series)
