"""Pydantic's findings in words, for every interface."""

from collections.abc import Mapping, Sequence
from typing import Any

from rsvr.core.tables.wording import quote

_MOST_FAULTS = 5


def describe_faults(faults: Sequence[Mapping[str, Any]]) -> str:
    """Inputs are quoted as text, since they may be huge, or NaN."""
    sentences = []
    # A union complains once for each branch, and those of another type than the input's are beside the point.
    for fault in [fault for fault in faults if not _is_other_branch(fault)][:_MOST_FAULTS] or faults[:1]:
        given, complaint = fault["input"], fault["msg"].removeprefix("Value error, ").removesuffix(".")
        name = f"{quote('.'.join(_place(fault)))}: " if _place(fault) else ""
        shown = f", but is {quote(given)}" if isinstance(given, str | int | float) else ""
        sentences.append(f"{name}{complaint}{shown}.")
    return " ".join(dict.fromkeys(sentences))


def _place(fault: Mapping[str, Any]) -> tuple[str, ...]:
    """A location also holds the branches of unions, such as `list[float]`, which mean nothing to users."""
    return tuple(str(part) for part in fault["loc"] if not set("[-").intersection(str(part)))


def _is_other_branch(fault: Mapping[str, Any]) -> bool:
    return bool(fault["type"].endswith("_type") and fault["loc"] and not _place({"loc": fault["loc"][-1:]}))
