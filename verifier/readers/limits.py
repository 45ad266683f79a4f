"""Sizes past which a model is refused, so that a damaged count cannot exhaust memory."""

from forest_encodings.errors import InputError

MAX_FEATURES = 100_000
#: Comparing two models takes a number for each pair of classes.
MAX_CLASSES = 2_000
#: Over all of a scikit-learn model's tests on categories, the categories that each one routes.
MAX_CATEGORY_ROUTES = 50_000_000
#: onnxruntime builds its trees by recursion.
MAX_ONNX_DEPTH = 10_000


def check_size(count: int, limit: int, what: str) -> int:
    if not 0 < count <= limit:
        raise InputError(f"the model has {count:,} {what}; between 1 and {limit:,} are supported")
    return count


def check_intact(holds: object, fault: str) -> None:
    if not holds:
        raise InputError(f"{fault}; the model is damaged, so save it again")
