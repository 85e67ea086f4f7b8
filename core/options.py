"""What a user can say about a fit."""

from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.fitting.params import Params
from rsvr.core.model.kinds import MethodName


class FitOptions(ColumnOptions):
    method: MethodName = "auto"
    params: Params = Params()
