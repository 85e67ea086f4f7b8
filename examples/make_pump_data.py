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
    flow = 5 + 95 * random.beta(1.2, 1.2, ROWS)
    power = true_power(flow) + random.normal(0, 0.12 + 0.005 * flow)

    power[200:245] = 6.2  # the meter sticks for a while
    dropouts, spikes = np.split(random.choice(np.r_[:200, 245:ROWS], 75, replace=False), [25])
    power[dropouts] = 0
    power[spikes] += random.uniform(3, 9, len(spikes))
    return pl.DataFrame({"flow": flow.round(1), "power_kw": power.round(2)})


if __name__ == "__main__":
    pump_log().write_csv(Path(__file__).parent / "data" / "pump.csv")
