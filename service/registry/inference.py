"""The one prediction path. Every route and protocol decodes its request to `Rows`, and ends here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import numpy as np
from anyio import CapacityLimiter, to_thread
from numpy.typing import NDArray

from rsvr.core.model.curve import Curve
from rsvr.core.model.domain import Domain
from rsvr.core.model.inputs import Inputs
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.link import Link
from rsvr.core.model.network import Network
from rsvr.core.model.products import ProductSum
from rsvr.core.model.scoring import Prediction
from rsvr.core.tables import ReadOptions, Table
from rsvr.core.tables.read_options import INFER
from rsvr.service.registry.cache import Loaded
from rsvr.service.registry.gathering import predict_in_company
from rsvr.service.registry.versions import Registry

Result = TypeVar("Result")

Rows = Table | Mapping[str, Sequence[Any]]
"""A table; or, for a few rows, their cells by column, which spares building one."""
Outputs = dict[str, NDArray[Any]]
"""The results, under the names that callers see."""

# A request this small takes about a millisecond at worst, and usually less than a hop to a thread.
_INLINE_BYTES = 4096
_INLINE_BYTES_TIMES_CENTRES = 2_000_000

# Batches have threads of their own, so requests that wait on the database cannot hold them up.
_BATCH_THREADS = CapacityLimiter(8)


async def load(registry: Registry, ref: str) -> Loaded:
    return registry.cached(ref) or await to_thread.run_sync(_resolve, registry, ref)


def _resolve(registry: Registry, ref: str) -> Loaded:
    warm_up()
    return registry.resolve(ref)


@cache
def warm_up() -> None:
    """Load the compiled loops that a prediction runs, so that the event loop never has to."""
    X = np.eye(2)
    network = Network.plain(Kernel("gaussian"), X[0], np.ones(2), X, np.ones(2), 0)
    for is_single in (False, True):
        replace(network, is_single=is_single).predict(X)
    Domain(np.arange(2), X[0], X[0], np.ones(2), X, 1.0).remoteness(Inputs.of(2, np.arange(2))(X))
    ProductSum.of(({0: Curve(X[1], X[1])},)).at(X)
    Link(0.0, 1.0, 0.0, 1.0).inverse(X[0])
    Kernel("gaussian").matrix(X, X)


async def compute(loaded: Loaded, request_bytes: float, work: Callable[[], Result]) -> Result:
    """Run `work` on the event loop if it is brief, and in a thread if it would keep others waiting."""
    return work() if _is_brief(loaded, request_bytes) else await in_thread(work)


def _is_brief(loaded: Loaded, request_bytes: float) -> bool:
    effort = request_bytes * loaded.model.summary.centres
    return request_bytes <= _INLINE_BYTES and effort <= _INLINE_BYTES_TIMES_CENTRES


async def in_thread(work: Callable[..., Result], *arguments: Any) -> Result:
    return await to_thread.run_sync(work, *arguments, limiter=_BATCH_THREADS)


async def predict(
    loaded: Loaded,
    request_bytes: float,
    bind: Callable[[], Rows],
    interval: float | None,
    reading: ReadOptions,
    reply: Callable[[Outputs], Result],
) -> Result:
    """The `reply` to the rows that `bind` gives. Both run in a thread unless the request is brief."""
    if not _is_brief(loaded, request_bytes):
        return await in_thread(lambda: reply(_outputs(loaded, _alone(loaded, bind(), interval, reading))))
    rows, prediction = bind(), None
    if reading is INFER and not isinstance(rows, Table) and {*map(len, rows.values())} == {1}:
        prediction = await predict_in_company(loaded, rows, interval)
    return reply(_outputs(loaded, prediction or _alone(loaded, rows, interval, reading)))


def _alone(loaded: Loaded, rows: Rows, interval: float | None, reading: ReadOptions) -> Prediction:
    encoding = loaded.model.encoding
    encoded = encoding.encode(rows) if isinstance(rows, Table) else encoding.encode_cells(rows, reading)
    return loaded.model.predict(encoded, interval)


def _outputs(loaded: Loaded, prediction: Prediction) -> Outputs:
    values, out_of_range, lower, upper = prediction
    loaded.usage.predicted_rows.inc(len(values))
    if lower is None or upper is None:
        return {"predictions": values, "out_of_range": out_of_range}
    return {"predictions": values, "out_of_range": out_of_range, "lower": lower, "upper": upper}
