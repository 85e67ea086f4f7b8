"""The model file: a zip of `model.json` and the arrays that it names, as raw little-endian float64."""

import dataclasses
import io
import json
import zipfile
import zlib
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import FitError, InputError, TooLargeError
from rsvr.core.model.model import Model
from rsvr.core.tables import Limits, parse_json

FORMAT_VERSION = 1

_DOCUMENT = "model.json"
_DEFAULT_LIMITS = Limits()


def dump_model(model: Model) -> bytes:
    arrays: dict[str, bytes] = {}
    document = {"format": "rsvr", "version": FORMAT_VERSION, "model": _pack(model, "arrays", arrays)}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {_DOCUMENT: json.dumps(document, allow_nan=False).encode(), **arrays}.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # no timestamp: one model, one file
    return file.getvalue()


def load_model(data: bytes, limits: Limits = _DEFAULT_LIMITS) -> Model:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.max_bytes:
                raise TooLargeError(f"The model file unpacks to more than {limits.max_bytes:,} bytes.")
            members = {member.filename: archive.read(member) for member in archive.infolist()}
        document = parse_json(members.get(_DOCUMENT, b"{}"))
        if not isinstance(document, dict) or document.get("format") != "rsvr":
            raise ValueError(f"it holds no {_DOCUMENT} of rsvr's")
        if document["version"] != FORMAT_VERSION:
            raise InputError(
                f"The model file has the format version {document['version']!r:.40}, but this release reads "
                f"version {FORMAT_VERSION}. Open it with the release that wrote it, or a later one."
            )
        model: Model = _unpack(Model, document["model"], members)
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"This is not a valid rsvr model file: {error!s:.300}") from error
    return model


def _pack(value: Any, path: str, arrays: dict[str, bytes]) -> Any:
    if isinstance(value, np.ndarray):
        if not np.isfinite(value).all():
            raise FitError("The model's numbers overflow. Rescale the columns that are very large or small.")
        arrays[path] = value.astype("<f8").tobytes()
        return {"file": path, "shape": value.shape}
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {name: _pack(getattr(value, name), f"{path}/{name}", arrays) for name in names}
    if isinstance(value, tuple):
        return [_pack(item, f"{path}/{index}", arrays) for index, item in enumerate(value)]
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else value


def _unpack(kind: Any, packed: Any, members: dict[str, bytes]) -> Any:
    """Build a `kind` as its annotations say: the file has no say in which classes are made."""
    if kind == Floats:
        # Taken out, so that a file cannot multiply its size by naming one array many times.
        array = np.frombuffer(members.pop(packed["file"]), "<f8").reshape(packed["shape"]).astype(float)
        if not array.ndim or not np.isfinite(array).all():
            raise ValueError(f"{packed['file']} is not an array of finite numbers")
        return array
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        kinds = get_type_hints(kind)
        return kind(**{name: _unpack(kinds[name], packed[name], members) for name in kinds})
    if get_origin(kind) is tuple:
        return tuple(_unpack(get_args(kind)[0], item, members) for item in packed)
    if get_origin(kind) is UnionType:
        by_fields = {frozenset(get_type_hints(option)): option for option in get_args(kind)}
        return _unpack(by_fields[frozenset(packed)], packed, members)
    return TypeAdapter(kind).validate_python(packed)
