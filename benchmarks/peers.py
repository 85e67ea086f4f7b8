"""What people use now, each with its best fair settings."""

from collections.abc import Callable
from typing import Any

from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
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


PEERS: dict[str, Callable[[int], Any]] = {
    "SVR": lambda features: scaled(SVR()),
    "grid SVR": _grid_search,
    "CatBoost": lambda features: CatBoostRegressor(loss_function="MAE", verbose=0, allow_writing_files=False),
    "LightGBM": lambda features: scaled(
        LGBMRegressor(objective="huber", alpha=0.3, n_estimators=500, verbose=-1)
    ),
}
"""Each builds a regressor for a table with the given number of features."""
