"""What the service can refuse, apart from bad input. The HTTP layer gives each its status."""

from rsvr.core.common.errors import RsvrError


class NotFound(RsvrError, LookupError):
    """No such job, model, version or alias."""


class Conflict(RsvrError):
    """The request is sound, but what is stored does not allow it."""


class Damaged(RsvrError):
    """What is stored for a version cannot be read."""

    def __init__(self, name: str, version: int, cause: str) -> None:
        super().__init__(
            f"The stored data of {name}:{version} cannot be read. {cause} "
            "Restore a backup, or use another version."
        )


class QueueFull(RsvrError):
    """Too many jobs are waiting. The same request will work later."""


class Unavailable(RsvrError):
    """The database, the memory or a process cannot be had just now. The same request will work later."""
