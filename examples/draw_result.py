"""Draw the README's picture: python examples/draw_result.py docs/images/result.png"""

import sys
from pathlib import Path

import numpy as np
from make_pump_data import true_power
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from rsvr import RobustSVR

BLUE, ORANGE, GREY, INK = "#0b62d6", "#d9480f", "#64748b", "#17202b"
FAULTS = {
    "a stuck meter": (75, 6.3),
    "a shifted run": (72, 20.2),
    "dropouts": (55, 0.8),
}

flow, power = np.loadtxt(Path(__file__).parent / "data/pump.csv", delimiter=",", skiprows=1, unpack=True)
grid = np.linspace(flow.min(), flow.max(), 300)
model = RobustSVR().fit(flow[:, None], power)
flagged, ours = model.outliers_, model.predict(grid[:, None])
plain = make_pipeline(StandardScaler(), SVR()).fit(flow[:, None], power).predict(grid[:, None])


def miss(curve: np.ndarray) -> str:
    """The RMSE from the curve that the readings were drawn from."""
    return f"{np.sqrt(np.mean((curve - true_power(grid)) ** 2)):.2f} kW"


figure = Figure(figsize=(9, 4), dpi=180, layout="constrained")
axes = figure.subplots()
axes.plot(grid, ours, color=BLUE, linewidth=2, label=f"rsvr: {miss(ours)} from the true curve")
axes.plot(grid, plain, "--", color=INK, linewidth=1.4, label=f"scikit-learn's default SVR: {miss(plain)}")
lower, upper = model.predict_interval(grid[:, None], 0.9).T
axes.fill_between(grid, lower, upper, color=BLUE, alpha=0.16, linewidth=0, label="rsvr's 90% interval")
axes.scatter(flow[~flagged], power[~flagged], 9, GREY, alpha=0.5, linewidths=0)
axes.scatter(flow[flagged], power[flagged], 11, ORANGE, linewidths=0, label=f"{flagged.sum()} rows flagged")
for fault, place in FAULTS.items():
    axes.annotate(fault, place, color=ORANGE, fontsize=9, ha="center")
axes.set(xlabel="flow", ylabel="power_kw")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="upper left", fontsize=9)
figure.savefig(sys.argv[1])
