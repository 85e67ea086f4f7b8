"""Rebuilds the tables and plots of docs/published.md: `python -m benchmarks.published`."""

import re
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.harness import print_table
from benchmarks.papers import POWER, REFERENCE, SHIFTS, SINC, SVR_MATCHES, Experiment, first_epoch_under
from rsvr.core.fitting.contract import Fit

DOCS = Path(__file__).parents[1] / "docs"
LOSSES = {
    "epsilon_0": "ε = 0",
    "epsilon_small": "small ε",
    "quadratic": "quadratic",
    "piecewise": "piecewise",
}
ARRBFN_PAPER = {0.1: (12, 0.0683, 156), 0.15: (11, 0.1012, 323)}
"""For each ε: the nodes, the start's test RMSE, and the epochs to get under 0.01."""
POWER_PAPER = {("epsilon_small", 0.5, 5): (0.07437, 0.04846), ("quadratic", 0.5, 50): (0.06545, 0.04491)}
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#777777"


def print_sinc_errors(table: pl.DataFrame) -> None:
    def row(name: str, part: pl.DataFrame) -> list[str]:
        mean = part.mean().row(0, named=True)
        pairs = [f"{mean[method]:.4f} / {mean[f'paper_{method}']:.4f}" for method in ("svr", "rsvr")]
        return [name, f"{len(part.filter(SVR_MATCHES))} of {len(part)}", *pairs]

    print_table(
        "Test errors on sinc, ours / paper",
        ["loss", "SVR cells within 2% + 1e-4", "mean SVR RMSE", "mean RSVR RMSE"],
        [*(row(name, table.filter(loss=loss)) for loss, name in LOSSES.items()), row("all", table)],
    )


def print_reductions(function: str, table: pl.DataFrame) -> None:
    def reduction(loss: str, tau: float) -> str:
        before, after = table.filter(loss=loss, tau=tau).select("svr", "rsvr").sum().row(0)
        return f"{100 * (before - after) / before:.1f}" if before > 6e-4 else "exact"

    paper = pl.read_csv(REFERENCE / "error_reductions.csv").filter(function=function)
    print_table(
        f"Error reduction on {function} in %, ours / paper",
        ["τ", *LOSSES.values()],
        (
            [row["tau"], *(f"{reduction(loss, row['tau'])} / {row[loss]:.1f}" for loss in LOSSES)]
            for row in paper.iter_rows(named=True)
        ),
    )


def print_best_of_power(table: pl.DataFrame) -> None:
    rows = []
    for (loss, tau, C), paper in POWER_PAPER.items():
        ours = table.filter(loss=loss, tau=tau, C=C).select("svr", "rsvr").row(0)
        rows.append([LOSSES[loss], tau, C, *("{:.4f} → {:.4f}".format(*pair) for pair in (ours, paper))])
    print_table("The paper's best settings on power, SVR → RSVR", ["loss", "τ", "C", "ours", "paper"], rows)


def print_arrbfn(fits: dict[float, tuple[Fit, Fit]]) -> None:
    rows = []
    for epsilon, (plain, scaled) in fits.items():
        nodes, error, epochs = ARRBFN_PAPER[epsilon]
        start = f"{plain.start.centre_count} / {nodes}", f"{SINC.rmse(plain.start):.4f} / {error}"
        rows.append([epsilon, *start, epochs, *(first_epoch_under(fit, 0.01) for fit in (plain, scaled))])
    header = ["ε", "nodes, ours / paper", "start RMSE, ours / paper", "paper", "η = 0.01, k = 1", "defaults"]
    print_table("Epochs that arrbfn needs to get under 0.01", header, rows)


