"""Sizes past which a model is refused, so that a damaged count cannot exhaust memory."""

from forest_encodings.errors import InputError

MAX_BYTES = 2**31 - 1
MAX_FEATURES = 100_000
MAX_CLASSES = 10_000
#: onnxruntime builds its trees by recursion.
MAX_ONNX_DEPTH = 10_000


def check_size(count: int, limit: int, what: str) -> int:
    if not 0 < count <= limit:
        raise InputError(f"the model has {count:,} {what}; between 1 and {limit:,} are supported")
    return count


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds more than {MAX_BYTES:,} bytes, which is the limit")


def check_intact(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(f"{fault}; the model is damaged, so save it again")
