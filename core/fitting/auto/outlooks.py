"""Chooses how a log is carried on past its end, by what would have served at earlier origins."""

from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.common.folds import earlier_origins
from rsvr.core.fitting.auto.basis import Basis
from rsvr.core.fitting.auto.drifting import Outlook, with_drift
from rsvr.core.fitting.auto.equations import Equations
from rsvr.core.fitting.contract import Sample

_MOST_LATER = 1000
_FAVOUR = 4  # the power of its error by which a choice loses weight
_TREND_RATIOS = (0.42, 0.52)  # of its bias to a level forecast's: a trend counts whole, and not at all


class Origin(NamedTuple):
    equations: Equations
    past: Sample
    later: Sample
    """In the order of time, whatever their series."""

    def errors(self, outlook: Outlook) -> Floats:
        basis = self.equations.basis
        networks = basis.function(self.equations.solve(outlook))
        return self.later.y - with_drift(networks, basis.prior, self.past, outlook).predict(self.later.X)

    def bias(self, outlook: Outlook) -> float:
        """The size of the error that lasts, which is all that a trend can mend."""
        halves = np.array_split(self.errors(outlook), min(2, len(self.later)))
        return float(np.mean([abs(half.mean()) for half in halves])) + 1e-300


def best_outlook(basis: Basis, trusted: Sample) -> Outlook:
    """Each choice counts as far as the origins favour it. A trend must help much, at all of them but one."""
    times, origins = trusted.X[:, trusted.task.time or 0], []
    equations, added = Equations(basis), np.zeros(len(trusted), dtype=bool)
    for fitted, rows in earlier_origins(times):
        equations.add(trusted, np.flatnonzero(fitted & ~added))  # each origin's rows hold the last one's
        added, rows = fitted, rows[spread_rows(len(rows), _MOST_LATER)]
        later = trusted.take(rows[np.argsort(times[rows], kind="stable")])
        origins.append(Origin(equations.copy(), trusted.take(fitted), later))
    if len(origins) < 2:
        return Outlook()

    def blend(choices: list[Outlook]) -> Outlook:
        sizes = np.array([sum(np.abs(each.errors(choice)).mean() for each in origins) for choice in choices])
        return _mixed(choices, ((sizes.min() + 1e-300) / (sizes + 1e-300)) ** _FAVOUR)

    level = blend([Outlook(share, carried) for share in (0, 1) for carried in (0, 1)])
    sloped = blend([Outlook(level.ordinary_share, 1, *shares) for shares in ((1, 0), (0, 1))])
    without, with_trend = np.array([[each.bias(choice) for each in origins] for choice in (level, sloped)])
    support = np.interp(with_trend.sum() / without.sum(), _TREND_RATIOS, (1, 0))
    support *= np.sum(with_trend > without) < 2
    return _mixed([level, sloped], np.array([1 - support, support]))


def _mixed(outlooks: list[Outlook], weights: Floats) -> Outlook:
    return Outlook(*np.average(outlooks, axis=0, weights=weights).tolist())
