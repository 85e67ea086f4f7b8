"""The graph reads a cell as `predict` does, or else gives NaN."""

import random
import re
import unicodedata
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest

from rsvr.core.features.levels import PLAIN_LETTERS
from rsvr.core.formats.onnx import to_onnx
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns
from rsvr.core.tables.cells import LETTER_CASES, MISSING_MARKS
from rsvr.core.training import train

ZONES = ["Europe/Berlin", "Europe/London", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kolkata", "UTC"]
LEVELS = [
    ["true", "false"],
    ["Yes", "no", ""],
    ["north", "South West", "St. Gallen", "None"],
    ["1", "2", "-3", "007", "2.5"],
    ["mW", "MW", "a7", "Inc.", ""],
    ["Köln", "Straße", "москва", "東京"],
    [f"unit {number}" for number in range(20)],
]
OTHER_TEXT = ["yes", "NO", "true", "False", "1", "0", "7", "never seen", "Zürich", "South West Coast"]
WRITERS = {
    "offset": lambda moment: moment.isoformat(),
    "no zone": lambda moment: f"{moment:%F %T}",
    "Z": lambda moment: f"{moment.astimezone(UTC):%FT%T}Z",
    "+00:00": lambda moment: moment.astimezone(UTC).isoformat(),
    "minutes": lambda moment: moment.isoformat(" ", "minutes"),
    "fraction": lambda moment: moment.replace(microsecond=250_000).isoformat(),
    "date": lambda moment: f"{moment:%F}",
    "missing": lambda moment: "",
}


def fitted(columns, **options):
    return train(table_from_columns(columns), FitOptions(target="y", **options)).model


def exported(model, columns):
    feed = {name: np.asarray(columns[name]).reshape(-1, 1) for name in model.encoding.features}
    return onnxruntime.InferenceSession(to_onnx(model)).run(None, feed)[0][:, 0]


def predicted(model, columns):
    return model.predict(model.encoding.encode(table_from_columns(columns))).values


def respelled(text, rng):
    if rng.random() < 0.2:
        text = "".join(rng.choice([letter.lower(), letter.upper()]) for letter in text)
    text = rng.choice([str, *LETTER_CASES])(text) + rng.choice(["", "", "", ".", ".0", ".000"])
    spaces = ["", "", " ", " " * 9]
    return rng.choice(spaces) + text.replace(" ", " " + rng.choice(spaces)) + rng.choice(spaces)


def disguised(text, rng):
    """`predict` sees through these, and the graph need not."""
    wide = "".join(chr(ord(letter) + 0xFEE0) if "!" <= letter <= "~" else letter for letter in text)
    return rng.choice([wide, unicodedata.normalize("NFD", text), f"\t{text}", f"{text}\u00a0", f"{text}\r\n"])


@pytest.mark.parametrize("seed", range(30))
def test_random_models_zones_and_spellings_give_what_predict_does(seed):
    rng = random.Random(seed)
    zone = ZoneInfo(ZONES[seed % len(ZONES)])
    levels = LEVELS[seed % len(LEVELS)]
    form = ["offset", "no zone", "frame", "Z", "offset"][seed % 5]
    start = datetime(rng.randrange(1995, 2030), rng.randrange(1, 13), 1, tzinfo=UTC)
    step = timedelta(hours=rng.choice([5, 17, 65]))

    moments = [(start + row * step).astimezone(zone) for row in range(120)]
    kinds = [levels[row % len(levels)] for row in range(120)]
    loads = [rng.random() for _ in moments]
    y = [
        np.sin(moment.hour / 4) + (moment.weekday() > 4) + levels.index(kind) % 3 + load + rng.gauss(0, 0.1)
        for moment, kind, load in zip(moments, kinds, loads, strict=True)
    ]
    if rng.random() < 0.5:
        moments[7] = None
        loads[9] = np.nan
    when = pl.Series(moments) if form == "frame" else [each and WRITERS[form](each) for each in moments]
    options = {"method": "svr", "params": {"kernel": rng.choice(["gaussian", "linear", "exponential"])}}
    training = {"when": when, "kind": kinds, "load": loads, "y": y}
    model = fitted(training, types={"kind": "category"}, **(options if seed % 4 else {}))
    assert model.encoding.features == ["when", "kind", "load"]

    asked = [start + step * rng.uniform(-200, 400) for _ in range(300)]
    # An hour either side of each change of the clock is written twice, or never.
    edges = [edge for stretch in model.encoding.columns[0].stretches for edge in stretch[:2]] or [0]
    asked += [datetime.fromtimestamp(rng.choice(edges) + 900 * rng.randint(-9, 9), UTC) for _ in range(200)]
    zones = [zone] * 8 + [*map(ZoneInfo, ZONES)]
    asked = [moment.replace(microsecond=0).astimezone(rng.choice(zones)) for moment in asked]
    texts = [levels, levels, OTHER_TEXT, sorted(MISSING_MARKS)]
    columns = {
        "when": [rng.choice([*WRITERS.values()])(moment) for moment in asked],
        "kind": [respelled(rng.choice(rng.choice(texts)), rng) for _ in asked],
        "load": [rng.choice([rng.random(), rng.random(), np.nan, -9999.0]) for _ in asked],
    }
    is_plain = np.array([text.isascii() or text.strip()[0].isalpha() for text in columns["kind"]])
    for row in range(0, len(asked), 10):
        columns["kind"][row] = disguised(columns["kind"][row], rng)
        is_plain[row] = False

    answers = exported(model, columns)
    answered = is_plain | ~np.isnan(answers)
    np.testing.assert_allclose(answers[answered], predicted(model, columns)[answered], rtol=0, atol=1e-6)


def test_plain_letters_hide_no_other_spelling():
    letters = re.findall(f"[{PLAIN_LETTERS}]", "".join(map(chr, range(0x10000))))
    assert unicodedata.is_normalized("NFKC", "".join(letters))
    assert [letter for letter in letters if letter not in (letter.lower(), letter.lower().upper())] == []


def log(write):
    moments = [datetime(2024, 1, 1, tzinfo=ZoneInfo("Europe/Berlin")) + timedelta(day) for day in range(60)]
    load = np.random.default_rng(0).uniform(size=60)
    y = load + np.arange(60) / 30
    return {"when": [*map(write, moments)], "site": ["north", "south"] * 30, "load": load, "y": y}


@pytest.fixture(scope="module")
def zoneless():
    return fitted(log(WRITERS["no zone"]), method="svr")


@pytest.mark.parametrize(
    "cell",
    [{"when": text} for text in ("2023-02-29", "2100-02-29", "2024-04-31", "03/04/2024", "1704067200")]
    + [{"site": "ｎｏｒｔｈ"}, {"load": np.inf}],
    ids=str,
)
def test_a_cell_that_the_graph_cannot_read_gives_nan_in_its_row_alone(zoneless, cell):
    row = {"when": "2000-02-29", "site": "north", "load": 0.5}
    answers = exported(zoneless, {name: [value, cell.get(name, value)] for name, value in row.items()})
    assert np.isnan(answers).tolist() == [False, True]


def test_a_date_is_not_taken_as_a_number_whose_zone_is_unknown(zoneless):
    with pytest.raises(Exception, match="Unexpected input data type"):
        exported(zoneless, {"when": [1.7e9], "site": ["north"], "load": [0.5]})


def test_no_rows_give_no_predictions(zoneless):
    none = np.array([], dtype=object)
    assert len(exported(zoneless, {"when": none, "site": none, "load": []})) == 0


@pytest.mark.parametrize(
    ("write", "ask", "described"),
    [
        (WRITERS["no zone"], WRITERS["no zone"], "on the same clock as the training rows"),
        (WRITERS["offset"], WRITERS["offset"], "with its offset from UTC"),
        (datetime.timestamp, datetime.timestamp, "Unix seconds"),
        (lambda moment: int(f"{moment:%Y%m%d}"), WRITERS["date"], "ISO 8601"),
    ],
    ids=["no zone", "offset", "seconds", "digits"],
)
def test_each_input_says_what_it_takes(write, ask, described):
    model = fitted(log(write), method="svr", types={"when": "time"})
    when, site, load = (each.doc_string for each in onnx.load_from_string(to_onnx(model)).graph.input)
    assert described in when
    assert "'north', 'south'" in site
    assert "A number" in load
    np.testing.assert_allclose(exported(model, log(ask)), predicted(model, log(write)), rtol=0, atol=1e-6)
