"""Addresses that hold behind a proxy. They never name a scheme or a host, which only the proxy knows."""

import re

_PREFIX = re.compile(rb"(/[\w~-][\w.~-]*)+/?")
_ORIGIN = re.compile(rb"https?://[^/]*")


def prefix_of(header: bytes | None) -> bytes:
    """The path that the proxy has cut from the front, as its X-Forwarded-Prefix says.

    It plays no part in routing, so a caller who makes one up misleads only themselves.
    """
    return header.rstrip(b"/") if header and _PREFIX.fullmatch(header) else b""


def as_seen_outside(location: bytes, prefix: bytes) -> bytes:
    return prefix + (location[origin.end() :] if (origin := _ORIGIN.match(location)) else location)
