"""The first phase: support vector regressions say which rows to begin with."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from rsvr.core.common.arrays import LARGEST, Floats, Indices, Mask, spread_rows
from rsvr.core.common.scales import robust_scale
from rsvr.core.fitting.auto.design import Design, logarithmic_spacing
from rsvr.core.fitting.auto.edges import Edge, find_edges
from rsvr.core.fitting.auto.prior import is_plain
from rsvr.core.fitting.auto.regions import distinct
from rsvr.core.fitting.auto.stretches import find_caps, find_jumps, find_spells, find_stretches, rows_of
from rsvr.core.fitting.auto.trust import Trust, ordered_columns, sentinels, within_bound
from rsvr.core.fitting.contract import Sample, Stretch
from rsvr.core.fitting.noise_fit import Residuals, fit_noise
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.target import logarithm, resolution
from rsvr.core.model.events import scattered
from rsvr.core.model.inputs import Region
from rsvr.core.model.link import Link
from rsvr.core.model.network import Network

MOST_ROWS = 1000

_MOST_PLAIN_ROWS = 2500
_MOST_SURVEYS = 3
_WIDEST_JUMP = 12  # in rows: across more that were left out, a change is no jump
_BOUND = 0.5
_NEIGHBOURS = np.arange(32) != 16


class Scale(NamedTuple):
    """Of a stiff fit: the target's link, and whether features that span decades are taken as logarithms."""

    link: Link
    has_logs: bool


class State(NamedTuple):
    """A log's rows from a lasting jump on."""

    first: int
    edge: Edge


class Beginning(NamedTuple):
    svr: Network
    link: Link
    trust: Trust
    states: list[State]


def begin(sample: Sample, params: Params) -> Beginning:
    """The plain SVR, and trust in the rows that a stiffer one does not find remarkable.

    A few wrong rows side by side draw the plain one to them, but not the stiff one. The good rows that the
    stiff one misses are taken back later.
    """
    plain = plain_svr(sample, params)
    everything, scales = np.ones(len(sample), dtype=bool), _scales(sample, params)
    pilots = [(scale, _pilot(sample, scale, everything)) for scale in scales]
    scale, predictions = max(pilots, key=lambda each: _evenness(sample, *each)) if pilots[1:] else pilots[0]
    link = scale.link
    series, step, z = sample.series, resolution(sample.y), link.transform(sample.y)
    found = [
        spell._replace(rows=rows[spell.rows])
        for rows in series
        for spell in find_spells(sample.y[rows], step)
    ]
    found += find_caps(sample.y, predictions, rows_of(found, len(sample)))
    stretches: list[Stretch] = []
    states: list[State] = []
    edges: list[Edge] = []
    is_stale = bool(found)
    for number in range(_MOST_SURVEYS):
        stretches, found = stretches + found, []
        open_ = ~rows_of(stretches, len(sample))
        shifts = _shifts(sample, [*edges, *(state.edge for state in states)])
        if is_stale:
            predictions = _pilot_without(sample, scale, open_, shifts)
        rows = Residuals.of(sample, predictions)
        scores, doubt = fit_noise(rows.take(open_), link, None).judge(rows)
        if number + 1 == _MOST_SURVEYS:
            break
        steady = open_ & ~scattered((doubt > 0.5) & open_, scores)
        errors = z - link.transform(predictions)
        found, changed = _survey(sample, [each[steady[each]] for each in series], link, predictions, step)
        unexplained = open_ & ~rows_of(found, len(sample)) & ~sentinels(sample.y, doubt <= 0.5)
        sharp = (
            [] if is_plain(params) else find_edges(sample, np.flatnonzero(unexplained), errors, z - shifts)
        )
        states, edges, is_stale = states + changed, edges + sharp, bool(found or changed or sharp)
        if not is_stale:
            break
    bound = _BOUND if params.outlier_fraction is None else params.outlier_fraction
    weights = sample.weights * within_bound((doubt <= 0.5) & open_, scores, bound)
    regions = distinct([edge.region for edge in edges], sample.X)
    trust = Trust(weights, predictions, scores, doubt > 0.5, np.ones(len(sample)), stretches, regions, bound)
    return Beginning(plain, link, trust.with_regions(sample), states)


def plain_svr(sample: Sample, params: Params) -> Network:
    rows = MOST_ROWS if params.given else _MOST_PLAIN_ROWS  # given ones may make it very slow
    return svr.fit(sample.take(spread_rows(len(sample), rows)), params).start


def _scales(sample: Sample, params: Params) -> list[Scale]:
    plain = Scale(Link(), False)
    if is_plain(params):
        return [plain]
    spaced = [Scale(Link(), True)] if logarithmic_spacing(sample.X[:, sample.features]) else []
    return [plain, *spaced, *(Scale(link, True) for link in logarithm(sample.y))]


def _pilot(sample: Sample, scale: Scale, fitted: Mask) -> Floats:
    """The stiff SVR's predictions."""
    X, link = sample.X, scale.link
    if scale.has_logs:
        X = Design.of(X, np.arange(X.shape[1]), logs=True).standardised(X)
    network = svr.stiff(Sample(X, link.transform(sample.y), sample.weights).take(fitted))
    return link.inverse(network.predict(X))


def _shifts(sample: Sample, edges: list[Edge]) -> Floats:
    return sum((edge.jump * edge.region.contains(sample.X) for edge in edges), np.zeros(len(sample)))


def _pilot_without(sample: Sample, scale: Scale, fitted: Mask, shifts: Floats) -> Floats:
    """The stiff fit rounds jumps off, so it is made without them, and they are added to its predictions."""
    link = scale.link
    levelled = replace(sample, y=link.inverse(link.transform(sample.y) - shifts))
    return link.inverse(link.transform(_pilot(levelled, scale, fitted)) + shifts)


def _evenness(sample: Sample, scale: Scale, predictions: Floats) -> float:
    """The likelihood of even noise on this link's scale. What neighbours in order share is no noise."""
    link = scale.link
    if len(sample) >= 4 * len(_NEIGHBOURS):
        middles = link.transform(predictions)
        predictions = link.inverse(
            middles + median_filter(link.transform(sample.y) - middles, footprint=_NEIGHBOURS)
        )
    rows = Residuals.of(sample, predictions).take(spread_rows(len(sample), MOST_ROWS))
    return fit_noise(rows, link, None).log_likelihood(rows)


def _survey(
    sample: Sample, series: list[Indices], link: Link, predictions: Floats, step: float
) -> tuple[list[Stretch], list[State]]:
    z, stretches, states = link.transform(sample.y), [], []
    errors, spread = z - link.transform(predictions), robust_scale(z)
    for own in filter(len, series):
        jumps = find_jumps(errors[own], spread, step)
        jumps = [jump for jump in jumps if own[jump.first] - own[jump.first - 1] <= _WIDEST_JUMP]
        paired, lasting = find_stretches(sample.X[own][:, sample.features], errors[own], jumps)
        for rows, jump in paired:
            # In the target's units, which outlast the link.
            stretch = min(np.median(link.stretch(each[own[rows]])) for each in (sample.y, predictions))
            stretches.append(Stretch(np.arange(own[rows[0]], own[rows[-1]] + 1), float(jump * stretch)))
        for first, jump in lasting:
            if (region := _from_then_on(sample, own, first)) is not None:
                states.append(State(int(own[first]), Edge(region, jump)))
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
