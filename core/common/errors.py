"""The errors whose messages are written for users."""

from collections.abc import Iterable
from difflib import get_close_matches


class RsvrError(Exception):
    """Its message can be shown as it is."""


class InputError(RsvrError, ValueError):
    """The table or an option is at fault; the message names the column, row or option."""


class TooLargeError(InputError):
    """The input passes a size limit."""


class FitError(RsvrError, RuntimeError):
    """The fit cannot give a model, and trying again would not help."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about an unknown name, or nothing if no known name is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name[:100].casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
