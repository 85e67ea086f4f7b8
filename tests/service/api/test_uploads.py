import pytest


@pytest.mark.parametrize("last", [6.5, "6.5"])
def test_a_long_list_predicts_alike_in_every_form(http, plane, last):
    X = [*([row % 9, row / 4000] for row in range(20_000)), [2, last]]
    rows = [{"a": a, "z": z} for z, a in X]
    csv = "z,a\n" + "".join(f"{z},{a}\n" for z, a in X)
    expected = http.post(f"/predict?model={plane}", content=csv).json()["predictions"]
    assert len(expected) == len(X)
    for route, body in [
        ("predict", {"X": X}),
        ("predict", {"rows": rows}),
        ("predict", rows),
        ("invocations", {"dataframe_records": rows}),
        ("invocations", {"instances": rows}),
        ("invocations", {"dataframe_split": {"columns": ["z", "a"], "data": X}}),
    ]:
        reply = http.post(f"/{route}?model={plane}", json=body)
        assert reply.is_success, (route, reply.text)
        assert reply.json()["predictions"] == expected
