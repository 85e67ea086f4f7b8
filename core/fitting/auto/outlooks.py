"""Chooses how a log is carried on past its end, by what would have served at earlier origins."""

import numpy as np

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.fitting.auto.drifting import Outlook, with_drift
from rsvr.core.fitting.auto.equations import Equations
from rsvr.core.fitting.auto.prior import Prior
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.folds import earlier_origins

_CENTRES, _MOST_LATER = 400, 1000
_FAVOUR = 4  # the power of its error by which a choice loses weight
_TREND_RATIOS = (0.4, 0.6)  # of its error to a level forecast's: a trend counts whole, and not at all


def best_outlook(prior: Prior, trusted: Sample) -> Outlook:
    """Each choice counts as far as the origins favour it. A trend must help at nearly all of them."""
    time, origins = trusted.task.time or 0, []
    for past, later in earlier_origins(trusted.X[:, time]):
        before, after = trusted.take(past), trusted.take(later[spread_rows(len(later), _MOST_LATER)])
        origins.append((Equations.of(prior, before, _CENTRES), before, after))
    if len(origins) < 2:
        return Outlook()
    orders = [np.argsort(after.X[:, time]) for *_, after in origins]

    def errors(outlook: Outlook) -> list[Floats]:
        return [
            after.y
            - with_drift(fit.basis.function(fit.solve(outlook)), prior, before, outlook).predict(after.X)
            for fit, before, after in origins
        ]

    def blend(choices: list[Outlook]) -> Outlook:
        sizes = np.array([np.abs(np.concatenate(errors(choice))).mean() + 1e-300 for choice in choices])
        return Outlook(*np.average(choices, axis=0, weights=(sizes.min() / sizes) ** _FAVOUR).tolist())

    def biases(outlook: Outlook) -> Floats:
        """For each origin, the size of the errors that last."""
        halves = [
            [own[half].mean() for half in np.array_split(order, 2) if len(half)]
            for own, order in zip(errors(outlook), orders, strict=True)
        ]
        return np.array([np.abs(each).mean() + 1e-300 for each in halves])

    level = blend([Outlook(share, carried) for share in (0, 1) for carried in (0, 1)])
    rising = blend([Outlook(level.ordinary_share, 1, *shares) for shares in ((1, 0), (0, 1))])
    with_trend, without = biases(rising), biases(level)
    support = np.interp(with_trend.sum() / without.sum(), _TREND_RATIOS, (1, 0)) * (
        np.sum(with_trend > without) <= 1
    )
    return Outlook(*np.average([level, rising], axis=0, weights=(1 - support, support)).tolist())
