"""The four methods as scikit-learn regressors, on the same code as the service."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ValidationError
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from rsvr.core.arguments import (
    free_name,
    has_names,
    name_of,
    table_to_test,
    targets_of,
    weights_of,
    with_target,
)
from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import describe_violations
from rsvr.core.features.encoding import Encoded, Encoding
from rsvr.core.features.growing import GrowingTable
from rsvr.core.fitting.params import BiasRule, LossName, Params
from rsvr.core.formats.archive import dump_model, load_model
from rsvr.core.model.inverse import Inverse, invert
from rsvr.core.model.kinds import Estimate, KernelName, MethodName
from rsvr.core.model.model import Model
from rsvr.core.model.scoring import JudgedRows, Scorer
from rsvr.core.model.summary import Event, Metrics, ScoreOptions
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.options import FitOptions
from rsvr.core.tables import Table, table_from_array, table_from_frame
from rsvr.core.tables.frames import own_column
from rsvr.core.training import Training

Schema = TypeVar("Schema", bound=BaseModel)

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
    ignore: Sequence[str] | None = None
    time: str | None = None
    group: str | None = None

    def fit(
        self, X: Any, y: ArrayLike | str, sample_weight: ArrayLike | None = None, test: Any = None
    ) -> Self:
        """`y` holds the targets, or names a column of the frame. Rows with no target are skipped.

        `test` has rows to measure the errors on: `(X, y)`, or a frame that holds the target.
        """
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        given = self._options()
        if has_names(X):
            table = table_from_frame(X)
            target = own_column(y, X)
            features = X if target is None else X[[name for name in X.columns if name != target]]
            validate_data(self, features, skip_check_array=True)
        else:
            table, target = table_from_array(self._numbers(X, ensure_min_samples=2)), None
        extra, weight = {}, None
        if target is None:
            target = free_name(name_of(y) or "y", table)
            extra[target] = targets_of(y)
        if sample_weight is not None:
            weight = free_name("sample_weight", table)
            extra[weight] = weights_of(sample_weight, len(table))
        options = _validated(FitOptions, target=target, weight=weight, **given)
        # A copy, since the verdicts are worked out only when they are asked for.
        table = table.with_columns(extra).take(np.arange(len(table)))
        tested = None if test is None else table_to_test(test, target)
        return self._train(GrowingTable(table, options), tested)

    def add_rows(
        self, X: Any, y: ArrayLike | str, sample_weight: ArrayLike | None = None, keep_rows: int | None = None
    ) -> Self:
        """Fit again, on the earlier rows and these. A row that is already there is not counted twice."""
        check_is_fitted(self)
        if isinstance(self._fitted, Model):
            raise InputError("A model file holds no training table to add rows to. Fit the whole table.")
        rows = self._labelled(X, y)
        if sample_weight is not None:
            rows = self._rows.with_weights(rows, weights_of(sample_weight, len(rows)))
        return self._train(self._rows.add(rows).newest(keep_rows))

    def predict(self, X: Any) -> Floats:
        rows = self._encode(X)
        return self._fitted.function.predict(rows.X)

    def score(self, X: Any, y: ArrayLike | str, sample_weight: ArrayLike | None = None) -> float:
        """R². As in `fit`, `y` may name a column of the frame, and rows with no target are skipped."""
        predictions = self.predict(X)
        targets = self._fitted.encoding.targets(self._labelled(X, y)) if isinstance(y, str) else targets_of(y)
        weights = weights_of(1.0 if sample_weight is None else sample_weight, len(targets))
        check_consistent_length(predictions, targets, weights)
        known = ~np.isnan(targets)
        return float(r2_score(targets[known], predictions[known], sample_weight=weights[known]))

    def predict_interval(self, X: Any, interval: float = 0.9) -> Floats:
        """For each row, the lower and upper bounds that hold this share of sound targets."""
        prediction = self._scorer.predict(self._encode(X), float(interval))
        return np.column_stack([np.asarray(prediction.lower), np.asarray(prediction.upper)])

    def out_of_range(self, X: Any) -> Mask:
        """Which rows are unlike the training data: far from it, or with a new category."""
        return self._scorer.predict(self._encode(X)).out_of_range

    def inverse(self, target: ArrayLike, interval: float = 0.9) -> Inverse:
        """Where a model of one number feature takes each target: `values`, `lower` and `upper`."""
        return invert(self._scorer, targets_of(np.atleast_1d(target)), float(interval))

    def judge(
        self,
        X: Any,
        y: ArrayLike | str,
        side: Literal["low", "high"] | None = None,
        false_alarms: float | None = None,
        interval: float = 0.9,
    ) -> JudgedRows:
        """A verdict for each new row, the `events` among them, and a `summary` of their errors and totals."""
        options = _validated(ScoreOptions, side=side, false_alarms=false_alarms, interval=interval)
        return self._scorer.score(self._labelled(X, y), options)

    @property
    def outliers_(self) -> Mask:
        """Which of the training rows are distrusted."""
        return self._training().verdicts.outlier

    @property
    def outlier_scores_(self) -> Floats:
        """Each training row's error, in local noise levels."""
        return self._training().verdicts.score

    @property
    def verdicts_(self) -> Verdicts:
        """All that is said of each training row, such as its `probability` and its `reason`."""
        return self._training().verdicts

    @property
    def events_(self) -> list[Event]:
        """The stretches of training rows that are wrong as a whole."""
        return self._training().verdicts.events

    @property
    def metrics_(self) -> Metrics:
        """The errors on rows that the fit did not see, beside those of a plain SVR and a linear model."""
        return self.model_.summary.metrics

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
        regressor.n_features_in_ = len(model.encoding.inputs)
        regressor.feature_names_in_ = np.array(model.encoding.inputs, dtype=object)
        return regressor

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _scorer(self) -> Scorer:
        check_is_fitted(self)
        return self._fitted.scorer

    def _train(self, rows: GrowingTable[FitOptions], test: Table | None = None) -> Self:
        training = Training(rows.table, rows.options, test)
        self._fitted: Training | Model = training
        self._rows, self.params_ = rows, training.fit.params.given
        for message in training.warnings:
            warnings.warn(message, FitWarning, stacklevel=3)
        return self

    def _training(self) -> Training:
        check_is_fitted(self)
        if isinstance(self._fitted, Model):
            raise AttributeError("A model file holds no training rows. To judge rows, use `judge`.")
        return self._fitted

    def _options(self) -> dict[str, Any]:
        """The parameters, as the service takes them."""
        given = {name: value for name, value in self.get_params().items() if value is not None}
        options = {name: given.pop(name) for name in given.keys() - Params.model_fields.keys()}
        if isinstance(options.get("ignore"), str):
            options["ignore"] = [options["ignore"]]
        params = _validated(Params, **{name: np.asarray(value).tolist() for name, value in given.items()})
        return {"method": self._method, "params": params, **options}

    def _encode(self, X: Any) -> Encoded:
        check_is_fitted(self)
        if has_names(X) or isinstance(self._fitted, Model):
            return self._fitted.encoding.encode(self._table(X))
        return self._fitted.encoding.encode_numbers(self._numbers(X, reset=False))

    def _labelled(self, X: Any, y: ArrayLike | str) -> Table:
        return with_target(self._table(X), X, y, self._fitted.encoding.target)

    def _table(self, X: Any) -> Table:
        check_is_fitted(self)
        encoding: Encoding = self._fitted.encoding
        if has_names(X):
            table = table_from_frame(X)
            # Fitted on an array, the model has only positions to go by.
            if hasattr(self, "feature_names_in_") or set(encoding.features) <= set(table.columns):
                return table
        elif isinstance(self._fitted, Model):  # a file does not say whether its names were given
            return encoding.bind_array(check_array(X, dtype=None, ensure_all_finite=False))
        return encoding.bind_array(self._numbers(X, reset=False))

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
    estimate: Estimate | None = None
    monotone: Mapping[str, Literal["up", "down"]] | None = None
    bounds: tuple[float | None, float | None] | None = None


class FitWarning(UserWarning):
    """What the service would list under a job's `warnings`."""


def _validated(schema: type[Schema], **fields: Any) -> Schema:
    try:
        return schema(**fields)
    except ValidationError as error:
        raise InputError(describe_violations(error.errors())) from None
