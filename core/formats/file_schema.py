"""Format 3 of the model file. It holds every number that predictions, intervals and verdicts depend on.

To change a released format, raise the version and add a step to `upgrades`. The bounds are far beyond any
real model's numbers, and near enough that no result overflows.
"""

from rsvr.core.features.encoding import Encoding
from rsvr.core.formats.codecs import Array, Nullable, Number, Numbered, Record, Several, Typed
from rsvr.core.model.curve import Curve
from rsvr.core.model.domain import Domain
from rsvr.core.model.drift import Changes, Clock, Drift, Dynamics
from rsvr.core.model.events import Persistence
from rsvr.core.model.function import Function
from rsvr.core.model.inputs import Inputs, Region
from rsvr.core.model.judge import Forecast, Judge, NewGroups, Widening
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.kinds import KernelName
from rsvr.core.model.link import Link
from rsvr.core.model.member import Member
from rsvr.core.model.mixture import Faults, Mixture, Side
from rsvr.core.model.model import Model
from rsvr.core.model.network import Network
from rsvr.core.model.noise import Level, Noise
from rsvr.core.model.posterior import Posterior
from rsvr.core.model.summary import Summary

VERSION = 3

_PLACE, _PLACES = Number(), Array()  # in a feature's units
_AMOUNT, _AMOUNTS, _SIZE = Number(-1e150, 1e150), Array(1e150), Number(0, 1e150)  # in the target's
_SHARE, _SCORE, _DEGREES = Number(0, 1), Number(-1e6, 1e6), Number(1, 1000)
_INDEX, _INDICES = Typed(int), Array(1e9, int)


def _curve(values: Array) -> Record:
    return Record("curve", Curve, knots=_PLACES, values=values)


_LOG_CURVE, _FACTOR_CURVE = _curve(Array(200)), _curve(Array(1e50))
_LINK = Record("link", Link, centre=_AMOUNT, bend=_AMOUNT, low=_AMOUNT, high=_AMOUNT)
_NETWORK = Record(
    "network",
    Network,
    kernel=Record("kernel", Kernel, name=Typed(KernelName), offset=_AMOUNT),
    origin=_PLACES,
    tau=_PLACES,
    mixing=Array(1e6),
    columns=_AMOUNTS,
    sharpness=_AMOUNTS,
    weights=Array(1e250),
    bias=_AMOUNT,
    is_single=Typed(bool),
)
_INPUTS = Record(
    "inputs",
    Inputs,
    width=_INDEX,
    regions=Several(Record("region", Region, columns=_INDICES, low=_PLACES, high=_PLACES)),
    columns=_INDICES,
    cosines=_INDICES,
    floor=_PLACES,
    cap=_PLACES,
    origin=_PLACES,
    bend=_PLACES,
)
_CLOCK = Record("clock", Clock, time=_INDEX, series=Nullable(_INDEX), first=_AMOUNT, last=_AMOUNT)
_MEMBER = Record(
    "member",
    Member,
    inputs=_INPUTS,
    networks=Several(_NETWORK),
    products=Several(Numbered(_curve(_AMOUNTS))),
    link=_LINK,
)
_DYNAMICS = Record("dynamics", Dynamics, variances=Array(1e300), rates=_PLACES, noise=Number(0, 1e300))
_DRIFT = Record(
    "drift",
    Drift,
    clock=_CLOCK,
    link=_LINK,
    curve=_curve(_AMOUNTS),
    slope=_AMOUNT,
    dynamics=Nullable(_DYNAMICS),
)
_FUNCTION = Record(
    "function",
    Function,
    members=Several(_MEMBER),
    drift=Nullable(_DRIFT),
    changes=Nullable(Record("changes", Changes, clock=_CLOCK, offsets=_curve(_AMOUNTS), gains=_FACTOR_CURVE)),
    bounds=Several(_PLACE, 2),
)
_FAULTS = Record(
    "faults",
    Faults,
    share=_SHARE,
    size=_SIZE,
    scatter=Number(1e-3, 1e3),
    degrees=_DEGREES,
    broad_share=_SHARE,
    broad_size=_SIZE,
)
_SIDE = Record("side", Side, scale=Number(1e-6, 1e6), least_score=_SCORE, faults=_FAULTS, slip_share=_SHARE)
_NOISE = Record(
    "noise",
    Noise,
    level=Record("level", Level, typical=_SIZE, floor=_SIZE, curves=Numbered(_LOG_CURVE)),
    mixture=Record("mixture", Mixture, degrees=_DEGREES, mode=_SCORE, below=_SIDE, above=_SIDE),
    below=_FACTOR_CURVE,
    above=_FACTOR_CURVE,
)
_DOMAIN = Record(
    "domain",
    Domain,
    columns=_INDICES,
    low=_PLACES,
    high=_PLACES,
    width=_PLACES,
    landmarks=_PLACES,
    radius=_PLACE,
    tolerance=_SHARE,
)
_POSTERIOR = Record(
    "posterior",
    Posterior,
    inputs=_INPUTS,
    kernels=Several(_NETWORK),
    level_variance=Number(0, 1e250),
    inverse_factor=_AMOUNTS,
    usual_variance=Number(0, 1e300),
)
_WIDENING = Record(
    "widening",
    Widening,
    posterior=Nullable(_POSTERIOR),
    per_remoteness=_SIZE,
    unseen_interval=_SIZE,
    unseen_verdict=_SIZE,
)
_PERSISTENCE = Record(
    "persistence",
    Persistence,
    within_series=_LOG_CURVE,
    across_series=_LOG_CURVE,
    degrees=_DEGREES,
    threshold=_SCORE,
)
_FORECAST = Record(
    "forecast",
    Forecast,
    noise=_NOISE,
    clock=Nullable(_CLOCK),
    horizon=_curve(_PLACES),
    growth=_FACTOR_CURVE,
    doubt=Nullable(_curve(_AMOUNTS)),
)
_JUDGE = Record(
    "judge",
    Judge,
    domain=_DOMAIN,
    link=_LINK,
    usual=Several(_PLACE, 2),
    sentinel_probability=_SHARE,
    zero_score=_SCORE,
    widening=_WIDENING,
    persistence=_PERSISTENCE,
    noise=_NOISE,
    forecast=Nullable(_FORECAST),
    new_groups=Nullable(Record("new_groups", NewGroups, noise=_NOISE, are_unseen=Typed(bool))),
)
MODEL = Record(
    "model",
    Model,
    encoding=Typed(Encoding),
    function=_FUNCTION,
    start=_NETWORK,
    judge=_JUDGE,
    summary=Typed(Summary),
)
