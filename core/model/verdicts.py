"""What a model thinks of each row of a table."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rsvr.core.common.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Verdicts:
    target: Floats
    """NaN where a row has none."""
    prediction: Floats
    score: Floats
    """The error's size in local noise levels; NaN where a row has no target."""
    outlier: Mask

    def __len__(self) -> int:
        return len(self.target)

    def columns(self) -> dict[str, NDArray[Any]]:
        """What to write beside the table's own columns."""
        return {"prediction": self.prediction, "score": self.score, "outlier": self.outlier}

    def worst_first(self) -> Indices:
        """The numbers of the flagged rows."""
        flagged = np.flatnonzero(self.outlier)
        return flagged[np.argsort(-self.score[flagged], kind="stable")]

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, target=self.target, **self.columns())  # type: ignore[arg-type]
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Verdicts":
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return cls(**arrays)
