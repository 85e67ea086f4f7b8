"""Quoting users' names and cells in messages that stay short whatever the input."""

from collections.abc import Sequence

_LONGEST_QUOTE = 60


def quote(text: object) -> str:
    quoted = repr(str(text)[: _LONGEST_QUOTE + 1])
    return quoted if len(quoted) <= _LONGEST_QUOTE + 2 else f"{quoted[:_LONGEST_QUOTE]}…{quoted[0]}"


def listing(items: Sequence[object], most: int = 20) -> str:
    shown = ", ".join(map(quote, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
