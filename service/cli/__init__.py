"""The `rsvr` command."""

from rsvr.service.cli.commands import app


def main() -> None:
    app(prog_name="rsvr")
