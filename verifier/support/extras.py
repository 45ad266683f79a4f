"""Optional libraries."""

from importlib import import_module
from typing import Any

from forest_encodings.errors import InputError


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {module}, which is not installed; "
            f'run pip install ".[{extra}]" in the forest-verifier checkout'
        ) from error
