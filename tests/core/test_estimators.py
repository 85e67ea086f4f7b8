import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from rsvr import ARRBFN, RSVR, SVR, RobustSVR
from rsvr.core.common.errors import InputError
from rsvr.core.estimators import FitWarning

REPEATED_ROWS = {
    "check_sample_weight_equivalence_on_dense_data": "derived parameters depend on the number of rows"
}


@pytest.fixture(scope="module")
def spoiled():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (150, 2))
    truth = np.sin(X[:, 0]) + X[:, 1] ** 2
    bad = np.arange(150) % 15 == 3
    return X, truth + rng.normal(0, 0.05, 150) + 8 * bad, truth, bad


@pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")
@parametrize_with_checks(
    [RobustSVR(), SVR(), RSVR(epochs=5), ARRBFN(epochs=5)], expected_failed_checks=lambda _: REPEATED_ROWS
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cell", [0.5, -5000, -9999, np.nan])
def test_an_array_is_predicted_as_its_frame_is(spoiled, cell):
    X, y, *_ = spoiled
    fitted, new = SVR().fit(X, y), np.array([[cell, 1.0], [0.2, -1.0]])
    new.flags.writeable = False
    frame = pd.DataFrame(new, columns=["x0", "x1"])
    np.testing.assert_array_equal(fitted.predict(new), fitted.predict(frame))


@pytest.mark.parametrize("regressor", [RobustSVR, SVR, RSVR, ARRBFN])
def test_outliers_marks_the_spoiled_rows(regressor, spoiled):
    X, y, _, bad = spoiled
    fitted = regressor().fit(X, y)
    assert fitted.outliers_[bad].all()
    assert fitted.outliers_[~bad].sum() <= 1
    assert fitted.outlier_scores_[bad].min() > fitted.outlier_scores_[~bad].max()


@pytest.mark.parametrize("frame", [np.array, pd.DataFrame, pl.DataFrame])
def test_changing_the_data_after_the_fit_does_not_change_the_verdicts(frame, spoiled):
    X, y, _, bad = spoiled
    columns, y = {"a": X[:, 0].copy(), "b": X[:, 1].copy()}, y.copy()
    table = np.asfortranarray(X) if frame is np.array else frame(columns)
    fitted = RobustSVR().fit(table, y)
    y[:] = 0
    if frame is np.array:
        table[:] = 0
    elif frame is pd.DataFrame:
        table.loc[:, "b"] = 0.0
    else:
        columns["b"][:] = 0
    assert (fitted.outliers_ == bad).all()


def test_works_in_pipelines_searches_and_with_several_targets(spoiled):
    X, y, truth, _ = spoiled
    search = GridSearchCV(
        make_pipeline(StandardScaler(), RobustSVR()),
        {"robustsvr__tau": np.array([0.02, 1.5])},
        scoring="neg_median_absolute_error",
        cv=2,
    )
    assert search.fit(X, y).best_params_ == {"robustsvr__tau": 1.5}
    both = MultiOutputRegressor(RobustSVR()).fit(X, np.c_[y, -y]).predict(X)
    np.testing.assert_allclose(both, np.c_[truth, -truth], atol=0.1)


def test_frames_bind_by_name_and_may_hold_categories_and_gaps(spoiled):
    X, y, truth, _ = spoiled
    kinds = np.where(np.arange(150) % 2, "odd", "even")
    columns = {
        "y": X[:, 0],
        "b": X[:, 1],
        "kind": kinds,
        "gaps": np.where(X[:, 0] > 1.5, np.nan, X[:, 1] > 0),
    }
    shift = 2 * (kinds == "odd")
    from_pandas = RobustSVR().fit(pd.DataFrame(columns), y + shift)
    from_polars = RobustSVR().fit(pl.DataFrame(columns), y + shift)
    predictions = from_pandas.predict(pl.DataFrame(columns).select("gaps", "kind", "b", "y"))
    np.testing.assert_array_equal(predictions, from_polars.predict(pd.DataFrame(columns)))
    np.testing.assert_allclose(predictions, truth + shift, atol=0.15)


def test_a_saved_model_predicts_the_same_bits(spoiled, tmp_path):
    X, y, _, _ = spoiled
    fitted = RobustSVR().fit(X, y)
    fitted.save(tmp_path / "model.rsvr")
    loaded = RobustSVR.load(tmp_path / "model.rsvr")
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))
    np.testing.assert_array_equal(loaded.predict_interval(X), fitted.predict_interval(X))
    assert not hasattr(loaded, "outliers_")


