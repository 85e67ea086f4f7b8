"""Draw the README's picture, from the files of make_office_log.py: python draw_result.py result.png"""

import sys

import polars as pl
from matplotlib.dates import DateFormatter
from matplotlib.figure import Figure

from rsvr import RobustSVR

BLUE, ORANGE, INK = "#0b62d6", "#d9480f", "#17202b"

past, week = (pl.read_csv(f"{name}.csv", try_parse_dates=True) for name in ("baseline", "week"))
model = RobustSVR().fit(past, "kwh")
verdicts, (lower, upper) = model.judge(week, "kwh"), model.predict_interval(week).T
time, kwh, flagged = week["time"].to_numpy(), week["kwh"].to_numpy(), verdicts.outlier

figure = Figure(figsize=(9, 3.4), dpi=180, layout="constrained")
axes = figure.subplots()
axes.plot(time, verdicts.prediction, color=BLUE, linewidth=1.5, label="expected from the ten weeks before")
axes.fill_between(time, lower, upper, color=BLUE, alpha=0.18, linewidth=0, label="90% interval")
axes.scatter(time[~flagged], kwh[~flagged], 7, INK, linewidths=0, label="measured")
axes.scatter(time[flagged], kwh[flagged], 11, ORANGE, linewidths=0, label="flagged")
for event in verdicts.events:
    first, last = time[[event.first_row, event.last_row]]
    axes.axvspan(first, last, color=ORANGE, alpha=0.08, linewidth=0)
    words = f"{event.reason} for {event.rows} hours: {event.excess:+,.0f} kWh"
    axes.annotate(words, (first + (last - first) / 2, lower.min() - 3), color=ORANGE, ha="center", fontsize=9)
axes.set(ylabel="kWh", ylim=(lower.min() - 6, None))
axes.xaxis.set_major_formatter(DateFormatter("%a %d %b"))
axes.spines[["top", "right"]].set_visible(False)
figure.legend(frameon=False, loc="outside upper center", ncols=4, fontsize=9)
figure.savefig(sys.argv[1])
