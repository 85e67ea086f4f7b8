"""The tensors of the Open Inference Protocol, in JSON and in its binary extension."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, SkipValidation

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import count, quote

Datatype = Literal[
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "BYTES",
]
Parameters = dict[str, bool | int | float | str | None]

_LENGTH_BYTES = 4


class Tensor(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    shape: list[NonNegativeInt] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: Parameters | None = None
    data: Annotated[list[Any] | None, SkipValidation] = None


def decode_tensors(tensors: list[Tensor], binary: memoryview) -> dict[str, NDArray[Any]]:
    """`binary` is what follows the JSON: the data of each tensor that has a `binary_data_size`, in order."""
    arrays = {}
    for tensor in tensors:
        if tensor.name in arrays:
            raise InputError(f"The input {quote(tensor.name)} is repeated.")
        size = (tensor.parameters or {}).get("binary_data_size")
        if size is None:
            values = _from_json(tensor)
        elif isinstance(size, int) and 0 <= size <= len(binary):
            values, binary = _from_bytes(tensor, binary[:size]), binary[size:]
        else:
            raise _fault(
                tensor, f"has a binary_data_size of {quote(size)}, with {count(len(binary), 'byte')} left"
            )
        if values.size == 0:
            raise _fault(tensor, "holds no values")
        if values.shape not in ((math.prod(tensor.shape),), tuple(tensor.shape)):  # flat, or as declared
            raise _fault(tensor, f"has data of the shape {list(values.shape)}, but declares {tensor.shape}")
        arrays[tensor.name] = values.reshape(tensor.shape)
    if binary:
        raise InputError(f"The body ends with {count(len(binary), 'byte')} that no input claims.")
    return arrays


def encode_tensor(name: str, values: NDArray[Any], binary: list[bytes] | None) -> dict[str, Any]:
    """The data goes into the JSON, or else is appended to `binary`."""
    datatype: Datatype = "BOOL" if values.dtype == np.bool_ else "FP64"
    tensor = {"name": name, "datatype": datatype, "shape": values.shape}
    if binary is None:
        return {**tensor, "data": values}
    binary.append(values.astype(_dtype(datatype), copy=False).tobytes())
    return {**tensor, "parameters": {"binary_data_size": values.nbytes}}


def _dtype(datatype: Datatype) -> np.dtype[Any]:
    return np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")


def _from_json(tensor: Tensor) -> NDArray[Any]:
    data: object = tensor.data
    if isinstance(data, np.ndarray):
        return data
    if not isinstance(data, list):
        raise _fault(tensor, "needs a list as its 'data'")
    try:
        return np.array(data, dtype=object)  # the model's columns say what each cell must be
    except ValueError:
        raise _fault(tensor, "has rows of different lengths") from None


def _from_bytes(tensor: Tensor, data: memoryview) -> NDArray[Any]:
    if tensor.datatype == "BYTES":
        return np.array(_texts(tensor, data), dtype=object)
    dtype = _dtype(tensor.datatype)
    if len(data) % dtype.itemsize:
        raise _fault(tensor, f"has {count(len(data), 'byte')}, which is no whole number of {tensor.datatype}")
    values = np.frombuffer(data, dtype)
    return values.astype(np.float64) if tensor.datatype == "FP16" else values


def _texts(tensor: Tensor, data: memoryview) -> list[str]:
    """Each item is a little-endian length, then that many bytes."""
    texts: list[str] = []
    end = 0
    while end < len(data):
        start = end + _LENGTH_BYTES
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise _fault(tensor, f"is cut short in item {len(texts)}")
        try:
            texts.append(str(data[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise _fault(tensor, f"is not UTF-8 in item {len(texts)}") from None
    return texts


def _fault(tensor: Tensor, what: str) -> InputError:
    return InputError(f"The input {quote(tensor.name)} {what}.")
