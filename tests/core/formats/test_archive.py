import io
import json
import zipfile

import numpy as np
import pytest

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.formats.archive import dump_model, load_model
from rsvr.core.options import FitOptions
from rsvr.core.tables import Limits, table_from_columns
from rsvr.core.training import train

X = np.linspace(0, 6, 40)
TABLE = table_from_columns(
    {"x": X, "kind": ["a", "b"] * 20, "y": np.sin(X) + np.cos(9 * X) / 9 + (X[7] == X)}
)


@pytest.fixture(scope="module")
def file():
    return dump_model(train(TABLE, FitOptions(target="y")).model)


def edited(file, edit):
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    edit(document, members)
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize("method", ["auto", "svr", "rsvr", "arrbfn"])
def test_a_loaded_model_gives_the_same_bits(method):
    model = train(TABLE, FitOptions(target="y", method=method)).model
    loaded, rows = load_model(dump_model(model)), model.encoding.encode(TABLE)
    np.testing.assert_array_equal(loaded.predict(rows, 0.9), model.predict(rows, 0.9))
    np.testing.assert_array_equal(loaded.score(TABLE).score, model.score(TABLE).score)
    assert dump_model(loaded) == dump_model(model)


def test_an_unknown_format_version_is_refused(file):
    with pytest.raises(InputError, match="format version 4"):
        load_model(edited(file, lambda document, _: document.update(version=4)))


def shorten_weights(document, members):
    weights = document["model"]["start"]["weights"]
    members[weights["file"]] = members[weights["file"]][8:]
    weights["shape"][0] -= 1


def blank_weights(document, members):
    weights = document["model"]["start"]["weights"]
    members[weights["file"]] = np.full(weights["shape"], np.nan).tobytes()


def move_a_noise_curve(document, _):
    curves = document["model"]["judge"]["noise"]["level"]["curves"]
    curves["99"] = curves.popitem()[1]


def zero_widths(document, members):
    tau = document["model"]["start"]["tau"]
    members[tau["file"]] = np.zeros(tau["shape"]).tobytes()


@pytest.mark.parametrize(
    "edit",
    [
        shorten_weights,
        blank_weights,
        zero_widths,
        lambda document, _: document["model"]["encoding"]["columns"].pop(),
        lambda document, _: document["model"]["start"]["kernel"].update(name="cubic"),
        lambda document, _: document["model"]["function"].update(members=[]),
        lambda document, _: document["model"]["function"]["members"][0].update(networks=[]),
        lambda document, _: document["model"]["judge"]["noise"]["mixture"]["above"]["faults"].update(
            share=2.0
        ),
        lambda document, _: document["model"]["judge"]["noise"]["mixture"].update(degrees=1e308),
        lambda document, _: document["model"]["judge"]["noise"]["level"].update(typical=1e308),
        lambda document, _: document["model"]["judge"]["link"].update(kind="curve"),
        lambda document, _: document["model"]["judge"].update(usual=[1]),
        move_a_noise_curve,
        lambda document, _: document.pop("model"),
    ],
)
def test_a_model_that_does_not_hold_together_is_refused(file, edit):
    with pytest.raises(InputError, match="not a valid rsvr model file"):
        load_model(edited(file, edit))


def test_a_damaged_file_is_refused_or_loads_unchanged(file):
    rng = np.random.default_rng(0)
    for place in rng.integers(len(file), size=200):
        damaged = file[:place] + bytes([file[place] ^ rng.integers(1, 256)]) + file[place + 1 :]
        for data in (damaged, file[:place]):
            try:
                model = load_model(data)
            except InputError:
                continue
            assert dump_model(model) == file


def test_a_file_that_unpacks_past_the_limit_is_refused(file):
    with pytest.raises(TooLargeError):
        load_model(file, Limits(max_bytes=1000))


@pytest.mark.parametrize("compression", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_compression_whose_reads_have_no_bound_is_refused(compression):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", compression) as archive:
        archive.writestr("model.json", "{}")
    with pytest.raises(InputError, match="stored or deflated"):
        load_model(packed.getvalue())


def test_the_size_in_memory_counts_category_levels():
    names = [f"{number:01000}x" for number in range(20)]
    table = table_from_columns({"x": X, "kind": names * 2, "y": np.sin(X)})
    model = train(table, FitOptions(target="y", method="svr", types={"kind": "category"})).model
    assert model.nbytes > 20 * 1000 * 2
