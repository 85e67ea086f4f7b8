"""A training table, as the arrays that a method fits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.features.categories import compact, effects_among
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

    def take(self, rows: Indices) -> "Dataset":
        def some(values: Any) -> Any:
            return None if values is None else values[rows]

        arrays = {name: some(getattr(self, name)) for name in ("X", "y", "weights", "rows", "groups")}
        levels = {name: positions[rows] for name, positions in self.levels.items()}
        return replace(self, **arrays, order=Order(*map(some, self.order)), levels=levels)

    @property
    def as_sent(self) -> Floats:
        """X, but the same for rows whose cells are the same."""
        X = self.X.copy() if self.levels else self.X
        for _, first, positions in self._described:
            X[:, first] = positions
        return X

    def as_new(self, rows: Indices, fitted: Mask) -> Floats:
        """X of these rows, as a model that knew only the `fitted` ones would encode them."""
        X = self.X[rows]
        for column, first, positions in self._described:
            effects, is_seen = effects_among(positions, len(column.levels), self.y, fitted)
            X[:, first] = effects[positions[rows]]
            X[:, first + 1] *= is_seen[positions[rows]]
        return X

    def has_new_level(self, X: Floats) -> Mask:
        """For rows from `as_new`: whether one of those categories has a level that the model lacked."""
        return np.asarray((X[:, [first + 1 for _, first, _ in self._described]] == 0).any(axis=1))

    def described_anew(self) -> "Dataset":
        """With its categories described by its own rows, once others have been dropped."""
        X, columns = self.X.copy(), {column.name: column for column in self.encoding.columns}
        for column, first, positions in self._described:
            vectors = np.array(column.vectors)
            vectors[:, :2], X[:, first] = compact(positions, len(column.levels), self.y)
            X[:, first + 1] = vectors[positions, 1]
            columns[column.name] = CategoryColumn(
                name=column.name, levels=column.levels, vectors=vectors.tolist()
            )
        fields = {name: getattr(self.encoding, name) for name in Encoding.model_fields}
        encoding = Encoding(**fields | {"columns": [*columns.values()]})
        return replace(self, encoding=encoding, X=X)

    @property
    def _described(self) -> list[tuple[CategoryColumn, int, Indices]]:
        """Each such category, its first column of X, and its rows' levels."""
        return [
            (column, int(self.encoding.places(column.name)[0]), self.levels[column.name])
            for column in self.encoding.columns
            if column.name in self.levels and column.kind == "category"
        ]
