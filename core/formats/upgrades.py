"""One step for each released format, from its document to the next one's. Arrays are in place."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rsvr.core.common.arrays import LARGEST

Document = dict[str, Any]


def _from_format_1(model: Document) -> Document:
    """The numbers that are written here were constants of that release's code."""
    old, judge, summary = model["network"], model["judge"], model["summary"]
    parts, straight = old.get("parts", [old]), dict.fromkeys(("centre", "bend", "low", "high"), 0.0)
    first, width = parts[0], len(parts[0]["origin"])
    # Each part warped the features for itself, and all in the same way.
    zeros, is_warped = np.zeros(width), len(first["bend"]) > 0
    inputs = _kind(
        "inputs",
        width=width,
        regions=[],
        columns=np.arange(width, dtype=float),
        cap=np.full(width, LARGEST),
        origin=first["origin"] if is_warped else zeros,
        bend=first["bend"] if is_warped else zeros,
    )
    function = _kind(
        "function",
        inputs=inputs,
        networks=[_network(part | {"origin": zeros} if is_warped else part) for part in parts],
        products=[],
        drift=None,
        link=_kind("link", **old.get("link", straight)),
        bounds=[-LARGEST, LARGEST],
    )

    spread, mean, lengths = judge["spread"], summary["data"]["target_mean"], 2.0 ** np.arange(25)
    size = max(judge["reaches"][90] / 1.645, 0.5)  # of an error, in noise levels
    variances = size**2 * (1 / lengths + 1 / max(summary["data"]["rows_used"], 1))
    independent = _kind("curve", knots=np.log(lengths), values=np.log(variances) / 2)
    judge = _kind(
        "judge",
        domain=_kind("domain", **judge["domain"], columns=inputs["columns"], tolerance=0.05),
        link=_kind("link", **straight),
        usual=[mean - 4 * spread, mean + 4 * spread],
        sentinel_probability=0,
        zero_score=0,
        widening=_kind(
            "widening",
            posterior=None,
            per_remoteness=5 * spread,
            unseen_interval=1.25 * spread,
            unseen_verdict=0,
        ),
        persistence=_kind(
            "persistence", within_series=independent, across_series=independent, degrees=30, threshold=5
        ),
        noise=_noise(judge["noise"], judge["reaches"]),
        forecast=None,
        strangers=None,
    )
    dates = [
        each["name"] for each in model["encoding"]["columns"] if each["kind"] == "time" and not each["clock"]
    ]
    encoding = model["encoding"] | {"timeline": {"time": dates[0] if dates else None}}
    return _kind(
        "model",
        encoding=encoding,
        function=function,
        start=_network(model["start"]),
        judge=judge,
        summary=summary,
    )


def _from_format_2(model: Document) -> Document:
    """Its function becomes the only member of one."""
    old, judge = model["function"], model["judge"]
    member = _kind("member", **_only(old, "networks", "products", "link"), inputs=_unclipped(old["inputs"]))
    drift = old["drift"] and old["drift"] | {"link": old["link"], "dynamics": None}
    function = _kind("function", members=[member], drift=drift, changes=None, bounds=old["bounds"])
    posterior = judge["widening"]["posterior"]
    posterior = posterior and posterior | {"inputs": _unclipped(posterior["inputs"])}
    judge = judge | {
        "widening": judge["widening"] | {"posterior": posterior},
        "forecast": judge["forecast"] and judge["forecast"] | {"doubt": None},
        "new_groups": judge["strangers"] and judge["strangers"] | {"kind": "new_groups"},
    }
    return model | {"function": function, "judge": judge}


def _unclipped(inputs: Document) -> Document:
    count = len(inputs["columns"])
    return inputs | {"cosines": np.full(count, -1.0), "floor": np.full(count, -LARGEST)}


def _only(document: Document, *keys: str) -> Document:
    return {key: document[key] for key in keys}


def _network(old: Document) -> Document:
    return _kind("network", is_single=False, **old | {"kernel": _kind("kernel", **old["kernel"])})


def _noise(old: Document, margins: Any) -> Document:
    def side(faults: Document) -> Document:
        law = _kind("faults", **faults, degrees=4, broad_share=0.1, broad_size=faults["size"])
        return _kind("side", scale=1, least_score=3, faults=law, slip_share=0)

    mixture = old["mixture"]
    curve = _kind("curve", knots=np.r_[0:0.99:0.01, 0.99:0.9995:0.001], values=margins)
    curves = {each["source"]: _kind("curve", **each) for each in old["curves"]}
    return _kind(
        "noise",
        level=_kind("level", typical=old["typical"], floor=old["floor"], curves=curves),
        mixture=_kind(
            "mixture",
            degrees=mixture["degrees"],
            mode=0,
            below=side(mixture["below"]),
            above=side(mixture["above"]),
        ),
        below=curve,
        above=curve,
    )


def _kind(kind: str, /, **keys: Any) -> Document:
    return keys | {"kind": kind}


UPGRADES: dict[int, Callable[[Document], Document]] = {1: _from_format_1, 2: _from_format_2}
