from contextlib import closing

import numpy as np
import pytest
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

X = np.array([[8.0, 1.0], [2.0, 6.0]])


@pytest.fixture(scope="module")
def client(server):
    with closing(triton.InferenceServerClient(server.url.removeprefix("http://"))) as opened:
        yield opened


@pytest.fixture(scope="module")
def expected(http, plane):
    return http.post(f"/predict?model={plane}&interval=0.9", json={"X": X.tolist()}).json()


def tensor(name, values, **options):
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, **options)


def test_health_and_metadata(client, shop):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["name"] == "rsvr"
    ready = [client.is_model_ready(*model) for model in [(shop,), (shop, "1"), (shop, "2"), ("nope",)]]
    assert ready == [True, True, False, False]
    metadata = client.get_model_metadata(shop, "1")
    assert [(each["name"], each["datatype"]) for each in metadata["inputs"]] == [
        ("size", "FP64"),
        ("area", "BYTES"),
    ]
    assert (metadata["versions"], metadata["outputs"][0]["name"]) == (["1"], "predictions")


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "int64", "uint8"])
@pytest.mark.parametrize("copies", [1, 100])
def test_one_matrix_on_the_client_defaults(client, plane, expected, dtype, copies):
    result = client.infer(
        plane, [tensor("anything", np.tile(X, (copies, 1)).astype(dtype))], request_id="r-1"
    )
    assert result.as_numpy("predictions").tolist() == expected["predictions"] * copies
    assert not result.as_numpy("out_of_range").any()
    assert [result.get_response()[key] for key in ("id", "model_name", "model_version")] == [
        "r-1",
        plane,
        "1",
    ]


def test_inputs_bind_by_name_and_may_mix_json_with_bytes(client, plane, expected):
    inputs = [tensor("a", X[:, 1:], binary_data=False), tensor("z", X[:, 0])]
    outputs = [triton.InferRequestedOutput("upper"), triton.InferRequestedOutput("lower", binary_data=False)]
    result = client.infer(
        plane, inputs, "1", outputs, parameters={"interval": 0.9}, request_compression_algorithm="gzip"
    )
    assert [result.as_numpy(name).tolist() for name in ("lower", "upper")] == [
        expected["lower"],
        expected["upper"],
    ]
    assert result.as_numpy("predictions") is None


@pytest.mark.parametrize("binary_data", [True, False])
def test_text_inputs(client, http, shop, binary_data):
    area = tensor("area", np.array([["süd"], ["east"]], dtype=object), binary_data=binary_data)
    result = client.infer(shop, [area, tensor("size", np.array([[3.0], [4.0]]))])
    by_query = http.get(f"/predict?model={shop}&area=süd&size=3&area=east&size=4").json()
    assert result.as_numpy("predictions").tolist() == by_query["predictions"]


@pytest.mark.parametrize("data", [X.tolist(), X.ravel().tolist()])
def test_plain_json_gets_plain_json(http, plane, expected, data):
    body = {"inputs": [{"name": "x", "shape": [2, 2], "datatype": "FP64", "data": data}]}
    output = http.post(f"/v2/models/{plane}/infer", json=body).json()["outputs"][0]
    assert output == {
        "name": "predictions",
        "datatype": "FP64",
        "shape": [2],
        "data": expected["predictions"],
    }


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([("z", X[:, 0])], "'a'"),
        ([("z", X[:, 0]), ("z", X[:, 1])], "'z' is repeated"),
        ([("z", X[:, 0]), ("a", X[:1, 1])], "lengths"),
        ([("z", X), ("a", X)], "shape"),
        ([("x", np.ones((2, 3)))], "3 columns"),
        ([("x", X * np.inf)], "'z'"),
        ([("x", np.tile(X, (100, 1)) * np.inf)], "'z'"),
    ],
)
def test_the_client_gets_the_message(client, plane, inputs, words):
    with pytest.raises(InferenceServerException, match=words):
        client.infer(plane, [tensor(*each) for each in inputs])


@pytest.mark.parametrize(
    ("datatype", "size", "tail", "words"),
    [
        ("FP64", 16, bytes(8), "8 bytes left"),
        ("FP64", 16, bytes(20), "no input claims"),
        ("FP64", 12, bytes(12), "no whole number"),
        ("FP64", 8, bytes(8), "declares [1, 2]"),
        ("BYTES", 6, b"\xff\0\0\0ab", "cut short"),
        ("BYTES", 5, b"\1\0\0\0\xff", "UTF-8"),
    ],
)
def test_broken_binary_tensors(http, plane, refusal, datatype, size, tail, words):
    head = f'{{"inputs": [{{"name": "x", "shape": [1, 2], "datatype": "{datatype}", '
    head += f'"parameters": {{"binary_data_size": {size}}}}}]}}'
    headers = {"Inference-Header-Content-Length": str(len(head))}
    reply = http.post(f"/v2/models/{plane}/infer", content=head.encode() + tail, headers=headers)
    assert words in refusal(reply, 400, "error")


def test_every_refusal_has_the_protocol_shape(http, keyed, refusal):
    assert "nope" in refusal(http.post("/v2/models/nope/infer", json={}), 404, "error")
    assert "Bearer" in refusal(keyed.http.get("/v2"), 401, "error")
    assert "'x'" in refusal(http.get("/v2?x=1"), key="error")


def test_a_gap_means_the_same_in_json_and_in_bytes(client, plane):
    gappy = np.array([[8.0, np.nan]])
    in_json, in_bytes = (
        client.infer(plane, [tensor("x", gappy, binary_data=binary)]).as_numpy("predictions")
        for binary in (False, True)
    )
    assert in_json.tolist() == in_bytes.tolist() == [pytest.approx(85, abs=10)]


def test_what_kserves_client_sends(http, plane, expected):
    inputs = [{"name": "x", "shape": [2, 2], "datatype": "FP64", "data": X.ravel().tolist()}]
    reply = http.post(f"/v2/models/{plane}/infer", json={"id": "1", "model_name": plane, "inputs": inputs})
    assert reply.json()["outputs"][0]["data"] == expected["predictions"]
