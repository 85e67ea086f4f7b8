"""The progress bar of the command line and the client."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from rsvr.core.common.progress import Progress


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Progress]:
    """Draws on standard error, and only where someone is watching: a log file gets nothing."""
    console = Console(stderr=True)
    with bars.Progress(
        bars.TextColumn("{task.description:<10}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not (shown and (console.is_terminal or console.is_jupyter)),
    ) as bar:
        task = bar.add_task("start", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)
