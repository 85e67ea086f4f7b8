"""Fit in Python, on a frame with categories and gaps, and find the rows that were spoiled."""

from pathlib import Path

import polars as pl

from rsvr import RobustSVR

penguins = pl.read_csv(Path(__file__).parent / "data/penguins_raw.csv", null_values="NA")
penguins = penguins.drop_nulls("Body Mass (g)")
X = penguins.select("Species", "Sex", "Flipper Length (mm)", "Culmen Length (mm)", "Culmen Depth (mm)")
mass = penguins["Body Mass (g)"].to_numpy().astype(float)
mass[[10, 120, 300]] /= 1000  # three birds entered in kilograms

model = RobustSVR().fit(X, mass)
print("Flagged rows:", model.outliers_.nonzero()[0])
print("Their likely masses:", model.predict(X.filter(model.outliers_)).round())
