"""What one would write first: FastAPI routes that call scikit-learn. Beside them, an empty route."""

import csv
import math
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import numpy as np
from fastapi import FastAPI, Request

from benchmarks.serving_peers.model import fit_svr, new_svr

app = FastAPI()
svr = fit_svr()
log = list(csv.DictReader(Path("log.csv").read_text().splitlines()))
start, modes = datetime.fromisoformat(log[0]["time"]), sorted({row["mode"] for row in log})


def encode(row: Mapping[str, str]) -> list[float]:
    """In plain Python, since a ColumnTransformer would take longer than all the rest."""
    moment = datetime.fromisoformat(row["time"])
    days = (moment - start).total_seconds() / 86_400
    waves = [wave(2 * math.pi * days / period) for period in (1, 7) for wave in (math.sin, math.cos)]
    marks = [moment.weekday() == 5, moment.weekday() == 6, *(row["mode"] == mode for mode in modes)]
    return [days / 30, *waves, *marks, float(row["x0"]), float(row["x1"])]


log_X, log_y = [*map(encode, log)], np.array([float(row["y"]) for row in log])
log_svr = new_svr().fit(log_X, log_y)
errors = np.sort(np.abs(log_y - log_svr.predict(log_X))).tolist()


@app.get("/empty")
async def empty() -> dict[str, str]:
    return {}


@app.get("/predict")
async def predict(request: Request) -> dict[str, list[float]]:
    row = [float(request.query_params[f"x{column}"]) for column in range(svr.n_features_in_)]
    return {"predictions": svr.predict([row]).tolist()}


@app.get("/log")
async def predict_log(request: Request) -> dict[str, list[float]]:
    """The interval is the cheapest there is: one quantile of the errors, for every row."""
    [value] = log_svr.predict([encode(request.query_params)]).tolist()
    margin = errors[int(float(request.query_params["interval"]) * len(errors))]
    return {"predictions": [value], "lower": [value - margin], "upper": [value + margin]}
