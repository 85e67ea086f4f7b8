"""The experiments of the two papers, and the figures that they report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import arrbfn, rsvr
from rsvr.core.model.function import Function
from rsvr.core.model.network import Network

REFERENCE = Path(__file__).parent / "reference"
SHIFTS = {25: -0.5, 13: 0.4, 36: 0.3}
"""The papers give the outliers' sizes; these places reproduce their tables."""


class Experiment:
    """51 training rows of a function, three of them shifted, and 201 true test rows."""

    def __init__(self, function: Callable[[Floats], Floats], reach: float, small_epsilon: float) -> None:
        self.train, self.test = (
            Sample(x[:, None], function(x), np.ones(len(x)))
            for x in (np.linspace(-reach, reach, 51), np.linspace(-reach, reach, 201))
        )
        self.train.y[list(SHIFTS)] += list(SHIFTS.values())
        self._small_epsilon = small_epsilon

    def rmse(self, network: Network | Function) -> float:
        return float(np.sqrt(np.mean((network.predict(self.test.X) - self.test.y) ** 2)))

    def fit_rsvr(self, loss: str, tau: float, C: float, test: Sample | None = None) -> Fit:
        """The paper's quadratic parts are twice as steep as its formulas, hence 2C and half the knee."""
        settings: dict[str, dict[str, Any]] = {
            "epsilon_0": {"C": C, "epsilon": 0},
            "epsilon_small": {"C": C, "epsilon": self._small_epsilon},
            "quadratic": {"C": 2 * C, "loss": "polynomial"},
            "piecewise": {"C": C, "loss": "piecewise", "knee": 0.05},
        }
        params = Params(
            tau=tau, bias="none", learning_rate=0.03, outlier_fraction=0.05, epochs=1000, **settings[loss]
        )
        return rsvr.fit(self.train, params, test)

    def fit_arrbfn(self, epsilon: float, **params: Any) -> Fit:
        return arrbfn.fit(self.train, Params(C=3, tau=3, epsilon=epsilon, **params), self.test)

    def table(self) -> pl.DataFrame:
        """Our test errors for each of the paper's 120 settings, beside its own for the sinc function."""
        published = pl.read_csv(REFERENCE / "sinc_table.csv", infer_schema_length=None).select(
            "tau",
            "C",
            loss=pl.when(pl.col("loss") != "epsilon_insensitive")
            .then("loss")
            .when(pl.col("loss_parameter") == 0)
            .then(pl.lit("epsilon_0"))
            .otherwise(pl.lit("epsilon_small")),
            paper_svr="svr_rmse",
            paper_rsvr="rsvr_rmse",
        )
        fits = [self.fit_rsvr(*setting) for setting in published.select("loss", "tau", "C").iter_rows()]
        return published.with_columns(
            svr=pl.Series([self.rmse(fit.start) for fit in fits]),
            rsvr=pl.Series([self.rmse(fit.function) for fit in fits]),
        )


SINC = Experiment(lambda x: np.sinc(x / np.pi), reach=10, small_epsilon=0.01)
POWER = Experiment(lambda x: np.abs(x) ** (2 / 3), reach=2, small_epsilon=0.1)

SVR_MATCHES = (pl.col("svr") - pl.col("paper_svr")).abs() <= 0.02 * pl.col("paper_svr") + 1e-4


def first_epoch_under(fit: Fit, rmse: float) -> int | None:
    errors = (epoch.test_rmse for epoch in fit.history)
    return next((number for number, error in enumerate(errors, 1) if error and error < rmse), None)
