"""The four methods, by name."""

from rsvr.core.fitting import auto
from rsvr.core.fitting.contract import Method
from rsvr.core.fitting.published import arrbfn, rsvr, svr
from rsvr.core.model.kinds import MethodName

METHODS: dict[MethodName, Method] = {"auto": auto, "svr": svr, "rsvr": rsvr, "arrbfn": arrbfn}
