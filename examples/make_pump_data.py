"""Write examples/data/pump.csv: a made-up log of a cooling pump, with the faults that real logs have."""

from pathlib import Path

import numpy as np
import polars as pl

ROWS = 600


def true_power(flow: np.ndarray) -> np.ndarray:
    """A pump's power curve, with the step where its second stage cuts in."""
    return 4 + 0.06 * flow + 7 * (flow / 100) ** 3 + 3.5 / (1 + np.exp(-(flow - 55) / 2.5))


def pump_log(seed: int = 7) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    demand = 0.5 - 0.5 * np.cos(np.arange(ROWS) * 2 * np.pi / 96)  # a reading every quarter of an hour
    demand[400:480] = np.linspace(0.62, 0.9, 80)  # one long, busy shift
    flow = 8 + 88 * demand + random.normal(0, 2, ROWS)
    power = true_power(flow) + random.normal(0, 0.12 + 0.005 * flow)

    power[400:480] = power[399]  # the meter sticks all through that shift
    power[110:160] += 4  # for half a day, a heater draws from the same line
    others = np.r_[:110, 160:399, 480:ROWS]
    dropouts, spikes = np.split(random.choice(others, 30, replace=False), [15])
    power[dropouts] = 0
    power[spikes] += random.uniform(3, 9, len(spikes))
    return pl.DataFrame({"flow": flow.round(1), "power_kw": power.round(2)})


if __name__ == "__main__":
    pump_log().write_csv(Path(__file__).parent / "data" / "pump.csv")
