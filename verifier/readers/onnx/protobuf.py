"""ONNX messages as Python values and numpy arrays."""

import math
import sys
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np

from forest_encodings.arrays import Array
from forest_encodings.errors import InputError
from verifier.readers.limits import check_intact
from verifier.support.extras import require

#: TensorProto.DataType: the numpy type, and the field that holds values that are not raw.
ELEMENT_TYPES: dict[int, tuple[Any, str]] = {
    1: (np.float32, "float_data"),
    2: (np.uint8, "int32_data"),
    6: (np.int32, "int32_data"),
    7: (np.int64, "int64_data"),
    8: (object, "string_data"),
    9: (np.bool_, "int32_data"),
    11: (np.float64, "double_data"),
}


def parse_model(data: bytes) -> Any:
    return _messages().ModelProto.FromString(data)


@cache
def _messages() -> Any:
    """onnx's generated classes alone: importing the package takes longer than most proofs."""
    package = None if "onnx" in sys.modules else find_spec("onnx")
    generated = (
        Path(package.origin).with_name("onnx_ml_pb2.py") if package and package.origin else None
    )
    spec = spec_from_file_location("onnx.onnx_ml_pb2", generated) if generated else None
    if not (generated and generated.is_file() and spec and spec.loader):
        return require("onnx", "onnx")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def element_type(code: int) -> Any:
    if code not in ELEMENT_TYPES:
        raise InputError(f"ONNX element type {code} is not supported; export with float or double")
    return ELEMENT_TYPES[code][0]


def tensor_array(tensor: Any) -> Array:
    dtype, shape = element_type(tensor.data_type), tuple(tensor.dims)
    listed = getattr(tensor, ELEMENT_TYPES[tensor.data_type][1])
    if dtype is object:
        values = np.array([text.decode() for text in listed], object)
    elif tensor.HasField("raw_data"):
        values = np.frombuffer(tensor.raw_data, np.dtype(dtype).newbyteorder("<"))
    else:
        values = np.array(listed[:], dtype)
    whole = min(shape, default=0) >= 0 and math.prod(shape) == len(values)
    check_intact(whole, f"the tensor {tensor.name!r} is cut short")
    return values.reshape(shape)


def attribute_value(attribute: Any) -> Any:
    """Lists of numbers come out as arrays, and lists of strings as lists of bytes."""
    kinds = type(attribute)
    match attribute.type:
        case kinds.FLOAT:
            return attribute.f
        case kinds.INT:
            return attribute.i
        case kinds.STRING:
            return attribute.s.decode()
        case kinds.TENSOR:
            return tensor_array(attribute.t)
        case kinds.FLOATS:
            return np.fromiter(attribute.floats[:], np.float32, len(attribute.floats))
        case kinds.INTS:
            return np.fromiter(attribute.ints[:], np.int64, len(attribute.ints))
        case kinds.STRINGS:
            return attribute.strings[:]
    raise InputError(f"the ONNX attribute {attribute.name!r} has a type that is not supported")
