import numpy as np
import pytest
from sklearn.linear_model import BayesianRidge

from rsvr.core.fitting.published.ridge import Ridge


def test_the_penalty_is_the_one_that_scikit_learn_finds_by_the_evidence():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 30))
    y = X @ rng.normal(0, 0.2, 30) + rng.normal(size=60)
    ours, theirs = (
        Ridge.solve(X, y, np.ones(60), 60, [np.eye(30)]),
        BayesianRidge(fit_intercept=False).fit(X, y),
    )
    np.testing.assert_allclose(ours.coefficients, theirs.coef_, atol=0.03)
    assert ours.variances(X) == pytest.approx(theirs.alpha_ * np.diag(X @ theirs.sigma_ @ X.T), rel=0.15)
