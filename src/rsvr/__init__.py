"""Regression on data with bad rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rsvr.core.estimators import ARRBFN, RSVR, SVR, RobustSVR
    from rsvr.service.client import Client

__all__ = ["ARRBFN", "RSVR", "SVR", "Client", "RobustSVR"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the command line and the client start without the numerics.
    if name not in __all__:
        raise AttributeError(f"module 'rsvr' has no attribute {name!r}")
    home = "rsvr.service.client" if name == "Client" else "rsvr.core.estimators"
    return getattr(import_module(home), name)
