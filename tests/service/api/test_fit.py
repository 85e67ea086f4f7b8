import gzip
import io
import json
import zlib

import numpy as np
import polars as pl
import pytest

LINE = {"X": list(range(12)), "y": [2 * x + x % 2 / 10 for x in range(12)]}
ROWS = [{"x": x, "y": y} for x, y in zip(LINE["X"], LINE["y"], strict=True)]
CSV = pl.DataFrame(ROWS).write_csv().encode()
METHODS = ["auto", "svr", "rsvr", "arrbfn"]


def parquet():
    file = io.BytesIO()
    pl.DataFrame(ROWS).write_parquet(file)
    return file.getvalue()


@pytest.fixture
def predict(http):
    def predict_(job, X, **query):
        return http.post("/predict", params={"model": job["model"], **query}, json={"X": X}).json()

    return predict_


@pytest.fixture
def flagged(http):
    return lambda job: sorted(
        row["row"] for row in http.get(f"/models/{job['model']}/outliers").json()["rows"]
    )


@pytest.fixture(scope="module")
def line(fit):
    return fit(LINE, method="svr")


FORM_TYPE = {"Content-Type": "application/x-www-form-urlencoded"}
BODIES = {
    "rows": {"json": {"rows": ROWS}},
    "bare rows": {"json": ROWS},
    "no type": {"content": CSV},
    "curl --data-binary": {"content": CSV, "headers": FORM_TYPE},
    "curl -d with JSON": {"content": json.dumps(LINE), "headers": FORM_TYPE},
    "form": {"files": {"file": ("t.csv", CSV)}, "data": {"target": "y", "weight": "", "params": "{}"}},
    "chunked": {"content": [CSV[:9], CSV[9:]]},
    "gzip file": {"content": gzip.compress(CSV)},
    "gzip twice over": {
        "content": gzip.compress(CSV[:20]) + gzip.compress(CSV[20:]),
        "headers": {"Content-Encoding": "gzip"},
    },
    "deflated JSON": {
        "content": zlib.compress(json.dumps(LINE).encode()),
        "headers": {"Content-Encoding": "deflate", "Content-Type": "application/json; charset=utf-8"},
    },
    "parquet": {"content": parquet()},
    "JSON lines": {"content": "\n".join(json.dumps({"y": row["y"], "x": row["x"]}) for row in ROWS)},
}


@pytest.mark.parametrize("form", BODIES)
def test_every_form_of_body_gives_the_same_model(http, line, predict, form):
    reply = http.post("/fit?name=forms&target=y&method=svr&wait=240", **BODIES[form])
    assert reply.status_code == 201, reply.text
    assert reply.headers["location"] == f"/jobs/{reply.json()['id']}"
    assert predict(reply.json(), [2.5])["predictions"] == predict(line, [2.5])["predictions"]


def test_options_mean_the_same_in_a_query_a_form_and_json(http):
    rows = [{"a": i, "b": i % 3, "c": -i, "w": 1 + i % 2, "y": i + i % 3} for i in range(15)]
    file = pl.DataFrame(rows).write_csv()
    plain = {"name": "options", "target": "y", "method": "svr", "features": ["a", "b"], "weight": "w"}
    nested = {"params": {"C": 7}, "types": {"b": "category"}}
    text = {**plain, **{key: json.dumps(value) for key, value in nested.items()}}
    requests = [
        {"json": {"rows": rows, **plain, **nested}, "params": {"wait": 240}},
        {"content": file, "params": {**text, "wait": 240}},
        {"files": {"file": ("t.csv", file.encode())}, "data": text, "params": {"wait": 240}},
    ]
    versions = [http.post("/fit", **request).json()["version"] for request in requests]
    first, *others = (http.get(f"/models/options:{version}").json() for version in versions)
    assert (first["features"], first["params"]["C"], first["method"]) == (["a", "b"], 7, "svr")
    assert [other["metrics"] for other in others] == [first["metrics"]] * 2


@pytest.mark.parametrize(
    "test", [{"X": [1.5, 2.5], "y": [3, 5]}, {"rows": [{"x": 1.5, "y": 3}, {"x": 2.5, "y": 5}]}]
)
def test_test_rows_are_measured_and_do_not_steer(fit, line, predict, test):
    job = fit({**LINE, "test": test}, method="svr")
    assert (job["metrics"]["measured_on"], job["metrics"]["rows"]) == ("test", 2)
    assert predict(job, [4.2])["predictions"] == predict(line, [4.2])["predictions"]


