"""Makes a function quicker to evaluate, at an error far below its noise."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.common.jit import jit
from rsvr.core.model.kernels import Kernel, fill_row
from rsvr.core.model.member import Member
from rsvr.core.model.network import Network
from rsvr.core.model.sums import KernelSum

_FEWEST_CENTRES = 150  # fewer cost less than the rest of a prediction
_CANDIDATES, _CHECKED = 1500, 400
_MOST_CENTRES = (300, 700)  # that are tried: for a small table, and for one whose fit takes far longer anyway
_ROWS_PER_CENTRE = 10
_MISS = 0.07  # of the noise level, which adds a quarter of a percent to the error
_OWN_SHARE = 0.2  # of the fit's own error, which adds two percent to that
_ROUNDING = 4e-7  # of the target's spread, so that an export in double precision agrees to a millionth
_LEAST_POWER = 1e-10


def pruned(member: Member, X: Floats, level: float, spread: float) -> Member:
    """It was fitted on the rows X. The usual error and the target's spread are on the link's scale."""
    inputs, networks = member.inputs(X[spread_rows(len(X), _CHECKED)]), list[Network]()
    most = int(np.clip(len(X) // _ROWS_PER_CENTRE, *_MOST_CENTRES))
    rough = sum(each.centre_count for each in member.networks if each.kernel.name == "exponential")
    # A fit of m free values is itself off by about level √(m / rows).
    misses = level * np.minimum(_OWN_SHARE * np.sqrt((rough + np.arange(most)) / len(X)), _MISS)
    rounding = min(_ROUNDING * spread, misses[-1])
    for network in reversed(member.networks):  # the roughest first, since it has the most centres
        if network.centre_count > _FEWEST_CENTRES:
            fewer = _with_fewer_centres(network, misses) if _may_shrink(network, len(X)) else None
            single, values = replace(network, is_single=True), network.predict(inputs)
            if fewer and np.std(fewer.predict(inputs) - values) < 1.5 * misses[fewer.centre_count]:
                network = fewer
            elif (error := np.abs(single.predict(inputs) - values).max()) < rounding:
                network, rounding = single, np.sqrt(rounding**2 - error**2)
        networks.insert(0, network)
    return replace(member, networks=tuple(networks))


def _may_shrink(network: Network, rows: int) -> bool:
    """The exponential kernel does only where it has far fewer centres than rows, and so was smoothed."""
    name = network.kernel.name
    return name in ("gaussian", "matern") or (
        name == "exponential" and _ROWS_PER_CENTRE * network.centre_count < rows
    )


def warm_up() -> None:
    centres = np.arange(8.0)[:, None]
    network = Network.plain(Kernel("gaussian"), np.zeros(1), np.ones(1), centres, np.ones(8), 0.0)
    _with_fewer_centres(network, np.ones(8))
    replace(network, is_single=True).predict(centres)


def _with_fewer_centres(network: Network, misses: Floats) -> Network | None:
    candidates = np.ascontiguousarray(network.columns[:, spread_rows(network.centre_count, _CANDIDATES)])
    values = KernelSum.of(network.kernel, network.columns, network.weights)(candidates.T.copy())
    newton = np.empty((min(len(misses), 3 * network.centre_count // 4), len(values)))
    chosen, coefficients = _interpolate_greedily(network.kernel.code, candidates, values, newton, misses)
    if len(chosen) in (0, len(newton)):
        return None
    weights = solve_triangular(newton[: len(chosen), chosen], coefficients)
    return replace(network, columns=np.ascontiguousarray(candidates[:, chosen]), weights=weights)


@jit
def _interpolate_greedily(
    code: int, columns: Floats, values: Floats, newton: Floats, misses: Floats
) -> tuple[Indices, Floats]:
    """f-greedy kernel interpolation in the Newton basis (Pazouki and Schaback, 2011)."""
    left, power = values.copy(), np.ones(len(values))
    chosen, coefficients = np.empty(len(newton), np.int64), np.empty(len(newton))
    for count in range(len(newton)):
        pivot, worst, total, miss = -1, 0.0, 0.0, misses[count]
        for j in range(len(left)):
            total += left[j] ** 2
            if power[j] > _LEAST_POWER and abs(left[j]) > worst:
                pivot, worst = j, abs(left[j])
        if pivot < 0 or (count and total < miss**2 * len(left) and worst < 4 * miss):
            return chosen[:count], coefficients[:count]
        row = newton[count]
        fill_row(code, 0.0, columns[:, pivot].copy(), columns, 0, row)
        for earlier in range(count):
            basis, size = newton[earlier], newton[earlier, pivot]
            for j in range(len(row)):
                row[j] -= size * basis[j]
        root = np.sqrt(power[pivot])
        chosen[count], coefficients[count] = pivot, left[pivot] / root
        for j in range(len(row)):
            row[j] /= root
            left[j] -= coefficients[count] * row[j]
            power[j] -= row[j] ** 2
    return chosen, coefficients
