"""A model's report: one page of HTML that needs no other file."""

from typing import Any, NamedTuple

import numpy as np

from rsvr.core.model.model import Model
from rsvr.core.model.summary import Summary
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table
from rsvr.service.report import phrases, plots
from rsvr.service.report.chart import SIDE
from rsvr.service.report.dots import Dots
from rsvr.service.report.templating import render

_WORST_ROWS = 15
_FEATURES_BESIDE = 3
_MOST_VALUES = 8
_FLATTERING = 0.7  # of the measured error: training rows that lie closer give a false idea of new ones


class WorstRow(NamedTuple):
    row: int
    target: float
    prediction: float
    score: float
    cells: tuple[Any, ...]


def render_report(
    model: Model, name: str, training: tuple[Table, Verdicts] | None, version: int | None = None
) -> str:
    """An imported model has no `training` rows. A served one has a `version`, and its page has links."""
    summary = model.summary
    dots = Dots.of(model, *training) if training else Dots.none(model)
    curve = plots.curve(model, dots)
    relevance = phrases.by_relevance(summary)
    beside = [feature for feature, _ in relevance[:_FEATURES_BESIDE]]
    return render(
        "report.html",
        name=name,
        version=version,
        summary=summary,
        headline=phrases.headline(summary),
        measured_on=phrases.MEASURED_ON[summary.metrics.measured_on],
        errors=phrases.ERRORS,
        side=SIDE,
        drawn=len(dots),
        flattering=_is_flattering(dots, summary),
        curve=curve,
        agreement=plots.predicted_against_actual(model, dots) if training and not curve else None,
        effects=[] if curve else plots.effects(model, dots),
        residuals=plots.residuals(dots) if training else [],
        learning=plots.learning(model),
        relevance=relevance,
        beside=beside,
        worst=_worst_rows(*training, beside) if training else [],
        notes=list(model.encoding.notes.items()),
        settings=_settings(summary),
    )


def _is_flattering(dots: Dots, summary: Summary) -> bool:
    measured = summary.metrics.model.median_error or 0.0
    return len(dots) > 0 and bool(np.median(np.abs(dots.residual)) < _FLATTERING * measured)


def _worst_rows(table: Table, verdicts: Verdicts, features: list[str]) -> list[WorstRow]:
    rows = verdicts.worst_first()[:_WORST_ROWS]
    cells = table.take(rows).frame[features].rows() if len(rows) else []
    return [
        WorstRow(row, verdicts.target[row], verdicts.prediction[row], verdicts.score[row], own)
        for row, own in zip(rows.tolist(), cells, strict=True)
    ]


def _settings(summary: Summary) -> dict[str, str]:
    def text(value: object) -> str:
        if isinstance(value, list) and len(value) > _MOST_VALUES:
            return f"{len(value):,} values, from {text(min(value))} to {text(max(value))}"
        if isinstance(value, list):
            return ", ".join(map(text, value))
        return phrases.number(value) if isinstance(value, int | float) else str(value)

    settings = {"method": summary.method, "centres": summary.centres, **summary.params}
    return {key: text(value) for key, value in settings.items()}
