"""The one callback through which progress leaves the core."""

from collections.abc import Callable
from functools import partial

Progress = Callable[[str, float], None]
"""Takes the stage's name and the finished share of the work, from 0 to 1."""


def silent(stage: str, fraction: float) -> None:
    """Report to no one."""


def span(progress: Progress, start: float, end: float, stage: str | None = None) -> Progress:
    """The callback for a part of the work that fills `start` to `end`, optionally under one stage name."""
    return partial(_within, progress, start, end, stage)  # no closure: scikit-learn copies fitted estimators


def _within(progress: Progress, start: float, end: float, name: str | None, stage: str, done: float) -> None:
    progress(name or stage, start + (end - start) * done)
