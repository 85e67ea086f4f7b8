"""What most users would otherwise run: a robust linear model, and a plain SVR."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Indices, spread_rows
from rsvr.core.common.scales import feature_scales, target_scale
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.model.inputs import Inputs
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.link import Link
from rsvr.core.model.member import Member
from rsvr.core.model.network import Network

MOST_ROWS_IF_GIVEN = 1000
"""Of the SVR. Given params may make it very slow."""

_MOST_SVR_ROWS = 2500
_MOST_CELLS = 200_000
_KNEE = 1.345  # in noise levels: 95% as efficient as least squares under normal noise
_MOST_STEPS, _SETTLED = 20, 0.003
_RIDGE = 1e-2
_WILDEST = 1e3  # in spreads


def linear_member(sample: Sample, columns: Indices) -> Member:
    """Huber's (1964) estimator on these columns, by iteratively reweighted least squares."""
    sample = sample.take(spread_rows(len(sample), max(_MOST_CELLS // (len(columns) + 1), 4 * len(columns))))
    origin, spreads = feature_scales(sample.X[:, columns])
    centre, unit = target_scale(sample.y)
    inputs = Inputs.of(sample.X.shape[1], columns)
    inputs = replace(inputs, floor=origin - _WILDEST * spreads, cap=origin + _WILDEST * spreads)
    A = np.column_stack([(inputs(sample.X) - origin) / spreads, np.ones(len(sample))])
    errors = z = (sample.y - centre) / unit
    ridge = _RIDGE * np.diag(np.r_[np.ones(len(columns)), 1e-6])
    for _ in range(_MOST_STEPS):
        knee = _KNEE * target_scale(errors).spread
        weighted = A.T * (sample.weights / sample.weights.mean() * knee / np.maximum(np.abs(errors), knee))
        coefficients = np.linalg.solve(weighted @ A + ridge * min(knee, 1) ** 2 + ridge * 1e-8, weighted @ z)
        before, errors = errors, z - A @ coefficients
        if np.mean(np.abs(errors - before)) < _SETTLED * knee:
            break
    slopes = coefficients[None, :-1]
    network = Network.plain(
        Kernel("linear"), origin, spreads, slopes, np.array([unit]), unit * coefficients[-1]
    )
    return Member(inputs, (network,), Link(centre))


def linear_columns(sample: Sample) -> list[Indices]:
    """A log's is tried with and without a trend."""
    time = sample.plan.time
    choices = [sample.features, *([] if time is None else [np.r_[sample.features, time]])]
    return [columns for columns in choices if len(columns)]


def plain_svr(sample: Sample, params: Params) -> Network:
    rows = MOST_ROWS_IF_GIVEN if params.given else _MOST_SVR_ROWS
    return svr.fit(sample.take(spread_rows(len(sample), rows)), params).start


def up_to_its_end(member: Member, sample: Sample, params: Params) -> Member:
    """A kernel of distance would forget all that it knew a little past a log's end, so time stops there."""
    time, inputs = sample.plan.time, member.inputs
    if time is None or params.kernel in ("linear", "tanh"):
        return member
    cap = np.where(inputs.columns == time, np.minimum(sample.X[:, time].max(), inputs.cap), inputs.cap)
    return replace(member, inputs=replace(inputs, cap=cap))
