"""What a user can say about a fit."""

from rsvr.core.params import MethodName, Params
from rsvr.core.tables.options import ColumnOptions


class FitOptions(ColumnOptions):
    method: MethodName = "auto"
    params: Params = Params()
