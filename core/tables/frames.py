"""A target that a caller gives beside a pandas or polars frame."""

from typing import Any

from rsvr.core.tables.names import find_column


def own_column(y: Any, frame: Any) -> str | None:
    """The frame's column that `y` names, or is. Left among the features, it would give the answer away."""
    if isinstance(y, str):
        return find_column(y, dict.fromkeys(map(str, frame.columns)), "target")
    name = getattr(y, "name", None)
    if not isinstance(name, str) or name not in frame.columns:
        return None
    return name if type(frame[name]) is type(y) and frame[name].equals(y) else None