def test_a_form_takes_test_rows_as_a_second_file(http):
    files = {"file": ("t.csv", CSV), "test": ("u.gz", gzip.compress(b"y,x\n3,1.5\n5,2.5\n"))}
    job = http.post("/fit?name=two-files&wait=240", files=files, data={"target": "y", "method": "svr"}).json()
    assert (job["metrics"]["measured_on"], job["metrics"]["rows"]) == ("test", 2)


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"content": CSV}, "'target'. The columns are 'x', 'y'"),
        ({"content": CSV, "params": {"target": "yy"}}, "Did you mean 'y'"),
        ({"content": CSV, "params": {"tagret": "y"}}, "Did you mean 'target'"),
        ({"content": CSV, "params": {"target": ["x", "y"]}}, "'target' is given more than once"),
        ({"content": CSV, "params": {"target": "y", "params": "{C: 1}"}}, "'params' must be a JSON object"),
        ({"content": b""}, "no data"),
        ({"files": {"file": ("t.csv", CSV), "tset": ("u.csv", CSV)}}, "one in 'test'"),
        ({"files": {"file": ("t.csv", CSV), "test": ("u.csv", b"")}, "data": {"target": "y"}}, "In 'test'"),
        ({"files": {"data": ("t.csv", CSV)}}, "'file'"),
        ({"files": {"file": ("t.csv", CSV)}, "data": {"taget": "y"}}, "Did you mean 'target'"),
        ({"content": b"junk", "headers": {"Content-Type": "multipart/form-data; boundary=b"}}, "form"),
        ({"content": CSV, "headers": {"Content-Encoding": "gzip"}}, "Content-Encoding"),
        ({"content": gzip.compress(CSV)[:-9], "headers": {"Content-Encoding": "gzip"}}, "cut short"),
        ({"json": {**LINE, "metod": "svr"}}, "Did you mean 'method'"),
        ({"json": {**LINE, "wait": 5}}, "Unknown option 'wait'"),
        ({"json": {**LINE, "method": "lasso"}}, "'method'"),
        ({"json": {**LINE, "params": {"epsilom": 1}}}, "Did you mean 'epsilon'? Known: kernel, tau"),
        ({"json": {**LINE, "params": {"tau": -1}}}, "'params.tau': Input should be greater than 0"),
        ({"json": {**LINE, "name": "a/b"}}, "name"),
        ({"json": {**LINE, "name": "a"}, "params": {"name": "b"}}, "'name' has one value in the query"),
        ({"json": {**LINE, "rows": ROWS}}, "either 'X' or 'rows'"),
        ({"json": {"X": [1, 2]}}, "'y'"),
        ({"json": {"X": [1, 2, 3], "y": [1, 2]}}, "lengths"),
        ({"json": {"X": [[1, 2], [3]], "y": [1, 2]}}, "row 1"),
        ({"json": {**LINE, "weights": [0] * 12}}, "weights"),
        ({"json": {**LINE, "weights": [-1] + [1] * 11}}, "weights"),
        ({"json": {**LINE, "test": {"X": [[1, 2]], "y": [1]}}}, "In 'test'"),
        ({"json": {**LINE, "test": {"row": []}}}, "Did you mean 'rows'"),
        ({"json": {**LINE, "x" * 100_000: 1}}, "Unknown option"),
        ({"json": "text"}, "JSON object"),
        ({"json": LINE, "params": {"wait": "nan"}}, "'wait'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_stores_nothing(http, refusal, request_, words):
    before = http.get("/jobs?limit=0").json()["total"]
    assert words in refusal(http.post("/fit", **request_))
    assert http.get("/jobs?limit=0").json()["total"] == before


def test_a_wide_table_takes_a_width_for_each_feature(http, fit):
    X = np.random.default_rng(0).normal(size=(20, 300))
    job = fit(
        {"X": X.tolist(), "y": X[:, 0].tolist(), "method": "svr", "params": {"tau": list(range(20, 320))}}
    )
    assert http.get(f"/models/{job['model']}").json()["params"]["tau"] == list(range(20, 320))


def test_a_diverging_fit_fails_with_the_job_and_stores_no_model(http):
    params = {"learning_rate": 1e9, "epochs": 500, "tolerance": 0}
    reply = http.post("/fit?wait=240&name=diverged", json={**LINE, "method": "arrbfn", "params": params})
    assert (reply.status_code, reply.json()["status"]) == (422, "failed")
    assert "learning_rate" in reply.json()["error"]
    assert http.get("/models/diverged").status_code == 404


def test_a_refit_at_the_edge_of_floating_point_leaves_a_model_that_serves(http, fit):
    name, x = fit(LINE, method="svr")["model"], np.linspace(0, 6, 30)
    job = http.post(f"/fit?wait=240&name={name}", json={"X": (x * 1e307).tolist(), "y": x.tolist()}).json()
    assert http.get(f"/predict?model={name}&x=1").json()["version"] == (job["version"] or 1)


@pytest.mark.parametrize("kernel", ["gaussian", "matern", "tanh", "bspline", "linear"])
def test_a_huge_c_on_badly_scaled_columns_ends(fit, predict, kernel):
    u, v, noise = np.random.default_rng(0).normal(size=(3, 80))
    X, y = np.c_[1e5 + 1e4 * u, 1e-3 + 2e-4 * v].tolist(), (np.sin(u) + v + noise / 10).tolist()
    job = fit({"X": X, "y": y, "params": {"kernel": kernel, "C": 1e6}})
    assert np.isfinite(predict(job, X)["predictions"]).all()


@pytest.mark.parametrize("method", METHODS)
def test_units_do_not_change_the_fit(fit, predict, method):
    x, asked = np.linspace(0, 6, 40), np.array([1.0, 2.5, 4.0])
    small = fit({"X": x.tolist(), "y": (0.001 * np.sin(x)).tolist()}, method=method)
    large = fit({"X": (500 * x + 1e4).tolist(), "y": (1e6 * np.sin(x)).tolist()}, method=method)
    in_large_units = 1e9 * np.array(predict(small, asked.tolist())["predictions"])
    assert predict(large, (500 * asked + 1e4).tolist())["predictions"] == pytest.approx(
        in_large_units, abs=1e4
    )


def test_one_wild_row_among_noiseless_ones(fit, predict, flagged):
    job = fit({"X": list(range(1, 17)), "y": [*range(1, 16), 1000]})
    assert predict(job, [16])["predictions"] == pytest.approx([16], abs=0.1)
    assert flagged(job) == [15]


def test_a_target_that_is_mostly_one_value_and_a_noiseless_line(fit, flagged):
    assert flagged(fit({"X": list(range(30)), "y": [90 if i % 10 == 4 else 4 for i in range(30)]})) == [
        4,
        14,
        24,
    ]
    assert flagged(fit({"X": list(range(30)), "y": list(range(30))})) == []


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([1, 2, 3, 4, 5, 6], [7] * 6),
        ([[i, 5] for i in range(6)], list(range(6))),
        ([1, 2], [3, 4]),
        ([1, 1, 1, 2, 2, 2], [3, 3, 3, 4, 4, 4]),
        (np.random.default_rng(0).normal(size=(4, 9)).tolist(), [1, 2, 3, 4]),
    ],
    ids=["constant target", "constant column", "two rows", "repeated rows", "more columns than rows"],
)
def test_degenerate_tables_give_a_sensible_model(fit, predict, X, y):
    job = fit({"X": X, "y": y})
    assert all(min(y) - 1 <= value <= max(y) + 1 for value in predict(job, X, interval=0.9)["predictions"])
    if len(set(y)) == 1:
        assert job["metrics"]["model"]["r2"] is None


