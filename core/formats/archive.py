"""The model file: a zip of `model.json` and the arrays that it names, as raw little-endian float64."""

import io
import json
import zipfile
import zlib
from typing import Any

import numpy as np

from rsvr.core.common.errors import FitError, InputError, TooLargeError
from rsvr.core.formats.file_schema import MODEL, VERSION
from rsvr.core.formats.upgrades import UPGRADES
from rsvr.core.model.model import Model
from rsvr.core.tables import Limits, parse_json
from rsvr.core.tables.limits import DEFAULT_LIMITS

_DOCUMENT = "model.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, TypeError, ValueError)


def dump_model(model: Model) -> bytes:
    arrays: dict[str, bytes] = {}

    def stored(array: Any) -> dict[str, Any]:
        if not np.isfinite(array).all():
            raise ValueError("an array is not finite")
        arrays[name := f"arrays/{len(arrays)}"] = array.astype("<f8").tobytes()
        return {"file": name, "shape": array.shape}

    try:
        document = json.dumps(
            {"format": "rsvr", "version": VERSION, "model": MODEL.write(model)},
            allow_nan=False,
            default=stored,
        )
    except ValueError:
        raise FitError(
            "The model's numbers overflow. Rescale the columns that are very large or small."
        ) from None
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {_DOCUMENT: document.encode(), **arrays}.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # no timestamp: one model, one file
    return file.getvalue()


def load_model(data: bytes, limits: Limits = DEFAULT_LIMITS) -> Model:
    try:
        members = _unzipped(data, limits)
        document = parse_json(members.get(_DOCUMENT, b"{}"))
        if not isinstance(document, dict) or document.get("format") != "rsvr":
            raise ValueError(f"it holds no {_DOCUMENT} of rsvr's")
        if document["version"] not in (*UPGRADES, VERSION):
            raise InputError(
                f"The model file has the format version {document['version']!r:.40}, but this release reads "
                f"versions up to {VERSION}. Open it with the release that wrote it, or a later one."
            )
        written = _with_arrays(document["model"], members)
        for version in range(document["version"], VERSION):
            written = UPGRADES[version](written)
        model: Model = MODEL.read(written)
    except InputError:
        raise
    except (*_DAMAGE, AttributeError, ArithmeticError) as error:
        raise InputError(f"This is not a valid rsvr model file: {error!s:.300}") from error
    return model


def _unzipped(data: bytes, limits: Limits) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > limits.max_bytes:
            raise TooLargeError(f"The model file unpacks to more than {limits.max_bytes:,} bytes.")
        # Only with these does a read stop at the size that is asked for, whatever the member really holds.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("its members must be stored or deflated")
        return {member.filename: archive.open(member).read(member.file_size + 1) for member in members}


def _with_arrays(node: Any, members: dict[str, bytes]) -> Any:
    if isinstance(node, list):
        return [_with_arrays(item, members) if isinstance(item, dict) else item for item in node]
    if not isinstance(node, dict):
        return node
    if node.keys() != {"file", "shape"} or not isinstance(node["shape"], list):
        return {key: _with_arrays(value, members) for key, value in node.items()}
    # Taken out, so that a file cannot multiply its size by naming one array many times.
    return np.frombuffer(members.pop(node["file"]), "<f8").reshape(node["shape"] or [-1]).astype(float)
