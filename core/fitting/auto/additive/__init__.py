"""The plain model: a sum of piecewise-linear curves, fitted by ridge regression."""
