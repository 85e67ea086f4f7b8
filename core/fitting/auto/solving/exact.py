"""The weights of a small table: every trusted row is a centre."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.fitting.auto.process.conditioning import Process
from rsvr.core.fitting.auto.process.placement import points_of
from rsvr.core.fitting.auto.process.prior import LEVEL_VARIANCE, Prior
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.member import Member
from rsvr.core.model.network import Network


def solve(prior: Prior, trusted: Sample) -> tuple[Member, Process]:
    points = points_of(prior, trusted.X)
    process = Process(prior, points, prior.transform(trusted.y), trusted.weights)
    networks = [
        with_centres(network, centres, amplitude * process.alpha)
        for network, centres, amplitude in zip(prior.empty_networks(), points, prior.amplitudes, strict=False)
    ]
    return prior.member(networks, LEVEL_VARIANCE * process.alpha.sum()), process


def with_centres(network: Network, centres: Floats, weights: Floats) -> Network:
    if network.kernel.name == "linear":  # its centres add up to one
        centres, weights = (weights @ centres)[None, :], np.ones(1)
    return replace(network, columns=np.ascontiguousarray(centres.T), weights=weights)
