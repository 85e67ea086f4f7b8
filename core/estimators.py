"""The four methods as scikit-learn regressors, on the same code as the service."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from rsvr.core.arrays import Floats, Mask
from rsvr.core.errors import InputError
from rsvr.core.formats.archive import dump_model, load_model
from rsvr.core.model import Model
from rsvr.core.options import FitOptions
from rsvr.core.params import BiasRule, KernelName, LossName, MethodName, Params
from rsvr.core.tables import Encoded, Encoding, Table, table_from_array, table_from_frame
from rsvr.core.training import Training

_parameters = dataclass(kw_only=True, eq=False, repr=False)


@_parameters
class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A parameter left as None is derived from the data. X is an array, or a pandas or polars frame."""

    _method: ClassVar[MethodName]

    kernel: KernelName | None = None
    tau: ArrayLike | None = None
    offset: float | None = None
    C: float | None = None
    loss: LossName | None = None
    epsilon: float | None = None
    p: float | None = None
    knee: float | None = None
    bias: BiasRule | None = None
    solver_tolerance: float | None = None

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if _has_names(X):
            table = table_from_frame(validate_data(self, X, skip_check_array=True))
        else:
            table = table_from_array(self._numbers(X, ensure_min_samples=2))
        name = getattr(y, "name", None)
        target, weight = _unused(name if isinstance(name, str) and name else "y", table), None
        extra = {target: column_or_1d(_vector(y, "y"), warn=True)}
        if sample_weight is not None:
            weight = _unused("sample_weight", table)
            extra[weight] = _vector(sample_weight, "sample_weight")
        given = {name: np.asarray(value).tolist() for name, value in self.get_params().items()}
        options = FitOptions(target=target, weight=weight, method=self._method, params=Params(**given))
        # A copy, since the verdicts are worked out only when they are asked for.
        table = table.with_columns(extra).take(np.arange(len(table)))
        self._fitted: Training | Model = Training(table, options)
        self.params_ = self._fitted.fit.params.given
        for message in self._fitted.warnings:
            warnings.warn(message, FitWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> Floats:
        rows = self._encode(X)
        return self._fitted.network.predict(rows.X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """For each row, the lower and upper bounds that hold this share of sound targets."""
        prediction = self.model_.predict(self._encode(X), coverage)
        return np.column_stack([np.asarray(prediction.lower), np.asarray(prediction.upper)])

    @property
    def outliers_(self) -> Mask:
        """Which of the training rows are distrusted."""
        return self._training().verdicts.outlier

    @property
    def outlier_scores_(self) -> Floats:
        """Each training row's error, in local noise levels."""
        return self._training().verdicts.score

    @property
    def model_(self) -> Model:
        """The model as the service would store it. Its metrics take a further fit, on first use."""
        check_is_fitted(self)
        return self._fitted if isinstance(self._fitted, Model) else self._fitted.model

    def save(self, path: str | Path) -> None:
        """Write the model file, which the command line and the service also read."""
        Path(path).write_bytes(dump_model(self.model_))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model file of any method. It holds no verdicts, so there is no `outliers_`."""
        regressor, model = cls(), load_model(Path(path).read_bytes())
        regressor._fitted, regressor.params_ = model, model.summary.params
        return regressor

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _training(self) -> Training:
        check_is_fitted(self)
        if isinstance(self._fitted, Model):
            raise AttributeError("A model file holds no training rows. Use model_.score to judge a table.")
        return self._fitted

    def _encode(self, X: Any) -> Encoded:
        check_is_fitted(self)
        encoding: Encoding = self._fitted.encoding
        if _has_names(X):
            table = table_from_frame(X)
            # Fitted on an array, the model has only positions to go by.
            by_position = hasattr(self, "n_features_in_") and not hasattr(self, "feature_names_in_")
            if not by_position or set(encoding.features) <= set(table.columns):
                return encoding.encode(table)
        return encoding.encode(encoding.bind_array(self._numbers(X, reset=False)))

    def _numbers(self, X: Any, **checks: Any) -> Floats:
        numbers: Floats = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", **checks)
        return numbers


@_parameters
class _Refined(_Regressor):
    epochs: int | None = None
    tolerance: float | None = None


class SVR(_Regressor):
    """Support vector regression."""

    _method = "svr"


@_parameters
class RSVR(_Refined):
    """The robust SVR network of Chuang, Su, Jeng and Hsiao (2002)."""

    _method = "rsvr"

    learning_rate: float | None = None
    outlier_fraction: float | None = None


@_parameters
class ARRBFN(_Refined):
    """The annealing robust radial basis function network of Chuang, Jeng and Lin."""

    _method = "arrbfn"

    learning_rate: float | None = None
    anneal: float | None = None


@_parameters
class RobustSVR(_Refined):
    """The method `auto`: it finds the kernel, the widths, the noise and the outliers itself."""

    _method = "auto"

    outlier_fraction: float | None = None


class FitWarning(UserWarning):
    """What the service would list under a job's `warnings`."""


def _has_names(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def _vector(values: ArrayLike, name: str) -> Floats:
    vector: Floats = check_array(values, dtype=np.float64, ensure_2d=False, input_name=name)
    return vector


def _unused(name: str, table: Table) -> str:
    while name in table.columns:
        name += "_"
    return name
