"""It imports nothing of rsvr, since MLServer runs in another environment."""

import numpy as np
from sklearn.svm import SVR

TAU, C = 1.0, 10.0


def new_svr() -> SVR:
    """With no ε-tube, every row becomes a centre."""
    return SVR(gamma=1 / (2 * TAU**2), C=C, epsilon=0)


def fit_svr() -> SVR:
    """On the rows in the working folder."""
    with np.load("rows.npz") as rows:
        return new_svr().fit(rows["X"], rows["y"])
