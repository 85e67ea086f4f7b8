from rsvr.core.methods.svr import check, fit

__all__ = ["check", "fit"]
