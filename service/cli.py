"""The `rsvr` command. Each command imports what it needs, so that `--help` starts at once."""

from typing import Annotated

import typer

app = typer.Typer(help="Regression on data with bad rows.", no_args_is_help=True, add_completion=False)


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs RSVR_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8000,
    worker: Annotated[bool, typer.Option(help="Run fits in this service too.")] = True,
) -> None:
    """Migrate the database, then run the API and a worker."""
    from rsvr.service import server
    from rsvr.service.settings import Settings

    server.serve(Settings(), host, port, worker)


@app.command()
def worker() -> None:
    """Run one more worker on the database that RSVR_DATABASE_URL names."""
    from rsvr.service.settings import Settings
    from rsvr.service.worker import run_worker

    run_worker(Settings())


def main() -> None:
    app(prog_name="rsvr")
