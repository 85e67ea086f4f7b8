import csv
import io

import numpy as np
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
    [row], prediction = verdicts["rows"], verdicts["predictions"][1]
    assert row.pop("lower") < prediction < row.pop("upper") < 300
    assert row.pop("reason") == "spike"
    assert row == {
        "row": 1,
        "target": 300,
        "prediction": prediction,
        "score": verdicts["scores"][1],
        "residual": 300 - prediction,
        "probability": verdicts["probabilities"][1],
    }
    assert verdicts["probabilities"] == [pytest.approx(0, abs=0.4), pytest.approx(1, abs=0.1), None]
    assert (verdicts["summary"]["rows"], verdicts["summary"]["actual_total"]) == (2, 355)
    verdicts = http.post(path, json={"X": [[5, 5]] * 3, "y": [55, 300, None]}).json()
    assert http.post(path, content=b"y,a,z\n55,5,5\n300,5,5\n,5,5\n").json() == verdicts
    assert (
        http.post(path, json={"rows": [{"z": 5, "a": 5, "y": y} for y in (55, 300, None)]}).json() == verdicts
    )
    assert "'y'" in refusal(http.post(path, json={"rows": [{"z": 5, "a": 5}]}))


def test_scoring_the_training_rows_finds_the_same_outliers(http, plane):
    scored = http.post(f"/models/{plane}/score", content=http.get(f"/models/{plane}/rows").content).json()
    assert [row["row"] for row in scored["rows"]] == [7]
    [listed] = http.get(f"/models/{plane}/outliers").json()["rows"]
    assert scored["rows"][0].keys() == listed.keys()
    assert scored["rows"][0]["residual"] == listed["residual"]


def test_the_flagged_rows_can_be_downloaded_with_their_details(http, plane):
    whole = http.get(f"/models/{plane}/rows").text.splitlines()
    assert whole[0] == "z,a,y,prediction,score,outlier,probability,reason"
    assert whole[1].endswith(",")
    [row] = csv.DictReader(io.StringIO(http.get(f"/models/{plane}/rows?flagged=true").text))
    [listed] = http.get(f"/models/{plane}/outliers").json()["rows"]
    assert (row.pop("reason"), float(row["y"])) == (listed.pop("reason"), listed.pop("target"))
    assert {key: float(row[key]) for key in listed} == listed


def test_score_takes_its_options_in_every_form(http, plane, refusal):
    path, file = f"/models/{plane}/score", b"z,a,y\n5,5,-200\n5,5,55\n5,5,300\n"
    body = {"X": [[5, 5]] * 3, "y": [-200, 55, 300]}
    options = {"side": "low", "false_alarms": 0.01, "interval": 0.5}
    low = http.post(path, json=body | options).json()
    assert low["outliers"] == [True, False, False]
    assert http.post(path, params=options, content=file).json() == low
    assert http.post(path, data=options, files={"file": file}).json() == low
    assert http.post(path, json=body).json()["summary"]["expected_upper"] > low["summary"]["expected_upper"]
    assert "side" in refusal(http.post(path, json=body | {"side": "left"}))
    assert "false_alarms" in refusal(http.post(path, json=body | {"false_alarms": 1}))


@pytest.mark.parametrize(("zone", "shown"), [("Z", "Z"), ("+00:00", "Z"), ("", "")])
def test_an_outage_is_an_event_of_the_training_rows_and_of_new_ones(http, fit, zone, shown):
    def log(days, outage):
        load, noise = np.random.default_rng(days[0]).uniform([20, -1], [80, 1], (24 * len(days), 2)).T
        power = 2 * load + noise
        power[outage] = 0
        stamps = [f"2020-06-{day:02}T{hour:02}:00:00{zone}" for day in days for hour in range(24)]
        cells = zip(stamps, load, power, strict=True)
        return {"rows": [{"at": at, "load": x, "power": y} for at, x, y in cells]}

    name = fit(log(range(1, 13), slice(120, 132)), target="power")["model"]
    listed = http.get(f"/models/{name}/events").json()
    scored = http.post(f"/models/{name}/score", json=log([13, 14], slice(24, 36))).json()
    assert listed["total"] == len(listed["events"])
    for events, day in ((listed["events"], "06"), (scored["events"], "14")):
        worst = min(events, key=lambda event: event["excess"])
        assert worst["start"] == f"2020-06-{day}T00:00:00{shown}"
        assert worst["end"] == f"2020-06-{day}T11:00:00{shown}"
        assert (worst["rows"], worst["group"], worst["reason"]) == (12, None, "stuck")


def test_labels_that_look_like_numbers_come_back_as_they_were_written(http, fit):
    lines = [f"10.{100 + row};{row % 2 + 1}.100;{row},5;{row};{row},25" for row in range(20)]
    file = "\n".join(["part;model;spare;x;y", *lines])
    options = {"ignore": ["part", "spare"], "types": '{"model": "category"}', "method": "svr"}
    name = fit(content=file, target="y", **options)["model"]
    assert http.get(f"/models/{name}/rows").text.splitlines()[1].startswith("10.100,1.100,0.5,0,0.25,")
