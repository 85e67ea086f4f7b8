"""Writes the made-up log of docs/logs.md into the current folder: an office's electricity, by the hour."""

import numpy as np
import polars as pl

WEEK = 7 * 24
rng, hour = np.random.default_rng(0), np.arange(15 * WEEK)

weather = np.repeat(rng.normal(0, 3, len(hour) // 24), 24)
outdoor = 20 + weather - 5 * np.cos(2 * np.pi * (hour - 3) / 24) + rng.normal(0, 0.5, len(hour))
busy = (hour % WEEK < 5 * 24) * np.exp(-(((hour % 24 - 13) / 5) ** 2))
kwh = 40 + 30 * busy + 2.5 * np.maximum(outdoor - 18, 0) + rng.normal(0, 1.5, len(hour))

kwh[3 * WEEK + 30 : 3 * WEEK + 66] = 0  # the meter is offline
kwh[10 * WEEK + 58 : 10 * WEEK + 82] = kwh[10 * WEEK + 57]  # it sticks for a day
saving = 4.0
kwh[11 * WEEK :] -= saving  # new lighting

time = np.datetime64("2025-05-05T00:00") + hour.astype("timedelta64[h]")
log = pl.DataFrame({"time": time.astype(str), "outdoor": outdoor.round(1), "kwh": kwh.round(1)})
log[: 10 * WEEK].write_csv("baseline.csv")
log[10 * WEEK : 11 * WEEK].write_csv("week.csv")
log[11 * WEEK :].write_csv("after.csv")
print(f"The new lighting saves {saving * 4 * WEEK:,.0f} kWh in after.csv.")
