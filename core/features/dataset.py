"""A training table, as the arrays that a method fits."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.folds import earlier_origins
from rsvr.core.features.adjusting import adjusted
from rsvr.core.features.categories import compact
from rsvr.core.features.columns import CategoryColumn
from rsvr.core.features.encoding import Encoding
from rsvr.core.features.timeline import Order


@dataclass(frozen=True)
class Dataset:
    """The rows that have a target and a weight above zero."""

    encoding: Encoding
    X: Floats
    y: Floats
    weights: Floats
    rows: Indices  # each row's number in the table
    rows_read: int
    order: Order
    groups: Indices | None
    warnings: list[str]
    levels: dict[str, Indices]  # each row's, for the categories that are described by their targets
    originals: Indices | None = None  # if rows were dropped as copies: each table row's stand-in, or itself

    def take(self, rows: Indices) -> "Dataset":
        def some(values: Any) -> Any:
            return None if values is None else values[rows]

        arrays = {name: some(getattr(self, name)) for name in ("X", "y", "weights", "rows", "groups")}
        levels = {name: positions[rows] for name, positions in self.levels.items()}
        order = self.order._replace(times=some(self.order.times), series=some(self.order.series))
        return replace(self, **arrays, order=order, levels=levels)

    @property
    def as_sent(self) -> Floats:
        """X, but the same for rows whose cells are the same."""
        X = self.X.copy() if self.levels else self.X
        for _, first, positions in self._described:
            X[:, first] = positions
        return X

    def as_new(self, rows: Indices, fitted: Mask) -> Floats:
        """X of these rows, less the descriptions of levels that the `fitted` ones lack."""
        X = self.X[rows]
        for _, first, positions in self._described:
            X[_are_new(positions, rows, fitted), first : first + 2] = 0
        return X

    def described_anew(self) -> "Dataset":
        """With those categories described by its own rows, and apart from the other features' effects."""
        X, dataset = self.X.copy() if self.levels else self.X, self
        for column, first, positions in self._described:
            others = np.setdiff1d(np.arange(X.shape[1]), self.encoding.places(column.name))
            vectors, net = np.array(column.vectors), adjusted(self.y, positions, X, others)
            vectors[:, :2], X[:, first] = compact(positions, len(column.levels), net)
            X[:, first + 1] = vectors[positions, 1]
            dataset = dataset._with(column, vectors=vectors.tolist())
        return replace(dataset, X=X)

    def expecting_new_levels(self) -> "Dataset":
        """Of each category that is new in most later rows of a log. Their errors will have measured that."""
        dataset, times = self, self.order.times
        origins = earlier_origins(times) if self.levels and times is not None else []
        for (column, _, positions), (past, later) in product(self._described, origins[:1]):
            if column.name != self.encoding.timeline.group and _are_new(positions, later, past).mean() > 0.5:
                dataset = dataset._with(column, renews=True)
        return dataset

    def _with(self, column: CategoryColumn, **changes: Any) -> "Dataset":
        """Built afresh, since a copy would keep what the old ones have cached."""
        changed = CategoryColumn(**column.model_dump() | changes)
        columns = [changed if each.name == column.name else each for each in self.encoding.columns]
        fields = {name: getattr(self.encoding, name) for name in Encoding.model_fields}
        return replace(self, encoding=Encoding(**fields | {"columns": columns}))

    @property
    def _described(self) -> list[tuple[CategoryColumn, int, Indices]]:
        """Each such category, its first column of X, and its rows' levels."""
        return [
            (column, int(self.encoding.places(column.name)[0]), self.levels[column.name])
            for column in self.encoding.columns
            if column.name in self.levels and column.kind == "category"
        ]


def _are_new(positions: Indices, rows: Indices, fitted: Mask) -> Mask:
    return np.isin(positions[rows], positions[fitted], invert=True)