def draw_fit(axes: Axes, experiment: Experiment, fit: Fit, method: str, title: str) -> None:
    train, test, shifted = experiment.train, experiment.test, list(SHIFTS)
    axes.plot(np.delete(train.X, shifted), np.delete(train.y, shifted), ".", color=GREY, zorder=3)
    axes.plot(train.X[shifted], train.y[shifted], "x", color=RED, label="outliers", zorder=3)
    for name, network, colour in (("SVR", fit.start, ORANGE), (method, fit.function, BLUE)):
        label = f"{name}: {experiment.rmse(network):.4f}"
        axes.plot(test.X, network.predict(test.X), color=colour, label=label)
    axes.set(title=title, xlabel="x", ylabel="y")


def draw_agreement(axes: Axes, table: pl.DataFrame) -> None:
    axes.axline((1e-3, 1e-3), (1e-1, 1e-1), color=GREY, linewidth=0.7)
    for method, colour in (("rsvr", BLUE), ("svr", ORANGE)):
        paper, ours = table.select(f"paper_{method}", method).to_numpy().clip(1e-4).T
        axes.loglog(paper, ours, ".", color=colour, label=method.upper())
    axes.set(title="The 120 settings on sinc", xlabel="the paper's test RMSE", ylabel="our test RMSE")


def draw_learning(axes: Axes, epsilon: float, plain: Fit, scaled: Fit) -> None:
    axes.axhline(0.01, color=GREY, linewidth=0.7)
    for fit, label, colour in ((plain, "η = 0.01, k = 1", GREEN), (scaled, "defaults", BLUE)):
        errors = [SINC.rmse(fit.start), *(epoch.test_rmse for epoch in fit.history)]
        axes.semilogy(np.array(errors), color=colour, label=label)
    axes.plot(ARRBFN_PAPER[epsilon][2], 0.01, "o", color="black", label="paper")
    axes.set(title=f"Learning, ε = {epsilon}", xlabel="epoch", ylabel="test RMSE", ylim=(3e-4, 0.15))


def panels() -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(12, 3.7), layout="constrained")
    return figure, [figure.add_subplot(1, 3, place) for place in (1, 2, 3)]


def save(figure: Figure, name: str) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize="small", handlelength=1.2)
    (DOCS / "images").mkdir(exist_ok=True)
    figure.savefig(DOCS / "images" / name, dpi=110)


def main() -> None:
    sinc, power = SINC.table(), POWER.table()
    arrbfn_fits = {
        epsilon: (
            SINC.fit_arrbfn(epsilon, learning_rate=0.01, anneal=1, epochs=600),
            SINC.fit_arrbfn(epsilon, epochs=600),
        )
        for epsilon in ARRBFN_PAPER
    }

    figure, (left, middle, right) = panels()
    draw_fit(left, SINC, SINC.fit_rsvr("quadratic", 2, 5), "RSVR", "sinc: quadratic, τ = 2, C = 5")
    draw_fit(middle, POWER, POWER.fit_rsvr("quadratic", 0.5, 50), "RSVR", "power: quadratic, τ = 0.5, C = 50")
    draw_agreement(right, sinc)
    save(figure, "published-rsvr.png")

    figure, (left, *others) = panels()
    draw_fit(left, SINC, arrbfn_fits[0.1][1], "ARRBFN", "sinc: ε = 0.1, default steps")
    for axes, (epsilon, fits) in zip(others, arrbfn_fits.items(), strict=True):
        draw_learning(axes, epsilon, *fits)
    save(figure, "published-arrbfn.png")

    with redirect_stdout(StringIO()) as tables:
        print_sinc_errors(sinc)
        print_reductions("sinc", sinc)
        print_reductions("power", power)
        print_best_of_power(power)
        print_arrbfn(arrbfn_fits)
    page = DOCS / "published.md"
    generated = re.compile(r"(?<=<!-- generated -->\n).*(?=\n<!-- /generated -->)", re.DOTALL)
    page.write_text(generated.sub(tables.getvalue(), page.read_text("utf-8")), "utf-8")
    print(tables.getvalue())


if __name__ == "__main__":
    main()
