"""The report's charts."""

import numpy as np

from rsvr.core.common.arrays import Floats, Mask, spread_rows
from rsvr.core.features.encoding import Encoded
from rsvr.core.model.model import Model
from rsvr.service.report.axes import Axis, extent
from rsvr.service.report.chart import Chart
from rsvr.service.report.dots import Dots
from rsvr.service.report.logbook import Logbook
from rsvr.service.report.phrases import by_relevance
from rsvr.service.report.sweeps import Sweep, sweeps

_INTERVAL = 0.9
_CURVE_STEPS = 240
_EFFECT_STEPS = 80
_MOST_EFFECTS = 6
_LEAST_RELEVANCE = 0.002
_BACKGROUND_ROWS = 32
_EFFECT_DOTS = 1000
_MOST_EPOCHS = 400


def curve(model: Model, dots: Dots) -> Chart | None:
    """The model over the data, if one axis can show all that it depends on."""
    (X, flagged), summary = _typical_rows(model, dots), model.summary
    sweep = sweeps(model.encoding, summary.features[0], X, flagged, _CURVE_STEPS)[0]
    if len(sweep.columns) < X.shape[1]:
        return None
    along = sweep.applied(X[:1])
    values, _, lower, upper = model.predict(Encoded(along, np.zeros(len(along), np.bool_)), _INTERVAL)
    assert lower is not None
    assert upper is not None
    scale = extent(np.r_[values, dots.target[~dots.flagged]], np.r_[lower, upper, dots.target])
    description = f"{summary.target} against {summary.features[0]}, with the model's curve"
    chart = Chart(sweep.axis, Axis.of_numbers(summary.target, *scale), description)
    shape = sweep.grid.shape
    if len(dots):
        chart.scatter(sweep.places, dots.target, dots.flagged)
    chart.band(sweep.grid, lower.reshape(shape), upper.reshape(shape), f"{_INTERVAL:.0%} interval")
    chart.line("model", sweep.grid, values.reshape(shape), "This model")
    if summary.method in ("rsvr", "arrbfn"):  # they are refinements of it
        chart.line("start", sweep.grid, model.start.predict(along).reshape(shape), "Plain SVR")
    return chart


def predicted_against_actual(model: Model, dots: Dots) -> Chart:
    target = model.summary.target
    x = Axis.of_numbers(f"Predicted {target}", *extent(dots.prediction))
    y = Axis.of_numbers(
        f"Actual {target}", *extent(np.r_[dots.prediction, dots.target[~dots.flagged]], dots.target)
    )
    chart = Chart(x, y, f"Actual against predicted {target}")
    chart.scatter(dots.prediction, dots.target, dots.flagged)
    ends = np.array([x.low, x.high])
    chart.line("model", ends, ends, "A perfect prediction")
    return chart


def effects(model: Model, dots: Dots, errors: Dots) -> list[Chart]:
    """The mean prediction as each main feature moves, on one scale, with the `errors` around it."""
    summary, (X, flagged) = model.summary, _typical_rows(model, dots)
    ranked = by_relevance(summary)[:_MOST_EFFECTS]
    main = [name for name, share in ranked if share >= _LEAST_RELEVANCE] or [ranked[0][0]]
    both = np.r_[errors.X, X], np.r_[errors.flagged, flagged]
    moves = [sweep for name in main for sweep in sweeps(model.encoding, name, *both, _EFFECT_STEPS)]
    moves = moves[:_MOST_EFFECTS]

    background = X[spread_rows(len(X), _BACKGROUND_ROWS)]
    means = [_mean_prediction(model, sweep, background) for sweep in moves]
    trusted = np.flatnonzero(~errors.flagged)
    shown = trusted[spread_rows(len(trusted), _EFFECT_DOTS)]
    heights = [
        np.interp(sweep.places[shown], sweep.grid.ravel(), mean.ravel()) + errors.residual[shown]
        for sweep, mean in zip(moves, means, strict=True)
    ]
    everything = np.concatenate([*heights, *(mean.ravel() for mean in means)])
    y = Axis.of_numbers(summary.target, *extent(everything[~np.isnan(everything)]))

    charts = []
    for sweep, mean, height in zip(moves, means, heights, strict=True):
        chart = Chart(
            sweep.axis, y, f"The effect of {sweep.axis.title} on {summary.target}", sweep.axis.title
        )
        # The levels that share the last place have no mean to stand around.
        on_curve = ~(sweep.places[shown] > sweep.grid.max()) | (sweep.axis.kind != "names")
        chart.scatter(sweep.places[shown][on_curve], height[on_curve], errors.flagged[shown][on_curve])
        chart.line("model", sweep.grid, mean)
        charts.append(chart)
    return charts


def residuals(dots: Dots, log: Logbook) -> list[Chart]:
    """By prediction, which shows uneven noise, and in order, which shows runs of faults."""
    y = Axis.of_numbers("Actual − predicted", *extent(dots.residual[~dots.flagged], dots.residual, reach=8))
    places = log.places[dots.rows]
    known = log.places[log.drawable] if np.isnan(places).all() else places[~np.isnan(places)]
    across = [
        (Axis.of_numbers("Prediction", *extent(dots.prediction)), dots.prediction),
        (log.axis(*extent(known)), places),
    ]
    charts = []
    for x, along in across:
        chart = Chart(x, y, f"Residuals by {x.title.lower()}")
        chart.scatter(along, dots.residual, dots.flagged)
        chart.line("guide", np.array([x.low, x.high]), np.zeros(2))
        charts.append(chart)
    return charts


def learning(model: Model) -> list[Chart]:
    """The rounds of `auto` each weigh other rows under another prior, so their costs make no curve."""
    history = [] if model.summary.method == "auto" else model.summary.history
    series = {
        "Robust cost": np.array([epoch.cost for epoch in history], dtype=np.float64),
        "RMSE on the test rows": np.array([epoch.test_rmse for epoch in history], dtype=np.float64),
    }
    charts = []
    for title, values in series.items():
        known = np.flatnonzero(np.isfinite(values))
        if len(known) < 2:
            continue
        # Denser at the start, where most of the change is.
        shown = known[np.unique(np.geomspace(1, len(known), _MOST_EPOCHS).round().astype(np.int64)) - 1]
        x = Axis.of_numbers("Epoch", 1, len(values), whole=True)
        y = Axis.of_numbers(title, values[shown].min(), values[shown].max())
        chart = Chart(x, y, f"{title} by epoch")
        chart.line("model", (shown + 1).astype(np.float64), values[shown])
        charts.append(chart)
    return charts


def _typical_rows(model: Model, dots: Dots) -> tuple[Floats, Mask]:
    """Their X and their flags. An imported model has no rows, but it keeps a few landmarks among them."""
    domain = model.judge.domain
    if len(dots):
        return dots.X, dots.flagged
    X = np.zeros((domain.landmarks.shape[1], model.encoding.width))
    X[:, domain.columns] = domain.low + domain.width * domain.landmarks.T
    return X, np.zeros(len(X), dtype=np.bool_)


def _mean_prediction(model: Model, sweep: Sweep, background: Floats) -> Floats:
    predictions = model.function.predict(sweep.applied(background))
    means: Floats = predictions.reshape(*sweep.grid.shape, len(background)).mean(axis=-1)
    return means
