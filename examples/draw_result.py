"""Draw the README's picture: python examples/draw_result.py docs/images/result.png"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from rsvr.core.options import FitOptions
from rsvr.core.tables import read_table, table_from_columns
from rsvr.core.training import train

BLUE, ORANGE, GREY, INK = "#0b62d6", "#d9480f", "#64748b", "#17202b"

table = read_table((Path(__file__).parent / "data/pump.csv").read_bytes())
trained = train(table, FitOptions(target="power_kw"))
model, power, flagged = trained.model, trained.verdicts.target, trained.verdicts.outlier
flow = model.encoding.encode(table).X
grid = np.linspace(flow.min(), flow.max(), 300)
curve = model.predict(model.encoding.encode(table_from_columns({"flow": grid})), interval=0.9)
plain = make_pipeline(StandardScaler(), SVR()).fit(flow, power).predict(grid[:, None])

figure = Figure(figsize=(9, 3.6), dpi=180, layout="constrained")
axes = figure.subplots()
axes.scatter(flow[~flagged], power[~flagged], 9, GREY, alpha=0.5, linewidths=0, label="Trusted rows")
axes.scatter(flow[flagged], power[flagged], 12, ORANGE, linewidths=0, label=f"{flagged.sum()} flagged rows")
axes.plot(grid, curve.values, color=BLUE, linewidth=2, label="rsvr")
axes.fill_between(
    grid, curve.lower, curve.upper, color=BLUE, alpha=0.16, linewidth=0, label="Its 90% interval"
)
axes.plot(grid, plain, "--", color=INK, linewidth=1.2, label="scikit-learn's SVR, as it comes")
axes.set(xlabel="flow", ylabel="power_kw")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="upper left", fontsize=9)
figure.savefig(sys.argv[1])
