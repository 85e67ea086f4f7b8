"""The names of the methods and the kernels. Imports no numerics."""

from typing import Literal

MethodName = Literal["auto", "svr", "rsvr", "arrbfn"]
KernelName = Literal["gaussian", "matern", "exponential", "bspline", "tanh", "linear"]
Estimate = Literal["mean", "median"]
Reason = Literal["spike", "sentinel", "unit_slip", "stuck", "capped", "shifted"]
TableKind = Literal["log", "sequence", "table", "unordered"]
MemberName = Literal["process", "additive", "linear", "svr"]
