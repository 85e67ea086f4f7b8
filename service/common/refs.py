"""How a model is referred to: `power`, `power:3` or `power@staging`."""

import re
from dataclasses import dataclass

from rsvr.core.common.errors import InputError

DEFAULT_MODEL = "default"
LIVE = "live"

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}"
NAME_PATTERN = f"^{_NAME}$"
_REF = re.compile(rf"(?P<name>{_NAME})(?::(?P<version>[0-9]{{1,9}})|@(?P<alias>{_NAME}))?")


@dataclass(frozen=True)
class Ref:
    """With neither a version nor an alias, it means the live version."""

    name: str
    version: int | None = None
    alias: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Ref":
        match = _REF.fullmatch(text)
        if not match:
            raise InputError(
                f"{text[:120]!r} does not refer to a model. Write NAME, NAME:VERSION or NAME@ALIAS."
            )
        version = match["version"]
        return cls(match["name"], int(version) if version else None, match["alias"])


def check_name(text: str, role: str = "name") -> None:
    if not re.fullmatch(_NAME, text):
        raise InputError(
            f"The {role} {text[:120]!r} is not allowed. Use up to 100 ASCII letters, digits, "
            "'_', '.' and '-', and start with neither '.' nor '-'."
        )
