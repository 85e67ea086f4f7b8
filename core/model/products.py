"""Σ Π curve(uₖ), in one compiled loop. Curves of one input that have the same knots share their search."""

from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.jit import jit
from rsvr.core.model.curve import Curve

Product = dict[int, Curve]
"""One curve, or two that are multiplied, by the number of the input that each takes."""


class ProductSum(NamedTuple):
    axes: Indices
    """For each distinct set of knots: its input, and where it begins and ends in `knots`."""
    knots: Floats
    curves: Indices
    """For each product and factor: its axis, or -1 for none, and where it begins in `values`."""
    values: Floats

    @classmethod
    def of(cls, products: tuple[Product, ...]) -> "ProductSum":
        numbers: dict[tuple[int, bytes], int] = {}
        axes, knots, values = list[tuple[int, int, int]](), list[float](), list[float]()
        curves = np.full((len(products), 2, 2), -1)
        for places, product in zip(curves, products, strict=True):
            for place, (source, curve) in zip(places, product.items(), strict=False):
                axis = numbers.setdefault((source, curve.knots.tobytes()), len(numbers))
                if axis == len(axes):
                    axes.append((source, len(knots), len(knots) + len(curve.knots)))
                    knots += curve.knots.tolist()
                place[:] = axis, len(values)
                values += [*curve.values.tolist(), 0.0]  # the last knot needs a neighbour too
        return cls(np.array(axes), np.array(knots), curves, np.array(values))

    def at(self, inputs: Floats) -> Floats:
        return _sum(*self, inputs)


@jit
def _sum(axes: Indices, knots: Floats, curves: Indices, values: Floats, inputs: Floats) -> Floats:
    out = np.zeros(len(inputs))
    pieces = np.zeros(len(axes), np.int64)
    shares = np.empty(len(axes))
    for i in range(len(inputs)):
        for axis in range(len(axes)):
            first, end = axes[axis, 1], axes[axis, 2]
            place = max(inputs[i, axes[axis, 0]], knots[first])
            low, count = first, end - first
            while count > 1:  # a bisection with no branch to mispredict
                half = count // 2
                low += half * (knots[low + half] <= place)
                count -= half
            pieces[axis] = low - first
            shares[axis] = 0 if low == end - 1 else (place - knots[low]) / (knots[low + 1] - knots[low])
        for number in range(len(curves)):
            product = 1.0
            for factor in range(2):
                axis = curves[number, factor, 0]
                if axis >= 0:
                    at = curves[number, factor, 1] + pieces[axis]
                    product *= values[at] + shares[axis] * (values[at + 1] - values[at])
            out[i] += product
    return out
