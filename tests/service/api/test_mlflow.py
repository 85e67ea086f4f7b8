import json

import pandas as pd
import pytest

FRAME = pd.DataFrame({"a": [1, 6], "z": [8, 2]})
MATRIX = [[8, 1], [2, 6]]


@pytest.mark.parametrize(
    "request_",
    [
        {"json": {"dataframe_split": FRAME.to_dict("split")}},
        {"json": {"dataframe_split": pd.DataFrame(MATRIX).to_dict("split")}},
        {"json": {"dataframe_split": {"data": MATRIX}}},
        {"json": {"dataframe_records": FRAME.to_dict("records")}},
        {"json": {"instances": FRAME.to_dict("records")}},
        {"json": {"instances": MATRIX}},
        {"json": {"inputs": MATRIX, "params": {}}},
        {"json": {"inputs": FRAME.to_dict("list")}},
        {"json": {"inputs": {"a": [[1], [6]], "z": [[8], [2]]}}},
        {"content": FRAME.to_csv(), "headers": {"Content-Type": "text/csv"}},
    ],
)
def test_every_input_form(http, plane, request_):
    expected = http.post(f"/predict?model={plane}", json={"X": MATRIX}).json()["predictions"]
    assert http.post(f"/invocations?model={plane}", **request_).json() == {"predictions": expected}


def test_an_interval_is_a_param(http, plane):
    expected = http.get(f"/predict?model={plane}&z=8&a=1&interval=0.8").json()
    body = {"inputs": {"z": 8, "a": 1}, "params": {"interval": 0.8}}
    reply = http.post(f"/invocations?model={plane}", json=body).json()
    assert reply == {key: expected[key] for key in ("predictions", "lower", "upper")}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "exactly one of"),
        ({"inputs": MATRIX, "instances": MATRIX}, "exactly one of"),
        ({"dataframe_record": []}, "Did you mean 'dataframe_records'"),
        ({"inputs": {"z": [1]}}, "'a'"),
        ({"dataframe_split": {"columns": ["z", "a", "z"], "data": [[1, 2, 3]]}}, "'z' is repeated"),
        ({"dataframe_split": {"colums": ["z"], "data": [[1]]}}, "Did you mean 'columns'"),
        (MATRIX, "JSON object"),
    ],
)
def test_errors_have_the_protocol_shape(http, plane, refusal, body, words):
    reply = http.post(f"/invocations?model={plane}", json=body)
    assert words in refusal(reply, 400, "message")
    assert reply.json()["error_code"] == "BAD_REQUEST"


def test_ping_checks_the_service_or_one_model(http, plane, refusal):
    assert http.get("/ping").is_success
    assert http.get(f"/ping?model={plane}").is_success
    assert refusal(http.get("/ping?model=nope"), 404, "error_code") == "RESOURCE_DOES_NOT_EXIST"


@pytest.mark.parametrize(
    ("form", "rows"),
    [
        ("dataframe_records", FRAME.to_dict("records")),
        ("instances", FRAME.to_dict("records")),
        ("instances", MATRIX),
    ],
)
def test_a_long_list_binds_as_a_short_one_does(http, plane, form, rows):
    short, long = (
        http.post(f"/invocations?model={plane}", json={form: rows * n}).json() for n in (1, 10_000)
    )
    assert long["predictions"] == short["predictions"] * 10_000


def test_what_mlflows_client_sends(http, plane):
    """It writes a frame with `json.dumps`, so a gap is a bare NaN."""
    assert http.get("/version").text == http.get("/openapi.json").json()["info"]["version"]
    body = json.dumps({"dataframe_split": FRAME.assign(a=[1, None]).to_dict("split")})
    reply = http.post(
        f"/invocations?model={plane}", content=body, headers={"Content-Type": "application/json"}
    )
    expected = http.post(f"/predict?model={plane}", json={"X": [[8, 1], [2, None]]}).json()["predictions"]
    assert ("NaN" in body, reply.json()) == (True, {"predictions": expected})
