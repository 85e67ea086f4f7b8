"""The stiff model that rows are first judged against: a log's additive model, and otherwise an SVR.

A few wrong rows side by side would draw a flexible one to them. The good rows that a stiff one misses are
taken back later.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.fitting.auto.additive.model import robust_additive, slow_level
from rsvr.core.fitting.auto.process.design import Design, logarithmic_spacing
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise.law import NoiseLaw, fit_noise
from rsvr.core.fitting.noise.links import logarithm
from rsvr.core.fitting.noise.residuals import Residuals
from rsvr.core.fitting.published import svr
from rsvr.core.model.link import Link

_COMPARED_ROWS = 1000
_ROWS_TO_SPARE = 200  # among fewer, a sound row that is distrusted at first may never be taken back
_SOMEWHAT_OFF = 1.5  # in noise levels
_ROWS_FOR_ITS_OWN = 500  # a machine with three weeks of hours can show a calendar of its own


class Sketch(NamedTuple):
    """A pilot's view of every row."""

    expected: Floats
    """From its features alone."""
    predictions: Floats
    """With a log's slow level."""
    link: Link
    scores: Floats
    flagged: Mask
    levels: Floats
    """In the target's units."""

    def take(self, rows: Indices) -> "Sketch":
        return Sketch._make(each if isinstance(each, Link) else each[rows] for each in self)


Pilot = Callable[[Sample, Mask], Sketch]
"""It is fitted to the marked rows."""


def first_pilot(sample: Sample, fitted: Mask, is_plain: bool) -> tuple[Pilot, Sketch]:
    if sample.plan.time is None or is_plain:
        return _best_svr_pilot(sample, fitted, is_plain)
    return _additive_pilot, _additive_pilot(sample, fitted)


def _additive_pilot(log: Sample, fitted: Mask) -> Sketch:
    expected, level = np.empty(len(log)), np.zeros(len(log))
    shared = cache(lambda: robust_additive(log.take(fitted)))
    for rows in log.series:
        own = rows[fitted[rows]]
        model = robust_additive(log.take(own)) if len(own) >= _ROWS_FOR_ITS_OWN else shared()
        expected[rows] = model.predict(log.X[rows])
    level[fitted] = slow_level((log.y - expected)[fitted], log.take(fitted))
    for rows in log.series:
        if len(own := rows[fitted[rows]]):
            level[rows] = np.interp(rows, own, level[own])
    predictions = expected + level
    residuals = Residuals.of(log, predictions)
    return _sketch(expected, residuals, fit_noise(residuals.take(fitted), Link(), log.features))


def _best_svr_pilot(sample: Sample, fitted: Mask, is_plain: bool) -> tuple[Pilot, Sketch]:
    """On the scales that leave its errors most even: the given ones, or logarithms."""
    pilots = [partial(_svr_pilot, Link(), False)]
    if not is_plain:
        if logarithmic_spacing(sample.X[:, sample.features]):
            pilots.append(partial(_svr_pilot, Link(), True))
        pilots += [partial(_svr_pilot, link, True) for link in logarithm(sample.y[fitted])]
    tried = [(pilot, pilot(sample, fitted)) for pilot in pilots]
    if len(tried) == 1:
        return tried[0]
    pilot, sketch = max(tried, key=lambda each: _evenness(sample, fitted, each[1]))
    if len(sample) < _ROWS_TO_SPARE:
        return pilot, sketch
    # A logarithm makes light of targets that are far too high, so the plain scale's suspects count too.
    plain = tried[0][1]
    suspects = plain.flagged & (sketch.scores * np.sign(plain.scores) > _SOMEWHAT_OFF)

    def with_suspects(sketch: Sketch) -> Sketch:
        return sketch._replace(flagged=sketch.flagged | suspects)

    return lambda sample, fitted: with_suspects(pilot(sample, fitted)), with_suspects(sketch)


def _svr_pilot(link: Link, has_logs: bool, sample: Sample, fitted: Mask) -> Sketch:
    X = sample.X
    if has_logs:
        X = Design.of(X, np.arange(X.shape[1]), logs=True).standardised(X)
    network = svr.stiff(replace(sample, X=X, y=link.transform(sample.y)).take(fitted))
    network = replace(network, is_single=len(sample) > _COMPARED_ROWS)
    rows = Residuals.of(sample, link.inverse(network.predict(X)))
    return _sketch(rows.predictions, rows, fit_noise(rows.take(fitted), link, None))


def _sketch(expected: Floats, rows: Residuals, law: NoiseLaw) -> Sketch:
    scores, doubt = law.judge(rows)
    levels = law.level(rows.X, rows.predictions) * law.link.derivative(rows.predictions)
    return Sketch(expected, rows.predictions, law.link, scores, doubt > 0.5, levels)


def _evenness(sample: Sample, fitted: Mask, sketch: Sketch) -> float:
    """The likelihood of even noise on its link's scale."""
    rows = Residuals.of(sample, sketch.predictions).take(fitted).at_most(_COMPARED_ROWS)
    return fit_noise(rows, sketch.link, None).log_likelihood(rows)
