import numpy as np
import pytest

from rsvr.core.common.errors import InputError
from rsvr.core.formats.archive import dump_model, load_model
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns
from rsvr.core.training import check, train

METHODS = ["auto", "svr", "rsvr", "arrbfn"]


def noise_at(x):
    return 0.05 + 0.05 * x


def columns(rows, seed=0, spoiled=0.1):
    rng = np.random.default_rng(seed)
    x, idle = rng.uniform(0, 10, (2, rows))
    y = np.sin(x) + rng.normal(0, noise_at(x)) + 8 * (rng.random(rows) < spoiled)
    return {"x": x, "idle": idle, "y": y}


def trained(data, test=None, progress=lambda *_: None, **options):
    return train(
        table_from_columns(data),
        FitOptions(target="y", **options),
        test and table_from_columns(test),
        progress,
    )


def predict(model, data, interval=None):
    return model.predict(model.encoding.encode(table_from_columns(data)), interval)


@pytest.fixture(scope="module", params=["auto", "svr"])
def result(request):
    return trained(columns(800), method=request.param)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_intervals_hold_their_share_of_new_rows(result, coverage):
    new = columns(5000, seed=1, spoiled=0)
    bounds = predict(result.model, new, coverage)
    held = np.mean((bounds.lower <= new["y"]) & (new["y"] <= bounds.upper))
    assert held == pytest.approx(coverage, abs=0.2 * np.sqrt(coverage * (1 - coverage)))


def test_intervals_widen_with_the_noise_and_away_from_the_data(result):
    bounds = predict(result.model, {"x": [1, 9, 12, 100], "idle": [5] * 4}, 0.9)
    widths = bounds.upper - bounds.lower
    assert (widths[1:] > 1.3 * widths[:-1]).all()
    assert bounds.out_of_range.tolist() == [False, False, True, True]


def test_a_row_inside_each_range_but_far_from_every_row_is_out_of_range():
    x = np.linspace(0, 10, 200)
    model = trained({"a": x, "b": x + np.sin(7 * x) / 5, "y": np.sin(x)}).model
    assert predict(model, {"a": [5, 1], "b": [5, 9]}).out_of_range.tolist() == [False, True]


def test_new_rows_are_judged_against_the_local_noise(result):
    x = np.array([1.0, 9.0, 9.0, 5.0])
    y = np.sin(x) + np.array([1.2, 1.2, 8, np.nan])
    verdicts = result.model.score(table_from_columns({"x": x, "idle": [5] * 4, "y": y}))
    assert verdicts.outlier.tolist() == [True, False, True, False]
    assert np.isnan(verdicts.score[3])


def test_scoring_the_training_table_repeats_its_verdicts(result):
    again = result.model.score(table_from_columns(columns(800)))
    np.testing.assert_array_equal(again.score, result.verdicts.score)
    assert result.model.summary.data.rows_flagged == len(again.worst_first())


def test_relevance_finds_the_feature_that_matters(result):
    assert result.model.summary.metrics.relevance["x"] > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_held_out_metrics_cannot_be_fooled_by_memorising(method):
    rng = np.random.default_rng(0)
    data = {"x": rng.uniform(size=100), "y": rng.normal(size=100)}
    params = {"tau": 1e-4, "C": 1e3} | ({} if method == "svr" else {"epochs": 2})
    metrics = trained(data, method=method, params=params).model.summary.metrics
    assert metrics.measured_on == "held_out"
    assert metrics.model.r2 < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_test_rows_are_measured_and_never_steer(method):
    data, test = columns(60), columns(50, seed=1)
    with_test, without = trained(data, test, method=method).model, trained(data, method=method).model
    predictions = predict(with_test, test).values
    np.testing.assert_array_equal(predictions, predict(without, test).values)
    metrics = with_test.summary.metrics
    assert (metrics.measured_on, metrics.rows, metrics.fitted_rows) == ("test", 50, 60)
    assert metrics.model.rmse == pytest.approx(np.sqrt(np.mean((predictions - test["y"]) ** 2)))


@pytest.mark.parametrize("method", METHODS)
def test_rows_of_weight_zero_count_for_nothing_and_keep_their_numbers(method):
    data = columns(40, spoiled=0)
    data["y"][25] += 20
    weighted = trained(data | {"w": 1.0 * (np.arange(40) >= 10)}, weight="w", method=method)
    shorter = trained({name: values[10:] for name, values in data.items()}, method=method)
    np.testing.assert_allclose(weighted.verdicts.prediction[10:], shorter.verdicts.prediction)
    assert weighted.verdicts.worst_first()[0] == 25


@pytest.mark.parametrize("method", METHODS)
def test_an_undefined_metric_is_none(method):
    result = trained({"x": np.arange(8.0), "y": np.full(8, 3.0)}, method=method)
    assert result.model.summary.metrics.model.r2 is None
    np.testing.assert_allclose(result.verdicts.prediction, 3)
    assert not result.verdicts.outlier.any()


def test_progress_rises_in_small_steps_to_one():
    fractions = []
    trained(columns(300), progress=lambda stage, fraction: fractions.append(fraction))
    assert 0 <= np.diff(fractions).min() <= np.diff(fractions).max() < 0.25
    assert fractions[-1] == 1


def test_progress_never_falls_between_the_trials_of_a_log_with_groups():
    fractions, data = [], columns(60) | {"t": np.arange(60.0), "kind": ["a", "b", "c"] * 20}
    trained(data, None, lambda _, done: fractions.append(done), method="svr", time="t", group="kind")
    assert np.diff(fractions).min() > -1e-12


def test_a_width_for_each_feature_covers_all_its_columns():
    data = columns(30) | {"kind": ["a", "b", "c"] * 10}
    model = trained(data, method="svr", params={"tau": [1, 2, 3]}).model
    assert model.start.tau.tolist() == [1, 2, 3, 3, 3]
    with pytest.raises(InputError, match="'tau' has 2 widths, but the model uses 3"):
        check(table_from_columns(data), FitOptions(target="y", params={"tau": [1, 2]}))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sentinel", [-3.4e38, 1.7e308])
def test_a_sentinel_as_large_as_the_largest_float_is_only_an_outlier(method, sentinel):
    data = columns(60, spoiled=0)
    data["y"][[7, 30]] = sentinel
    result = trained(data, method=method)
    assert sorted(result.verdicts.worst_first()[:2]) == [7, 30]
    assert np.abs(result.verdicts.prediction).max() < 3
    assert load_model(dump_model(result.model)).summary == result.model.summary
