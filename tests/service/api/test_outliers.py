import csv
import io

import pytest


def test_outliers_come_worst_first_in_pages(http, fit):
    errors = {5: 300, 20: -900, 33: 600}
    name = fit({"X": list(range(40)), "y": [x + x % 2 / 10 + errors.get(x, 0) for x in range(40)]})["model"]
    whole = http.get(f"/models/{name}/outliers?limit=100000").json()
    assert [row["row"] for row in whole["rows"]] == [20, 33, 5]
    assert (whole["rows"][0]["target"], whole["rows"][0]["prediction"]) == pytest.approx((-880, 20), abs=1)
    assert http.get(f"/models/{name}/outliers?limit=1&offset=1").json() == {
        "total": 3,
        "rows": whole["rows"][1:2],
    }
    assert http.get(f"/models/{name}/outliers?limit=100001").status_code == 422


def test_rows_keep_their_order_and_formulas_stay_text(http, fit):
    rows = [{"x": -i, "<script>": "=1+1", "y": None if i == 2 else 900 if i == 9 else i} for i in range(20)]
    reply = http.get(f"/models/{fit({'rows': rows}, target='y')['model']}/rows")
    assert reply.headers["content-type"].startswith("text/csv")
    assert reply.headers["x-content-type-options"] == "nosniff"
    written = list(csv.DictReader(io.StringIO(reply.text)))
    assert [row["x"] for row in written] == [str(-i) for i in range(20)]
    assert {row["<script>"] for row in written} == {"'=1+1"}
    assert [i for i, row in enumerate(written) if row["outlier"] == "true"] == [9]
    assert written[2]["score"] == ""


def test_new_rows_are_judged_alike_in_every_form(http, plane, refusal):
    path = f"/models/{plane}/score"
    verdicts = http.post(path, json={"X": [[5, 5], [5, 5], [5, 5]], "y": [55, 300, None]}).json()
    assert (verdicts["outliers"], verdicts["total"], verdicts["scores"][2]) == ([False, True, False], 1, None)
    assert verdicts["rows"] == [
        {"row": 1, "target": 300, "prediction": verdicts["predictions"][1], "score": verdicts["scores"][1]}
    ]
    assert http.post(path, content=b"y,a,z\n55,5,5\n300,5,5\n,5,5\n").json() == verdicts
    assert (
        http.post(path, json={"rows": [{"z": 5, "a": 5, "y": y} for y in (55, 300, None)]}).json() == verdicts
    )
    assert "'y'" in refusal(http.post(path, json={"rows": [{"z": 5, "a": 5}]}))


def test_scoring_the_training_rows_finds_the_same_outliers(http, plane):
    scored = http.post(f"/models/{plane}/score", content=http.get(f"/models/{plane}/rows").content).json()
    assert [row["row"] for row in scored["rows"]] == [7]
    assert scored["rows"] == http.get(f"/models/{plane}/outliers").json()["rows"]
