"""The method with nothing to set: a robust Gaussian process, which a plain model guides and backs up."""

from rsvr.core.fitting.auto.method import check, fit
from rsvr.core.fitting.auto.warming import warm_up

__all__ = ["check", "fit", "warm_up"]
