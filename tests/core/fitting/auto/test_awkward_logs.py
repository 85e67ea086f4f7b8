import numpy as np
import pandas as pd
import pytest

from rsvr import RobustSVR
from rsvr.core.formats.archive import dump_model, load_model

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")


def awkward_log(seed):
    rng = np.random.default_rng(seed)
    rows, machines = rng.choice([9, 17, 40, 130, 400]), rng.choice([1, 1, 3])
    stamps = np.sort(rng.integers(rows, size=rows)) if rng.random() < 0.3 else np.arange(rows) // machines
    x, noise = rng.normal(size=(2, rows))
    later = np.arange(rows) > rng.random() * rows
    targets = [
        np.zeros(rows),
        5.0 * later,
        np.where(later, 0, 10 + x + noise),
        np.where(later, 1e3, 1) * (10 + noise),
        np.where(later, -9999, x),
        rng.standard_cauchy(rows) ** 3,
        rng.poisson(0.2, rows) * 1.0,
        np.repeat(noise, 30)[:rows],
        np.where(later, -3.4e38, 1e-9 * noise),
        np.cumsum(np.abs(noise)),
    ]
    log = pd.DataFrame({"y": targets[seed % len(targets)]})
    log["time"] = pd.Timestamp("2024-01-01") + stamps * pd.Timedelta(rng.choice(["1s", "1h", "1D", "30D"]))
    features = {"x": x, "frozen": np.where(later, 0, x[::-1]), "switch": 1.0 * later}
    log = log.assign(**{name: values for name, values in features.items() if rng.random() < 0.6})
    return log.assign(machine=[f"m{row % machines}" for row in range(rows)]) if machines > 1 else log


@pytest.mark.parametrize("seed", range(20))
def test_any_awkward_log_gives_a_finite_model_that_can_be_stored(seed):
    log = awkward_log(seed)
    model = RobustSVR().fit(log, "y")
    later = log.assign(time=log.time + (log.time.max() - log.time.min()))
    bounds, predictions = model.predict_interval(later), model.predict(later)
    assert np.isfinite(bounds).all()
    assert ((bounds[:, 0] <= predictions) & (predictions <= bounds[:, 1])).all()
    assert model.judge(later, "y").summary.rows == len(log)
    assert load_model(dump_model(model.model_)).summary == model.model_.summary
