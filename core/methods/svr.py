"""Support vector regression."""

import numpy as np

from rsvr.core.kernels import Kernel
from rsvr.core.losses import Loss
from rsvr.core.methods.contract import Fit, Sample
from rsvr.core.methods.scaling import feature_scales, target_scale
from rsvr.core.network import Network
from rsvr.core.params import Params
from rsvr.core.progress import Progress, silent
from rsvr.core.solvers import smo
from rsvr.core.solvers.problem import Problem


def check(params: Params, rows: int) -> None:
    params.refuse("svr", "learning_rate", "epochs", "tolerance", "outlier_fraction", "anneal")


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    rows, features = sample.X.shape
    origin, spreads = feature_scales(sample.X)
    centre, unit = target_scale(sample.y)
    tau = spreads * np.sqrt(features) * rows ** (-1 / (features + 4))
    tau = tau if params.tau is None else np.broadcast_to(params.tau, features).astype(float)
    C = params.C or 3 * unit / sample.weights.mean()
    epsilon = 0.05 * unit if params.epsilon is None else params.epsilon
    kernel, points = Kernel(params.kernel or "gaussian"), (sample.X - origin) / tau
    loss = Loss("epsilon_insensitive", epsilon / unit)
    tolerance = (params.solver_tolerance or 1e-3 * unit) / unit
    problem = Problem(kernel, points, (sample.y - centre) / unit, C * sample.weights / unit, loss, True, tolerance)
    solution = smo.solve(problem, progress)
    used = solution.coefficients != 0
    network = Network.plain(
        kernel, origin, tau, points[used], unit * solution.coefficients[used], centre + unit * solution.bias
    )
    return Fit(network, network, params.model_copy(update={"tau": tau.tolist(), "C": C, "epsilon": epsilon}))
