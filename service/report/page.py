"""A model's report: one page of HTML that needs no other file."""

from rsvr.core.model.model import Model
from rsvr.core.model.scoring import JudgedRows
from rsvr.core.model.summary import Summary
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table
from rsvr.service.report import opening, phrases, plots
from rsvr.service.report.dots import Dots
from rsvr.service.report.listings import WorstRows, largest_events
from rsvr.service.report.logbook import Logbook
from rsvr.service.report.over_time import OverTime
from rsvr.service.report.templating import render

_MOST_VALUES = 8


def render_report(
    model: Model, name: str, training: tuple[Table, Verdicts] | None, version: int | None = None
) -> str:
    """An imported model has no `training` rows. A served one has a `version`, and its page has links."""
    summary, time = model.summary, model.encoding.timeline.time
    dots = Dots.of(model, *training) if training else Dots.none(model)
    log = Logbook.of(model.encoding, *training) if training else None
    over_time = OverTime.of(log, summary.target) if log and _is_log(model) else None
    curve = None if over_time and summary.features == [time] else plots.curve(model, dots)
    held_out = Dots.held_out(model, *training, with_flagged=not over_time) if training else None
    return render(
        "report.html",
        name=name,
        version=version,
        summary=summary,
        headline=opening.headline(summary),
        rivals=opening.rivals(summary),
        measured_on=phrases.MEASURED_ON[summary.metrics.measured_on],
        how_measured=phrases.HOW_MEASURED[summary.metrics.measured_on],
        errors=phrases.ERRORS,
        has_time=time is not None,
        drawn=len(dots),
        is_held_out=held_out is not None,
        over_time=over_time,
        events=largest_events(log) if log else [],
        event_count=len(log.verdicts.events) if log else 0,
        curve=curve,
        agreement=plots.predicted_against_actual(model, held_out or dots) if log and not curve else None,
        effects=[] if curve else plots.effects(model, dots, held_out or dots),
        residuals=plots.residuals(held_out or dots, log) if log else [],
        learning=plots.learning(model),
        relevance=phrases.by_relevance(summary),
        worst=WorstRows.of(model, training[0], log) if training and log else None,
        notes=list(model.encoding.notes.items()),
        settings=_settings(summary),
    )


def render_scores(model: Model, table: Table, scores: JudgedRows) -> str:
    """What a model says of new rows, as a part of a page."""
    log, target = Logbook.of(model.encoding, table, scores), model.summary.target
    over_time = OverTime.of(log, target) if _is_log(model) else None
    dots = Dots.of(model, table, scores)
    return render(
        "scores.html",
        target=target,
        totals=scores.summary,
        warnings=table.source.warnings,
        over_time=over_time,
        agreement=plots.predicted_against_actual(model, dots) if len(dots) and not over_time else None,
        events=largest_events(log),
        event_count=len(scores.events),
        worst=WorstRows.of(model, table, log),
    )


def _is_log(model: Model) -> bool:
    return model.encoding.timeline.time is not None or model.summary.metrics.measured_on == "later_rows"


def _settings(summary: Summary) -> dict[str, str]:
    def text(value: object) -> str:
        if isinstance(value, list) and len(value) > _MOST_VALUES:
            return f"{len(value):,} values, from {text(min(value))} to {text(max(value))}"
        if isinstance(value, list):
            return ", ".join(map(text, value))
        return phrases.number(value) if isinstance(value, int | float) else str(value)

    settings = {"method": summary.method, "centres": summary.centres, **summary.params}
    return {key: text(value) for key, value in settings.items()}
