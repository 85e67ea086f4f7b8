from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import get_args

import numpy as np
import onnx
import onnxruntime
import pytest

from benchmarks.sweeps import Log
from rsvr.core.common.errors import InputError
from rsvr.core.formats.archive import dump_model, load_model
from rsvr.core.formats.onnx import to_onnx
from rsvr.core.model.curve import Curve
from rsvr.core.model.kinds import KernelName
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns
from rsvr.core.training import train


def assert_same(model, columns, inputs=None):
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    feed = {name: np.asarray((columns | (inputs or {}))[name])[:, None] for name in model.encoding.features}
    (exported,) = onnxruntime.InferenceSession(graph).run(["predictions"], feed)
    own = model.predict(model.encoding.encode(table_from_columns(columns))).values
    np.testing.assert_allclose(exported[:, 0], own, rtol=0, atol=1e-6 * own.std())


def fitted(columns, **options):
    return train(table_from_columns(columns), FitOptions(target="y", **options)).model


def numbers(seed, reach=2.0, noise=0.05):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-reach, reach, (2, 80))
    return {"a": a + 1e5, "_b": b * 1e-3, "y": np.exp(np.sin(a) + b + rng.normal(0, noise, 80))}


@pytest.mark.parametrize(
    "options",
    [{"method": "svr", "params": {"kernel": kernel}} for kernel in get_args(KernelName)]
    + [{"method": "arrbfn", "params": {"epochs": 20}}, {"method": "auto"}],
    ids=str,
)
def test_every_kernel_and_method_exports(options):
    assert_same(fitted(numbers(0), **options), numbers(1, reach=3))


def test_the_large_weights_of_a_noiseless_fit_survive():
    assert_same(fitted(numbers(0, noise=0)), numbers(0))


def test_products_of_curves_are_exported_and_stored():
    model = fitted(numbers(0))
    X = model.encoding.encode(table_from_columns(numbers(1))).X
    quartiles = np.quantile(model.function.members[0].inputs(X), [0.25, 0.5, 0.75], axis=0)
    first, second = (Curve(knots, np.array([1, -1, 0.5])) for knots in quartiles.T)
    member = replace(model.function.members[0], products=({0: first}, {1: second, 0: first}))
    bent = replace(model, function=replace(model.function, members=(member,)))
    assert_same(bent, numbers(1, reach=3))
    np.testing.assert_array_equal(load_model(dump_model(bent)).function.predict(X), bent.function.predict(X))
    assert np.std(bent.function.predict(X) - model.function.predict(X)) > 0.1


def test_a_constant_target_exports():
    assert_same(fitted(numbers(0) | {"y": np.full(80, 4.0)}, method="svr"), numbers(1))


def test_categories_times_and_gaps_are_encoded_in_the_graph():
    rng = np.random.default_rng(0)
    hours = np.arange(400) * 3.0
    times = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in hours]
    few, many = rng.choice(["north", "South", ""], 400), rng.integers(30, size=400)
    load = np.where(rng.random(400) < 0.1, np.nan, rng.normal(size=400))
    y = (
        np.sin(hours * np.pi / 12)
        + (few == "north")
        + many / 10
        + np.nan_to_num(load)
        + rng.normal(0, 0.1, 400)
    )
    columns = {
        "when": [time.isoformat() for time in times],
        "few": few.tolist(),
        "many": [f"unit {number}" for number in many],
        "load": load,
        "y": y,
    }
    model = fitted(columns)
    assert model.encoding.features == ["when", "few", "many", "load"]
    columns["few"][0] = columns["many"][1] = "never seen"
    assert_same(model, columns)


def test_a_feature_with_the_name_of_the_output_is_refused():
    with pytest.raises(InputError, match="'predictions' cannot be exported"):
        to_onnx(fitted({"predictions": [0.0, 1, 2, 3], "y": [0.0, 1, 4, 9]}))


def test_a_screened_wide_model_exports():
    X = np.random.default_rng(0).normal(size=(120, 40))
    columns = {f"c{k}": X[:, k] for k in range(40)} | {"y": np.sin(X[:, 3]) + X[:, 30]}
    model = fitted(columns)
    assert len(model.function.members[0].inputs.columns) < 40
    assert_same(model, columns)


def test_a_log_of_two_machines_with_drift_a_trend_and_a_step_exports():
    rng, hours = np.random.default_rng(0), np.arange(600) // 2 * 3.0
    hours[400:] += 500  # a gap
    load, machine = rng.uniform(size=600), np.arange(600) % 2
    y = hours / 100 + np.sin(hours / 40 + machine) + 9 * (np.abs(load - 0.5) < 0.1) + rng.normal(0, 0.1, 600)

    def columns(hours):
        times = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in hours]
        names = np.where(machine, "north", "south").tolist()
        return {"when": [time.isoformat() for time in times], "site": names, "load": load, "y": y}

    model = fitted(columns(hours))
    assert model.function.drift.clock.series is not None
    assert model.function.members[0].inputs.regions
    asked = columns(rng.uniform(-500, 4000, 600))
    asked["site"][0] = "never seen"
    assert_same(model, asked)


def test_a_monotone_and_bounded_model_exports():
    model = fitted(numbers(0), monotone={"_b": "up"}, bounds=[0.5, 5])
    assert_same(model, numbers(1, reach=3))


def test_a_date_and_a_time_of_day_are_joined_in_the_export_too():
    rng, hours = np.random.default_rng(0), np.arange(240)
    moments = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=int(hour)) for hour in hours]
    columns = {
        "date": [f"{moment:%F}" for moment in moments],
        "time": [f"{moment:%T}" for moment in moments],
        "y": np.cumsum(rng.normal(size=240)),
    }
    assert_same(fitted(columns), columns, {"time": 3600.0 * (hours % 24)})


def test_a_blend_with_a_calendar_and_a_lasting_change_exports_and_is_stored():
    table = Log(rows=1000, faults=0, change=0.9, drift=2).made()
    columns = {"time": [each.isoformat() for each in table.time]} | table[["outdoor", "y"]].to_dict("list")
    model = fitted({name: values[:1000] for name, values in columns.items()})
    assert "additive" in model.summary.plan.members
    assert model.function.changes
    later = columns | {"time": [(each + timedelta(days=3, minutes=20)).isoformat() for each in table.time]}
    for asked in (columns, later):
        assert_same(model, asked)
    rows = model.encoding.encode(table_from_columns(later))
    np.testing.assert_array_equal(load_model(dump_model(model)).predict(rows, 0.9), model.predict(rows, 0.9))
