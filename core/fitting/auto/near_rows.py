"""Predictions of training rows, each made without its own target, from which the noise is learned."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.fitting.auto.process.drift import left_out
from rsvr.core.fitting.auto.tuning import Tuning
from rsvr.core.fitting.contract import HeldOut, Sample
from rsvr.core.fitting.noise.law import fit_noise
from rsvr.core.fitting.noise.residuals import Residuals
from rsvr.core.model.function import Function

_MOST_ROWS = 4500


def near_rows_in_time(log: Sample, tuning: Tuning, function: Function) -> HeldOut:
    """Only the drift is fitted without each row. No one row has much say in the members."""
    drift = function.drift
    assert drift
    middles = drift.link.transform(Function(function.members).predict(log.X))
    middles += drift.slope * log.X[:, drift.clock.time]
    residuals = drift.link.transform(log.y) - middles
    middles += left_out(tuning.prior, replace(log, weights=tuning.weights), residuals, tuning.prior.noise)[0]
    rows = np.flatnonzero(tuning.is_open)
    rows = rows[spread_rows(len(rows), _MOST_ROWS)]
    return HeldOut(rows, function.bounded(drift.link.inverse(middles[rows])), tuning.weights[rows] == 0)


def near_rows(
    sample: Sample, tuning: Tuning, function: Function, checked: Indices, held_out: Floats
) -> HeldOut:
    """The checked ones of the trusted rows, and as large a share of those that were distrusted one by one."""
    trusted, others = np.flatnonzero(tuning.weights), np.flatnonzero(tuning.is_open & (tuning.weights == 0))
    others = others[spread_rows(len(others), round(len(others) * len(checked) / len(trusted)))]
    rows = np.r_[trusted[checked], others]
    predictions = np.r_[function.bounded(held_out), function.predict(sample.X[others]) if len(others) else []]
    order = np.random.default_rng(0).permutation(len(rows))  # they are cut into folds later
    return HeldOut(rows[order], predictions[order], tuning.weights[rows[order]] == 0)


def judged_sound(sample: Sample, tuning: Tuning, function: Function, near: HeldOut) -> Sample:
    """The rows that the verdicts will leave unflagged. On a long tail, a few differ from the trusted ones."""
    law = fit_noise(
        Residuals.of(sample.take(near.rows), near.predictions, near.distrusted),
        tuning.prior.link,
        sample.features,
    )
    rows = sample.take(tuning.is_open)
    return rows.take(law.judge(Residuals.of(rows, function.predict(rows.X)))[1] <= 0.5)