def test_a_column_that_is_left_out_gives_a_warning_and_keeps_its_place(spoiled):
    X, y, truth, _ = spoiled
    padded = np.c_[np.ones(len(X)), X]
    with pytest.warns(FitWarning, match="x0"):
        fitted = RobustSVR().fit(padded, y)
    np.testing.assert_allclose(fitted.predict(padded), truth, atol=0.1)


def test_rows_with_no_target_are_skipped_and_keep_their_places(spoiled):
    X, y, _, bad = spoiled
    with pytest.warns(FitWarning, match="no target"):
        fitted = SVR().fit(X, [None, *y[1:]])
    np.testing.assert_array_equal(fitted.predict(X), SVR().fit(X[1:], y[1:]).predict(X))
    assert fitted.outliers_[bad].all()
    assert np.isnan(fitted.outlier_scores_).nonzero()[0].tolist() == [0]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_target_may_be_a_column_of_the_frame_and_is_then_no_feature(frame, spoiled):
    X, y, _, _ = spoiled
    table = frame({"a": X[:, 0], "power": y, "b": X[:, 1]})
    for target in ("power", table["power"]):
        fitted = SVR().fit(table, target)
        assert list(fitted.feature_names_in_) == ["a", "b"]
        np.testing.assert_array_equal(fitted.predict(table), SVR().fit(X, y).predict(X))
    with pytest.raises(InputError, match="Did you mean 'power'"):
        SVR().fit(table, "powr")
    with pytest.raises(InputError, match="not a frame"):
        SVR().fit(X, "power")


def test_new_rows_are_judged_as_the_training_rows_were(spoiled):
    X, y, truth, _ = spoiled
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "power": y})
    fitted = SVR().fit(table, "power")
    for rows, target in ((table, "power"), (table[["b", "a"]], y), (table.assign(power=0, new=y), "new")):
        np.testing.assert_array_equal(fitted.judge(rows, target).score, fitted.outlier_scores_)
    assert not fitted.judge(table, truth).outlier[fitted.outliers_].all()
    assert fitted.out_of_range(pd.DataFrame({"a": [0, 50], "b": [0, 0]})).tolist() == [False, True]


def test_a_loaded_model_takes_frames_by_name_and_arrays_by_position(spoiled, tmp_path):
    X, y, _, _ = spoiled
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["odd", "even"] * 75})
    fitted = SVR().fit(table, y)
    fitted.save(tmp_path / "model.rsvr")
    loaded = SVR.load(tmp_path / "model.rsvr")
    assert (loaded.n_features_in_, list(loaded.feature_names_in_)) == (3, ["a", "b", "kind"])
    for rows in (table[["kind", "b", "a"]], table.to_numpy()):
        np.testing.assert_array_equal(loaded.predict(rows), fitted.predict(table))
    with pytest.raises(InputError, match="takes 3"):
        loaded.predict(X)


def test_one_weight_for_all_rows_multiplies_C(spoiled):
    X, y, _, _ = spoiled
    weighted = SVR(C=1).fit(X, y, sample_weight=3).predict(X)
    np.testing.assert_allclose(weighted, SVR(C=3).fit(X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"C": -1}, "'C': Input should be greater than 0, but is"),
        ({"tau": -1}, "'tau': Input should be greater than 0, but is"),
        ({"tau": [1, -1]}, "'tau.1': Input should be greater than 0, but is"),
        ({"tau": {}}, "'tau': Input should be a valid number"),
        ({"kernel": "rbf"}, "'kernel': Input should be 'gaussian'"),
        ({"p": 3, "epsilon": 1}, "epsilon cannot go with the loss 'polynomial'"),
    ],
)
def test_a_bad_parameter_gets_one_sentence_that_names_it(params, message, spoiled):
    with pytest.raises(InputError) as refusal:
        SVR(**params).fit(*spoiled[:2])
    assert str(refusal.value).startswith(message)
    assert ". " not in str(refusal.value)


def test_score_takes_the_targets_as_fit_does():
    x = np.linspace(0, 10, 40)
    y = np.where(x == 0, np.nan, x + np.sin(7 * x))
    frame = pd.DataFrame({"x": x, "y": y})
    with pytest.warns(FitWarning):
        model = SVR().fit(frame, "y")
    expected = r2_score(y[1:], model.predict(frame)[1:], sample_weight=x[1:])
    for rows, target in [(frame, "y"), (frame.rename(columns={"y": "z"}), "z"), (frame[["x"]], y)]:
        assert model.score(rows, target, sample_weight=x) == pytest.approx(expected)
    assert model.score(frame, "y") == pytest.approx(r2_score(y[1:], model.predict(frame)[1:]))
