"""Weighted ridge regression whose penalty is chosen by the evidence (MacKay, "Bayesian Interpolation", 1992).

It minimises Σ wᵢ (yᵢ - φᵢᵀR u)² + λ ‖u‖². With S that minimum, sₖ the eigenvalues of RᵀΦᵀWΦR, and the noise
at its most probable level, minus twice the log evidence of n rows is, up to a constant,

    deviance = n ln S + Σ ln(1 + sₖ / λ).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from rsvr.core.common.arrays import Floats

_PENALTIES = np.logspace(-8, 3, 111)
_TEMPERATURE = 4.0  # Bayes' rule has 2; no prior is quite true, so the runners-up get more


@dataclass(frozen=True)
class Ridge:
    deviance: float
    coefficients: Floats
    covariance_root: Floats
    """Of the coefficients, in units of the noise."""

    @classmethod
    def solve(
        cls,
        features: Floats,
        y: Floats,
        weights: Floats,
        count: float,
        priors: list[Floats],
        least_penalty: float = 0,
    ) -> "Ridge":
        """The most probable prior's solution, with coefficients that are averaged over all the priors."""
        scaled = features * np.sqrt(weights)[:, None]
        gram, moments, total = scaled.T @ scaled, (weights * y) @ features, float(weights * y @ y)
        penalties = np.maximum(_PENALTIES, least_penalty)[:, None]
        solutions = [cls._under(root, gram, moments, total, count, penalties) for root in priors]
        deviances = np.array([solution.deviance for solution in solutions])
        mean = softmax(-deviances / _TEMPERATURE) @ [solution.coefficients for solution in solutions]
        return cls(deviances.min(), mean, solutions[deviances.argmin()].covariance_root)

    @classmethod
    def _under(
        cls, root: Floats, gram: Floats, moments: Floats, total: float, count: float, penalties: Floats
    ) -> "Ridge":
        values, vectors = np.linalg.eigh(root.T @ gram @ root)
        axes, precisions = root @ vectors, np.maximum(values, 0) + penalties
        along = moments @ axes
        minima = np.maximum(total - (along**2 / precisions).sum(axis=1), 1e-12 * count)
        deviances = count * np.log(minima) + np.log(precisions / penalties).sum(axis=1)
        best = precisions[deviances.argmin()]
        return cls(deviances.min(), axes @ (along / best), axes / np.sqrt(best))

    def variances(self, features: Floats) -> Floats:
        """Of the fit at each row, in units of the noise. Times the row's weight, it is its leverage."""
        parts = features @ self.covariance_root
        return np.asarray(np.einsum("ij,ij->i", parts, parts))