def test_stray_text_is_missing_up_to_a_tenth_and_a_category_past_it(fit):
    rows = [{"level": "ERR" if i == 3 else i / 2, "code": ["1", "2", "3b"][i % 3], "y": i} for i in range(30)]
    warnings = fit({"rows": rows}, target="y", method="svr")["warnings"]
    assert any("'level'" in warning and "ERR" in warning for warning in warnings)
    assert any("'code'" in warning and "categor" in warning for warning in warnings)


def test_rows_of_no_weight_change_nothing_and_keep_their_numbers(fit, predict, flagged):
    x = np.arange(40.0)
    y = np.sin(x / 6) + 0.02 * (-1) ** x + 9 * (x == 25)
    weighted = fit({"X": x.tolist(), "y": y.tolist(), "weights": [0] * 10 + [1] * 30})
    cut = fit({"X": x[10:].tolist(), "y": y[10:].tolist()})
    assert predict(weighted, [20.5])["predictions"] == predict(cut, [20.5])["predictions"]
    assert flagged(cut) == [15]
    assert flagged(weighted) == [25]


def test_a_run_of_shifted_rows_is_flagged(fit, flagged, public_data):
    job = fit(content=(public_data / "natural/belgian_phones.csv").read_bytes(), target="calls")
    assert set(flagged(job)) >= set(range(14, 20))


def test_uneven_noise_widens_the_intervals_and_flags_little(fit, predict, flagged, public_data):
    job = fit(content=(public_data / "natural/mcycle.csv").read_bytes(), target="accel")
    reply = predict(job, [6, 33], interval=0.9)
    calm, noisy = np.subtract(reply["upper"], reply["lower"])
    assert noisy > 2 * calm
    assert len(flagged(job)) <= 0.02 * 133
