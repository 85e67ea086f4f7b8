import sqlite3
from contextlib import closing

import numpy as np
import onnxruntime
import pytest


def level(value):
    return {"X": list(range(8)), "y": [value + x % 2 / 100 for x in range(8)], "method": "svr"}


def test_a_model_is_described_and_listed(http, plane):
    model = http.get(f"/models/{plane}").json()
    assert (model["name"], model["version"], model["method"], model["features"]) == (
        plane,
        1,
        "auto",
        ["z", "a"],
    )
    assert (model["data"]["rows_read"], model["data"]["rows_used"]) == (80, 80)
    listed = http.get("/models?limit=1000").json()
    assert {"name": plane, "version": 1, "versions": [1], "aliases": {"live": 1}} in listed["models"]
    assert http.get("/models?limit=1&offset=1").json() == {**listed, "models": listed["models"][1:2]}


def test_staging_promotion_rollback_and_removal(http, fit, refusal):
    def served(ref):
        return round(http.get("/predict", params={"model": ref, "x": 3}).json()["predictions"][0])

    fit(level(10), name="life")
    fit(level(20), name="life", promote=False)
    assert http.put("/models/life/aliases/staging", json={"version": 2}).json()["aliases"]["staging"] == 2
    assert [served(ref) for ref in ("life", "life:2", "life@staging")] == [10, 20, 20]
    for version in (2, 1):
        http.put("/models/life/aliases/live", content=b'{"version": %d}' % version).raise_for_status()
        assert served("life") == 10 * version

    assert "staging" in refusal(http.delete("/models/life:2"), 409)
    assert http.delete("/models/life/aliases/staging").status_code == 204
    assert http.delete("/models/life:2").status_code == 204
    assert http.get("/predict?model=life:2&x=3").status_code == 404
    assert fit(level(30), name="life")["version"] == 3

    assert "all=true" in refusal(http.delete("/models/life"))
    assert http.delete("/models/life?all=true").status_code == 204
    assert http.get("/predict?model=life&x=3").status_code == 404


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"verison": 1}, 422, "Did you mean 'version'"),
        ({"version": True}, 422, "'version'"),
        ({"version": 9}, 404, "9"),
    ],
)
def test_a_bad_alias_target_is_named(http, plane, refusal, body, status, words):
    assert words in refusal(http.put(f"/models/{plane}/aliases/next", json=body), status)


def test_an_exported_model_predicts_the_same_bits_once_imported(http, shop, refusal):
    exported = http.get(f"/models/{shop}/export")
    assert exported.headers["content-disposition"] == f'attachment; filename="{shop}-1.rsvr"'
    imported = http.put("/models/copy", content=exported.content)
    assert (imported.status_code, imported.headers["location"]) == (201, "/models/copy:1")
    by_form = http.put(
        "/models/copy", files={"file": ("m.rsvr", exported.content)}, data={"promote": "false"}
    )
    assert (by_form.json()["version"], by_form.json()["aliases"]) == (2, [])
    original, copy = (
        http.get(f"/predict?model={name}&size=3&area=east&interval=0.9").json() for name in (shop, "copy")
    )
    assert copy == {**original, "model": "copy"}
    assert "imported" in refusal(http.get("/models/copy/rows"), 404)
    refusal(http.put("/models/copy", content=exported.content[:-40]))


def test_the_onnx_export_agrees_with_the_service(http, shop):
    session = onnxruntime.InferenceSession(http.get(f"/models/{shop}/export?format=onnx").content)
    (values,) = session.run(["predictions"], {"size": np.array([[3.0]]), "area": np.array([["east"]])})
    assert values.ravel() == pytest.approx(
        http.get(f"/predict?model={shop}&size=3&area=east").json()["predictions"]
    )


@pytest.mark.parametrize("harm", ["UPDATE chunks SET data = SUBSTR(data, 1, 100)", "DELETE FROM chunks"])
def test_stored_data_that_is_cut_short_gives_a_500_that_names_its_version(server, fit, refusal, harm):
    name = fit({"X": [1, 2, 3, 4], "y": [2, 4, 6, 8]}, method="svr")["model"]
    of_version = "blob IN (model_blob, verdicts_blob, table_blob) AND name = ?"
    path = server.settings["database_url"].removeprefix("sqlite:///")
    with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        connection.execute(f"{harm} WHERE EXISTS (SELECT 1 FROM versions WHERE {of_version})", [name])
    http = server.http
    replies = [http.get(f"/models/{name}/{route}") for route in ("export", "rows", "outliers", "report")]
    replies.append(http.post(f"/predict?model={name}", json={"X": [1]}))
    replies.append(http.post(f"/models/{name}/rows", json={"X": [5], "y": [10]}))
    for reply in replies:
        assert f"{name}:1" in refusal(reply, 500)
    assert http.delete(f"/models/{name}?all=true").is_success
