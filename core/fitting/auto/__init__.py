"""The method with nothing to set: an SVR start, then a robust refinement that tunes itself."""

from rsvr.core.fitting.auto.method import check, fit, warm_up

__all__ = ["check", "fit", "warm_up"]
