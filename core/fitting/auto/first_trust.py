"""The first phase: support vector regressions say which rows to begin with."""

from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import LARGEST, Floats, Indices, Mask, spread_rows
from rsvr.core.common.scales import robust_scale
from rsvr.core.fitting.auto.edges import Edge, find_edges
from rsvr.core.fitting.auto.held import held_values
from rsvr.core.fitting.auto.pilot import best_pilot
from rsvr.core.fitting.auto.prior import is_plain
from rsvr.core.fitting.auto.regions import distinct
from rsvr.core.fitting.auto.stretches import find_jumps, find_stretches, rows_of
from rsvr.core.fitting.auto.trust import Trust, ordered_columns, sentinels, within_bound
from rsvr.core.fitting.contract import Sample, Stretch
from rsvr.core.fitting.noise_fit import fit_noise
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.residuals import Residuals
from rsvr.core.fitting.target import resolution
from rsvr.core.model.events import scattered
from rsvr.core.model.inputs import Region
from rsvr.core.model.link import Link
from rsvr.core.model.network import Network

MOST_ROWS = 1000

_MOST_PLAIN_ROWS = 2500
_MOST_SURVEYS = 3
_WIDEST_JUMP = 12  # in rows: across more that were left out, a change is no jump
_BOUND = 0.5


class Beginning(NamedTuple):
    svr: Network
    link: Link
    trust: Trust
    states: list[Edge]
    """A log's rows from each lasting jump on."""


def begin(sample: Sample, params: Params) -> Beginning:
    """The plain SVR, and trust in the rows that a stiffer one does not find remarkable.

    A few wrong rows side by side draw the plain one to them, but not the stiff one. The good rows that the
    stiff one misses are taken back later.
    """
    plain, (pilot, predictions) = plain_svr(sample, params), best_pilot(sample, is_plain(params))
    link, step, z = pilot.link, resolution(sample.y), pilot.link.transform(sample.y)
    stretches, states, edges = held_values(sample, predictions, step), list[Edge](), list[Edge]()
    for surveys_left in reversed(range(_MOST_SURVEYS)):
        open_, jumps = ~rows_of(stretches, len(sample)), edges + states
        shifts = np.sum([edge.jump * edge.region.contains(sample.X) for edge in jumps], axis=0)
        if stretches or jumps:
            predictions = pilot.predictions(sample, open_, shifts)
        rows = Residuals.of(sample, predictions)
        scores, doubt = fit_noise(rows.take(open_), link, None).judge(rows)
        if not surveys_left:
            break
        steady, errors = open_ & ~scattered((doubt > 0.5) & open_, scores), z - link.transform(predictions)
        found, changed = _survey(sample, steady, link, predictions, errors, step)
        left = np.flatnonzero(open_ & ~rows_of(found, len(sample)) & ~sentinels(sample.y, doubt <= 0.5))
        sharp = [] if is_plain(params) else find_edges(sample, left, errors, z - shifts)
        if not (found or changed or sharp):
            break
        stretches, states, edges = stretches + found, states + changed, edges + sharp
    bound = _BOUND if params.outlier_fraction is None else params.outlier_fraction
    weights = sample.weights * within_bound((doubt <= 0.5) & open_, scores, bound)
    regions = distinct([edge.region for edge in edges], sample.X)
    trust = Trust(weights, predictions, scores, doubt > 0.5, np.ones(len(sample)), stretches, regions, bound)
    return Beginning(plain, link, trust.with_regions(sample), states)


def plain_svr(sample: Sample, params: Params) -> Network:
    rows = MOST_ROWS if params.given else _MOST_PLAIN_ROWS  # given ones may make it very slow
    return svr.fit(sample.take(spread_rows(len(sample), rows)), params).start


def _survey(
    sample: Sample, steady: Mask, link: Link, predictions: Floats, errors: Floats, step: float
) -> tuple[list[Stretch], list[Edge]]:
    """The jumps among the steady rows of each series. The errors are on the link's scale."""
    spread, stretches, states = robust_scale(link.transform(sample.y)), [], []
    for own in filter(len, (rows[steady[rows]] for rows in sample.series)):
        jumps = find_jumps(errors[own], spread, step)
        jumps = [jump for jump in jumps if own[jump.first] - own[jump.first - 1] <= _WIDEST_JUMP]
        paired, lasting = find_stretches(sample.X[own][:, sample.features], errors[own], jumps)
        for rows, jump in paired:
            # In the target's units, which outlast the link.
            stretch = min(np.median(link.stretch(each[own[rows]])) for each in (sample.y, predictions))
            stretches.append(Stretch(np.arange(own[rows[0]], own[rows[-1]] + 1), float(jump * stretch)))
        for first, jump in lasting:
            if (region := _from_then_on(sample, own, first)) is not None:
                states.append(Edge(region, jump))
    return stretches, states


def _from_then_on(sample: Sample, series: Indices, first: int) -> Region | None:
    """The rows from a break on, if a column tells them from those before."""
    task = sample.task
    for column in ordered_columns(sample) if task.time is None else [task.time]:
        before, after = sample.X[series[first - 1 : first + 1], column]
        if before != after:
            edge = before / 2 + after / 2
            columns, edges = [column], [(edge, LARGEST) if before < after else (-LARGEST, edge)]
            if task.series is not None:
                number = sample.X[series[0], task.series]
                columns, edges = [*columns, task.series], [*edges, (number - 0.5, number + 0.5)]
            low, high = np.array(edges).T
            return Region(np.array(columns), low, high)
    return None
