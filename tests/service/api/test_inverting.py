import gzip

import pytest


@pytest.fixture(scope="module")
def line(fit):
    x = [step / 2 for step in range(20)]
    return fit({"X": x, "y": [1 + 2 * each + (-1) ** i / 10 for i, each in enumerate(x)]})["model"]


def test_each_target_gets_a_value_with_bounds_or_null(http, line):
    wide, narrow = (
        http.get(f"/models/{line}:1/inverse?target=9&target=1000&interval={share}").json()
        for share in (0.99, 0.5)
    )
    assert wide["values"] == [pytest.approx(4, abs=0.05), None]
    assert wide["lower"][0] < narrow["lower"][0] < wide["values"][0] < narrow["upper"][0] < wide["upper"][0]
    assert (wide["lower"][1], wide["upper"][1], wide["version"]) == (None, None, 1)


def test_readings_come_in_a_body_too(http, line):
    expected = http.get(f"/models/{line}/inverse?target=9.5&target=1000&interval=0.8").json()
    for request in [
        {"json": {"target": [9.5, 1000]}},
        {"json": {"target": [9.5, None]}},
        {"content": b"sample;Y\na;9,5\nb;\n"},
        {"content": gzip.compress(b"y\n9.5\n1000\n")},
        {"content": b'{"target": [9.5, 1000]' + b" " * 600_000 + b"}"},  # which a reader opens
    ]:
        assert http.post(f"/models/{line}/inverse?interval=0.8", **request).json() == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "'target'"),
        ({"target": 9}, "must be a list"),
        ({"target": []}, "no rows"),
        ({"target": ["high"]}, "'high'"),
        ({"target": [[9, 9]]}, "finite numbers"),
        ({"target": [9], "interval": 90}, "interval"),
    ],
)
def test_a_bad_body_is_refused(http, line, refusal, body, words):
    assert words in refusal(http.post(f"/models/{line}/inverse", json=body))


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("", "target"),
        ("target=high", "target"),
        ("target=inf", "target"),
        ("target=1&interval=90", "interval"),
        ("target=1&interval=0.9&interval=0.8", "more than once"),
    ],
)
def test_a_bad_query_is_refused(http, line, refusal, query, words):
    assert words in refusal(http.get(f"/models/{line}/inverse?{query}"))


def test_several_places_and_several_features_are_refused(http, fit, plane, refusal):
    bowl = fit({"X": list(range(-10, 11)), "y": [x * x for x in range(-10, 11)]})["model"]
    assert "several places" in refusal(http.get(f"/models/{bowl}/inverse?target=30"))
    assert "one number feature" in refusal(http.get(f"/models/{plane}/inverse?target=30"))


def test_the_predict_key_reads_curves_but_adds_no_rows(keyed, refusal):
    reply = keyed.http.get("/models/default/inverse?target=1", headers=keyed.predicting)
    assert "one number feature" in refusal(reply)
    assert keyed.http.post("/models/default/rows", headers=keyed.predicting).status_code == 403
