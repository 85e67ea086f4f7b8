"""Runs the compiled loops that only some tables need: those of a log, of a region and of a link."""

import numpy as np

from rsvr.core.fitting.auto.boxes import real_boxes
from rsvr.core.fitting.auto.method import fit
from rsvr.core.fitting.auto.process import kalman
from rsvr.core.fitting.auto.process.covariance import negative_log_likelihood
from rsvr.core.fitting.auto.solving import pruning
from rsvr.core.fitting.contract import Cycle, Plan, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.model.inputs import phase
from rsvr.core.model.link import Link


def warm_up() -> None:
    t = np.arange(60.0)
    X = np.c_[t / 24, np.sin(t * np.pi / 12), np.cos(t * np.pi / 12), t % 3]
    wave = np.exp(np.sin(t / 5) + np.sin(t * t) / 9)
    plan = Plan("log", time=0, calendar=(1, 2), cycles=(Cycle(1.0, 1, 0.0),))
    fit(Sample(X, wave + 9 * (t % 3 == 0), np.ones(60), plan), Params(epochs=2))
    phase(0.0, 1.0)
    factor = kalman.filter_gains(t, wave, wave[:2], wave[:2])
    kalman.kernel_sums(t, kalman.solve_whitened(*factor, t), wave[:2], wave[:2])
    list(real_boxes(X.T.copy(), t, t < 9, t >= 9, False))
    Link(0.0, 1.0, 0.0, 1.0).inverse(t)
    pruning.warm_up()
    term, points = np.zeros(1, np.int64), X[None].astype(np.float32)
    negative_log_likelihood(term, wave[:1], term + 1, points, t, wave)
