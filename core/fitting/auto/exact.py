"""The weights of a small table: every trusted row is a centre."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.fitting.auto.placement import points_of
from rsvr.core.fitting.auto.prior import LEVEL_VARIANCE, Prior
from rsvr.core.fitting.auto.process import Process
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.function import Function
from rsvr.core.model.network import Network


def solve(prior: Prior, trusted: Sample) -> tuple[Function, Process]:
    """The function has no drift yet."""
    points = points_of(prior, trusted.X)
    process = Process(prior, points, prior.transform(trusted.y), trusted.weights)
    networks = [
        with_centres(network, centres, amplitude * process.alpha)
        for network, centres, amplitude in zip(prior.empty_networks(), points, prior.amplitudes, strict=False)
    ]
    return prior.function(networks, LEVEL_VARIANCE * process.alpha.sum()), process


def with_centres(network: Network, centres: Floats, weights: Floats) -> Network:
    if network.kernel.name == "linear":  # its centres add up to one
        centres, weights = (weights @ centres)[None, :], np.ones(1)
    return replace(network, columns=np.ascontiguousarray(centres.T), weights=weights)
