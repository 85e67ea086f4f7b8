"""What one would write first: a FastAPI route that calls scikit-learn. Beside it, an empty route."""

from fastapi import FastAPI, Request

from benchmarks.serving_peers.model import fit_svr

app = FastAPI()
svr = fit_svr()


@app.get("/empty")
async def empty() -> dict[str, str]:
    return {}


@app.get("/predict")
async def predict(request: Request) -> dict[str, list[float]]:
    row = [float(request.query_params[f"x{column}"]) for column in range(svr.n_features_in_)]
    return {"predictions": svr.predict([row]).tolist()}
