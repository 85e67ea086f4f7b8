"""Ridge regression on a sum of piecewise-linear curves: P-splines of degree one (Eilers and Marx, 1996).

The penalty is on each curve's steps from knot to knot. Its size is chosen for each curve by the evidence,
with MacKay's (1992) update, so a curve that the rows do not call for comes out level.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.jit import jit
from rsvr.core.fitting.auto.additive.terms import Term
from rsvr.core.fitting.auto.process.lapack import factorise_and_solve, invert_factorised
from rsvr.core.model.curve import Curve
from rsvr.core.model.inputs import Inputs
from rsvr.core.model.link import Link
from rsvr.core.model.member import Member

_RIDGES = (1e-4, 1e6)  # in rows: from all but free to all but level
_CENTRING = 1e4


class Design(NamedTuple):
    """A sparse matrix. In each row a curve has two entries, those of the knots on either side."""

    columns: Indices
    values: Floats

    def __matmul__(self, coefficients: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.values, coefficients[self.columns]))


class Ridge:
    """The first coefficient is a constant."""

    def __init__(self, inputs: Inputs, terms: list[Term]) -> None:
        self._inputs = inputs
        self._terms = [Term(0, np.zeros(1), {}), *terms]
        ends = np.cumsum([0, *(len(term.knots) for term in self._terms)])
        self._parts = [slice(*pair) for pair in pairwise(ends)]
        self._penalties = [*map(_penalty, self._terms)]
        self._ridges = np.r_[_RIDGES[0], np.ones(len(terms))]

    def design(self, X: Floats) -> Design:
        inputs = np.ascontiguousarray(self._inputs(X).T)
        columns = np.empty((len(self._terms), 2, len(X)), np.int64)
        values = np.empty(columns.shape)
        for number, (term, part) in enumerate(zip(self._terms, self._parts, strict=True)):
            count = len(term.knots)
            knots = term.curve(term.knots).knots
            places = np.interp(
                inputs[term.source], knots, np.arange(len(knots)) + (count - 1) * term.is_cyclic
            )
            below = places.astype(np.int64)
            columns[number] = part.start + np.array([below, below + 1]) % count
            values[number] = 1 - (places - below), places - below
            for source, curve in term.factor.items():
                values[number] *= curve(inputs[source])
        return Design(columns.reshape(-1, len(X)).T.copy(), values.reshape(-1, len(X)).T.copy())

    def sums(self, design: Design, y: Floats, weights: Floats) -> Floats:
        """The normal equations, with the targets as a last column. Those of several sets of rows add up."""
        size = self._parts[-1].stop + 1
        half = _lower_sums(*design, y, weights, size)
        return half + half.T

    def solve(self, sums: Floats) -> Floats:
        return np.asarray(factorise_and_solve(self._precision(sums), sums[-1, :-1].copy()))

    def tune(self, sums: Floats, variance: float) -> Floats:
        """One update of the ridges, for errors of this variance. Gives the coefficients from before it."""
        covariance = self._precision(sums)
        coefficients = factorise_and_solve(covariance, sums[-1, :-1].copy())
        invert_factorised(covariance)
        for number in range(1, len(self._terms)):
            part, penalty = self._parts[number], self._penalties[number]
            own = np.tril(covariance[part, part])
            freedom = len(own) - self._ridges[number] * float(np.vdot(own + np.tril(own, -1).T, penalty))
            roughness = float(coefficients[part] @ penalty @ coefficients[part])
            expected = variance * max(freedom, 1e-6)
            self._ridges[number] = max(expected / max(roughness, expected / _RIDGES[1], 1e-300), _RIDGES[0])
        return np.asarray(coefficients)

    def member(self, coefficients: Floats, centre: float) -> Member:
        """It leaves a trend to the drift."""
        products = [
            {term.source: term.curve(coefficients[part]), **term.factor}
            if term.source or len(term.knots) == 1
            else {0: Curve(np.zeros(1), coefficients[part].mean(keepdims=True))}
            for term, part in zip(self._terms, self._parts, strict=True)
        ]
        return Member(self._inputs, (), Link(centre), tuple(products))

    def _precision(self, sums: Floats) -> Floats:
        penalties = (ridge * penalty for ridge, penalty in zip(self._ridges, self._penalties, strict=True))
        precision = sums[:-1, :-1] + block_diag(*penalties)
        precision.flat[:: len(precision) + 1] *= 1 + 1e-11  # so that rounding leaves it positive definite
        return np.asarray(precision)


def _penalty(term: Term) -> Floats:
    count = len(term.knots)
    steps = np.diff(np.eye(count), axis=0, prepend=np.eye(count)[-1:])[not term.is_cyclic :]
    return np.asarray(steps.T @ steps + (_CENTRING if term.is_centred else 1) / count**2)


@jit
def _lower_sums(columns: Indices, values: Floats, y: Floats, weights: Floats, size: int) -> Floats:
    """Each product of two entries goes to one side of the diagonal, and a square counts by half."""
    sums = np.zeros((size, size))
    for i in range(len(y)):
        if weights[i]:
            for a in range(columns.shape[1]):
                weighted, row = weights[i] * values[i, a], sums[columns[i, a]]
                if weighted:
                    for b in range(a):
                        row[columns[i, b]] += weighted * values[i, b]
                    row[columns[i, a]] += weighted * values[i, a] / 2
                    row[-1] += weighted * y[i]
    return sums
