"""What a user can say about a fit."""

from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.fitting.params import Params, Shape
from rsvr.core.model.kinds import MethodName


class FitOptions(Shape, ColumnOptions):
    method: MethodName = "auto"
    params: Params = Params()
