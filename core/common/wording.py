"""Quoting users' names and cells in messages that stay short whatever the input."""

from collections.abc import Mapping, Sequence
from typing import Any

_LONGEST_QUOTE = 60
_MOST_VIOLATIONS = 5


def quote(text: object) -> str:
    quoted = repr(str(text)[: _LONGEST_QUOTE + 1])
    return quoted if len(quoted) <= _LONGEST_QUOTE + 2 else f"{quoted[:_LONGEST_QUOTE]}…{quoted[0]}"


def listing(items: Sequence[object], most: int = 20) -> str:
    shown = ", ".join(map(quote, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_violations(violations: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's findings in words. Inputs are quoted as text, since they may be huge, or NaN."""
    # A union complains once for each branch, and those of another type than the input's are beside the point.
    telling = [each for each in violations if not _is_other_branch(each)][:_MOST_VIOLATIONS] or violations[:1]
    return " ".join(dict.fromkeys(map(_sentence, telling)))


def _sentence(violation: Mapping[str, Any]) -> str:
    given, place = violation["input"], _place(violation["loc"])
    name = f"{quote('.'.join(place))}: " if place else ""
    complaint = violation["msg"].removeprefix("Value error, ").removesuffix(".")
    shown = f", but is {quote(given)}" if isinstance(given, str | int | float) else ""
    return f"{name}{complaint}{shown}."


def _place(location: Sequence[Any]) -> list[str]:
    """A location also holds the branches of unions, such as `list[float]`, which mean nothing to users."""
    return [str(part) for part in location if not set("[-").intersection(str(part))]


def _is_other_branch(violation: Mapping[str, Any]) -> bool:
    location = violation["loc"]
    return bool(violation["type"].endswith("_type") and location and not _place(location[-1:]))
