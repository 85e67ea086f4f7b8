import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

JSON = {"Content-Type": "application/json"}


def test_columns_bind_by_name_on_every_route(http, plane):
    expected = http.get(f"/predict?model={plane}&z=8&a=1&z=2&a=6").json()
    assert expected["predictions"] == pytest.approx([81, 26], abs=0.5)
    assert set(expected) == {"model", "version", "predictions", "out_of_range"}
    csv = b"a,note,z\n1,hi,8\n6,,2\n"
    for request in [
        {"json": {"rows": [{"a": 1, "z": 8, "note": "hi"}, {"z": "2", "a": 6}]}},
        {"json": {"rows": [{"a": 1, "z": 8}, {"a": 6, "z": 2}], "model": plane}},
        {"json": {"X": [[8, 1], [2, 6]]}},
        {"content": csv},
        {"content": b" A ;Z\n1,0;8\n6;2,0\n"},
        {"files": {"file": ("t.csv", csv)}},
    ]:
        assert http.post(f"/predict?model={plane}", **request).json() == expected
    assert http.get(f"/predict?A=1&x.z=8&A=6&x.z=2&model={plane}%40live").json() == expected


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("z=1", "lacks the feature 'a'"),
        ("z=1&a=1&z=2", "'z' is repeated"),
        ("z=1&Z=1&a=1", "'z' is repeated"),
        ("z=1&a=1&intreval=0.9", "Did you mean 'interval'"),
        ("z=1&a=1&y=3", "Unknown query key 'y'"),
        ("z=1&a=1&interval=90", "'interval'"),
        ("z=1&a=1&interval=nan", "'interval'"),
        ("z=1&a=1&interval=wide", "'interval'"),
        ("z=1&a=1&model=other", "'model' is given more than once"),
        ("z=inf&a=1", "'z'"),
        ("z=1e999&a=1", "'z'"),
        ("z=%FF&a=1", "'z'"),
    ],
)
def test_a_bad_query_is_named(http, plane, refusal, query, words):
    assert words in refusal(http.get(f"/predict?model={plane}&{query}"))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"rows": [{"z": 1}]}', "'a'"),
        ('{"rows": [{"z": 1, "a": 2, "z": 3}]}', "'z' is repeated"),
        ('{"rows": [{"z": Infinity, "a": 2}]}', "finite"),
        ('{"X": [[1e999, 2]]}', "finite"),
        ('{"X": [[1, 2, 3]]}', "3 columns"),
        ('{"X": [[1, [2]]]}', "'a'"),
        ('{"X": []}', "no rows"),
        ('{"rows": [{}]}', "no rows"),
        ('{"row": []}', "Did you mean 'rows'"),
        ("{}", "'X' or 'rows'"),
        ('{"X": ' + "[" * 5000 + "]" * 5000 + "}", "nested"),
        (json.dumps({"rows": [{"z": f"word {i}", "a": 1} for i in range(10_000)]}), "10,000"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_json_is_named(http, plane, refusal, body, words):
    assert words in refusal(http.post(f"/predict?model={plane}", content=body, headers=JSON))


def test_a_file_with_a_missing_or_repeated_name_is_refused(http, plane, refusal):
    assert "'a'" in refusal(http.post(f"/predict?model={plane}", content=b"z,b\n1,2\n"))
    assert "'z' is repeated" in refusal(http.post(f"/predict?model={plane}", content=b"z,a,z\n1,2,3\n"))


def test_lines_that_are_no_rows_are_reported(http, plane):
    reply = http.post(f"/predict?model={plane}", content=b"z,a\n1,2\n3,4\n5,6\n\nExported on Monday\n").json()
    assert len(reply["predictions"]) == 3
    assert "Exported" in reply["warnings"][0]


def test_an_unknown_model_is_404_unless_the_key_is_misspelt(keyed, http, refusal):
    assert "nope" in refusal(http.get("/predict?model=nope&x=1"), 404)
    assert "Did you mean 'model'" in refusal(http.get("/predict?modle=nope&x=1"))
    assert keyed.http.get("/predict?z=1&a=1", headers=keyed.full).json()["model"] == "default"


def test_types_come_from_the_model(http, shop):
    query = http.get("/predict", params={"model": shop, "size": "7", "area": "süd", "unit": "kg"}).json()
    assert query["predictions"] == pytest.approx([57], abs=1)
    assert http.post(f"/predict?model={shop}", json={"rows": [{"size": 7, "area": "süd"}]}).json() == query
    assert http.post(f"/predict?model={shop}", json={"X": [[7, "kg", "süd"]]}).json() == query
    assert http.post(f"/predict?model={shop}", content="area,size\nsüd,7\n".encode()).json() == query


def test_an_unseen_category_is_out_of_range_and_no_other_category(http, shop):
    areas = ["north", "süd", "east", "west"]
    reply = http.get("/predict", params={"model": shop, "size": [7] * 4, "area": areas}).json()
    assert reply["out_of_range"] == [False, False, False, True]
    assert reply["predictions"] == pytest.approx([7, 57, 107, 57], abs=0.1)  # their mean, for the new one


def test_only_a_far_row_is_out_of_range_and_its_interval_is_wider(http, plane):
    reply = http.get(f"/predict?model={plane}&z=5&a=5&z=100&a=5&interval=0.9").json()
    assert reply["out_of_range"] == [False, True]
    assert reply["lower"][0] < reply["predictions"][0] < reply["upper"][0]
    near, far = np.subtract(reply["upper"], reply["lower"])
    assert far > near


def test_a_result_at_the_edge_of_floating_point_is_never_null(http, plane):
    reply = http.get(f"/predict?model={plane}&z=1&a=1&z=1.7e308&a=-1.7e308&interval=0.9")
    assert reply.json()["out_of_range"] == [False, True]
    assert "null" not in reply.text


def test_features_called_model_or_interval_take_a_prefix(http, fit, refusal):
    rows = [{"model": i, "interval": i % 4, "y": i + i % 4} for i in range(16)]
    name = fit({"rows": rows}, target="y", method="svr")["model"]
    expected = http.post(f"/predict?model={name}&interval=0.5", json={"rows": rows[5:6]}).json()
    assert http.get(f"/predict?model={name}&x.model=5&x.interval=1&interval=0.5").json() == expected
    assert "'x.model'" in refusal(http.get(f"/predict?model={name}&x.interval=1"))


def test_a_large_batch_gives_the_same_bits_in_every_form(http, plane):
    X = np.random.default_rng(1).uniform(0, 10, (5000, 2))
    frame, path = pl.DataFrame(X, schema=["z", "a"]), f"/predict?model={plane}&interval=0.8"
    expected = http.post(path, content=frame.write_csv()).json()
    assert http.post(path, json={"X": X.tolist()}).json() == expected
    assert http.post(path, json={"rows": frame.to_dicts()}).json() == expected
    assert http.post(path, json={"X": X[:3].tolist()}).json()["predictions"] == expected["predictions"][:3]


def test_each_reply_matches_its_version_while_refits_succeed_and_fail(http, fit):
    def table(level):
        return {"X": list(range(8)), "y": [level + x % 2 / 100 for x in range(8)], "method": "svr"}

    def watch():
        seen = []
        while not done.is_set():
            seen.append(http.get("/predict?model=refitted&x=3").raise_for_status().json())
        return seen

    fit(table(1), name="refitted")
    done = threading.Event()
    diverging = {"method": "arrbfn", "params": {"learning_rate": 1e9, "epochs": 500, "tolerance": 0}}
    with ThreadPoolExecutor(1) as pool:
        watched = pool.submit(watch)
        try:
            fit(table(2), name="refitted")
            failed = http.post(
                "/fit?name=refitted&wait=240", json={**table(9), "y": [0, 5, 1, 9] * 2, **diverging}
            )
            fit(table(3), name="refitted")
        finally:
            done.set()
    assert failed.json()["status"] == "failed"
    assert len({reply["version"] for reply in watched.result()}) > 1
    assert all(round(reply["predictions"][0]) == reply["version"] for reply in watched.result())


@pytest.mark.parametrize(("path", "methods"), [("/predict", "GET, POST"), ("/models/a", "DELETE, GET, PUT")])
def test_a_405_names_every_method_of_the_path(http, path, methods):
    reply = http.patch(path)
    assert (reply.status_code, reply.headers["allow"]) == (405, methods)


def test_a_level_that_looks_like_a_list_is_one_row(http, fit):
    rows = [{"band": band, "y": y} for band, y in (("[0,10]", 1), ("[10,20]", 5))] * 6
    query = {"model": fit({"rows": rows}, target="y")["model"]}
    for band, expected in ("[10,20]", [5]), ('["[10,20]", "[0,10]"]', [5, 1]):
        reply = http.get("/predict", params=query | {"band": band})
        assert reply.json()["predictions"] == pytest.approx(expected, abs=0.3)
