"""What people use now, each with its best fair settings."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR


def scaled(regressor: Any) -> Any:
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), regressor), transformer=StandardScaler()
    )


def _grid_search(features: int) -> Any:
    grid = {"C": [1, 10, 100], "gamma": [gamma / features for gamma in (0.1, 0.4, 1.6)]}
    return scaled(GridSearchCV(SVR(epsilon=0.05), grid, cv=3, scoring="neg_mean_absolute_error", n_jobs=-1))


class CarefulUser:
    """Drops the rows with large held-out errors, twice over, and then fits CatBoost on its defaults."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        for _ in range(2):
            trees = LGBMRegressor(objective="l1", n_estimators=150, verbose=-1)
            errors = np.abs(y - cross_val_predict(trees, X, y, cv=KFold(5, shuffle=True, random_state=0)))
            kept = errors <= max(6 * np.median(errors), y.std())
            X, y = X[kept], y[kept]
        self.model = CatBoostRegressor(verbose=0, allow_writing_files=False).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(X)


PEERS: dict[str, Callable[[int], Any]] = {
    "SVR": lambda features: scaled(SVR()),
    "grid SVR": _grid_search,
    "CatBoost": lambda features: CatBoostRegressor(loss_function="MAE", verbose=0, allow_writing_files=False),
    "LightGBM": lambda features: scaled(
        LGBMRegressor(objective="huber", alpha=0.3, n_estimators=500, verbose=-1)
    ),
    "careful user": lambda features: CarefulUser(),
}
"""Each builds a regressor for a table with the given number of features."""
