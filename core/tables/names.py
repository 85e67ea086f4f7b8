"""Column names: making a header's names distinct, and finding the one that a user means."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache

from rsvr.core.common.errors import InputError, suggest
from rsvr.core.common.wording import listing, quote

_LONGEST_NAME = 1000


def positional_names(width: int) -> list[str]:
    return ["x"] if width == 1 else [f"x{position}" for position in range(width)]


def numbered(name: str, occurrence: int) -> str:
    return f"{name} ({occurrence})"


def unused_name(name: str, taken: Collection[str], occurrence: int = 2) -> str:
    while numbered(name, occurrence) in taken:
        occurrence += 1
    return numbered(name, occurrence)


def distinct_names(header: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """A name for each column, with blank ones filled and repeats numbered; and the names that repeat."""
    given = [" ".join(name.split()) or f"column {position}" for position, name in enumerate(header, 1)]
    if too_long := [name for name in given if len(name) > _LONGEST_NAME]:
        raise InputError(f"The column name {quote(too_long[0])} is over {_LONGEST_NAME:,} characters long.")
    taken, uses, names = set(given), Counter[str](), []
    for name in given:
        uses[name] += 1
        names.append(name if uses[name] == 1 else unused_name(name, taken, uses[name]))
        taken.add(names[-1])
    return names, tuple(name for name in uses if uses[name] > 1)


def find_column(wanted: str, names: Collection[str], role: str, claimed: Collection[str] = ()) -> str:
    """The name that is `wanted`, or else the only one that differs from it just in case or padding.

    A name in `claimed` means another column, so it is no near match.
    """
    if wanted in names:
        return wanted
    folded = _fold(wanted[: 2 * _LONGEST_NAME])
    matches = [name for name in names if _fold(name) == folded and name not in claimed]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"The {role} {quote(wanted)} could be any of {listing(matches)}; use an exact name.")
    hint = suggest(wanted, [name for name in names if name not in claimed])
    remedy = "" if hint and role != "target" else " If a file's header was missed, set the option header_row."
    if remedy and not all(map(str.isascii, names)):
        remedy += " If its letters are garbled, set the option encoding."
    raise InputError(
        f"The {role} {quote(wanted)} is not among the columns.{hint} "
        f"The columns are {listing(list(names))}.{remedy}"
    )


@lru_cache(maxsize=1 << 14)  # a wide table folds every name once for each of its features
def _fold(name: str) -> str:
    # A header that doubles as a comment line loses its "#", so a user's name may lose it too.
    return " ".join(unicodedata.normalize("NFKC", name).casefold().lstrip("# ").split())
