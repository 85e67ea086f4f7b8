"""From the text of a command's flags to the options that every interface shares."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from rsvr.core.common.errors import InputError
from rsvr.core.tables.read_options import ReadOptions


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a flag for each field of `ReadOptions`, in place of its first parameter."""

    @wraps(command)
    def run(**flags: Any) -> None:
        command(ReadOptions(**{name: flags.pop(name) for name in ReadOptions.model_fields}), **flags)

    _, *parameters = inspect.signature(command).parameters.values()
    for name, field in ReadOptions.model_fields.items():
        flag = Annotated[field.annotation, Option(help=field.description, rich_help_panel="Reading")]  # type: ignore[name-defined]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag)
        )
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def parse_bounds(text: str | None) -> list[Any] | None:
    if text is None:
        return None
    if len(sides := text.strip("[] ").split(",")) != 2:
        raise InputError(f"--bounds takes LOW,HIGH, such as 0,100, or 0, for an open side; not {text!r}.")
    return [_json_or_text(side.strip() or "null") for side in sides]


def only_one(option: str, values: list[str] | None) -> str | None:
    if values and len(values) > 1:
        raise InputError(f"{option} is given more than once, but takes one column.")
    return values[0] if values else None


def parse_pairs(option: str, items: list[str] | None) -> dict[str, Any]:
    """Each item is NAME=VALUE, or a JSON object as the API takes it."""
    pairs: dict[str, Any] = {}
    for item in items or []:
        name, equals, value = item.rpartition("=")
        if isinstance(whole := _json_or_text(item), dict):
            pairs |= whole
        elif equals:
            pairs[name] = _json_or_text(value)
        else:
            raise InputError(f"{option} takes NAME=VALUE or a JSON object, not {item!r}.")
    return pairs


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
