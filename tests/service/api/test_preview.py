import io
from datetime import timedelta

import polars as pl

FILE = "Tag;Preis;Ort;Menge\n" + "".join(
    f"{day:02}.03.2024;1.{day:03},50;0{day % 3}123;{day % 7}\n" for day in range(1, 21)
)


def columns(reply):
    return {each["name"]: (each["use"], each["cells"][0].replace("\xa0", " ")) for each in reply["columns"]}


def test_cells_are_shown_as_the_fit_will_read_them(http):
    reply = http.post("/preview", content=FILE).json()
    assert (reply["rows"], reply["target"], reply["time"], reply["problem"]) == (20, "Menge", "Tag", None)
    found = columns(reply)
    assert [found[name] for name in ("Tag", "Preis", "Ort")] == [
        ("time", "1 Mar 2024"),
        ("number", "1001.5"),
        ("category", "01123"),
    ]
    assert "'Ort' is read as a category" in " ".join(reply["warnings"])


def test_choices_apply_unless_their_column_is_gone(http):
    query = {"target": "gone", "ignore": ["Preis", "gone"], "types": '{"Ort": "number"}', "group": "gone"}
    found = columns(http.post("/preview", params=query, content=FILE).json())
    assert (found["Preis"], found["Ort"]) == (("ignore", "1.001,50"), ("number", "1123"))


def test_a_table_that_a_fit_would_refuse_is_still_shown(http):
    reply = http.post("/preview?target=b", content="a,b\n1,red\n2,blue\n3,green\n").json()
    assert "'b' must hold finite numbers" in reply["problem"]
    assert columns(reply) == {"a": (None, "1"), "b": (None, "red")}


def test_a_last_column_of_durations_is_shown(http):
    lengths = [timedelta(hours=row % 5) for row in range(20)]
    pl.DataFrame({"y": range(20), "length": lengths}).write_parquet(file := io.BytesIO())
    reply = http.post("/preview", content=file.getvalue()).json()
    assert (reply["target"], columns(reply)["length"]) == ("y", ("number", "0"))
