"""Optional libraries."""

from importlib import import_module
from typing import Any

from forest_encodings.errors import InputError

#: The readers are known to be right from these versions on. pip enforces them only with an extra.
OLDEST = {"lightgbm": (4, 6), "onnxruntime": (1, 28), "xgboost": (3, 1)}


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra brings it."""
    remedy = f'run pip install ".[{extra}]" in the forest-verifier checkout'
    try:
        library = import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"this needs {module}, which is not installed; {remedy}") from error
    if module in OLDEST and release_of(library) < OLDEST[module]:
        wanted = ".".join(map(str, OLDEST[module]))
        raise InputError(
            f"this needs {module} {wanted} or newer, not {library.__version__}; {remedy}"
        )
    return library


def release_of(library: Any) -> tuple[int, ...]:
    return tuple(int(part) for part in library.__version__.split(".")[:2])
