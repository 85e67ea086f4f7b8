"""The final weights of a small table: every trusted row is a centre."""

from dataclasses import replace

import numpy as np

from rsvr.core.fitting.auto.prior import LEVEL_VARIANCE, Prior
from rsvr.core.fitting.auto.process import Process
from rsvr.core.fitting.auto.trust import Trust
from rsvr.core.fitting.contract import HeldOut, Sample
from rsvr.core.model.network import NetworkSum

MOST_ROWS = 8000

_HELD_OUT = 1500
_VALUES_PER_FEATURE = 4  # of the prior's values, about this many are free for each feature


def solve(prior: Prior, sample: Sample, trust: Trust) -> tuple[NetworkSum, HeldOut]:
    # The rows that come last get leave-one-out predictions, so they should be a fair sample.
    weights, shuffled = trust.weights, np.random.default_rng(0).permutation(len(sample))
    rows, checked = (
        shuffled[weights[shuffled] > 0],
        shuffled[(weights > 0)[shuffled] | ~trust.barred[shuffled]],
    )
    checked, empty = checked[-_HELD_OUT:], prior.empty_networks()
    points = np.array([network.place(sample.X[rows]) for network in empty])
    process = Process(prior, points, prior.even(sample.y[rows]), weights[rows])
    parts = [
        replace(network, columns=np.ascontiguousarray(centres.T), weights=amplitude * process.solution)
        for network, centres, amplitude in zip(empty, points, prior.amplitudes, strict=True)
    ]
    network = prior.network(parts, LEVEL_VARIANCE * process.solution.sum())

    used, predictions = weights[checked] > 0, np.empty(len(checked))
    predictions[used] = prior.restore(process.leave_one_out(int(used.sum()))[0])
    predictions[~used] = network.predict(sample.X[checked[~used]])
    # The prior was tuned on these same rows, which flatters their errors; this is Akaike's correction.
    fitted = min(_VALUES_PER_FEATURE * (sample.X.shape[1] + 1) / len(rows), 1 / 3)
    y = sample.y[checked]
    predictions[used] = (y - (y - predictions) * np.sqrt((1 + fitted) / (1 - fitted)))[used]
    return network, HeldOut(checked, predictions, float(trust.barred.mean()))
