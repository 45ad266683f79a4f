"""The decorator for compiled loops."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba and cache on disk. No fastmath: proofs rest on IEEE arithmetic."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that makes and returns no array, so needs no reference counts in its loops."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, started: Any) -> None:
        package = started.data["dispatcher"].py_func.__module__.partition(".")[0]
        if not self.given and package in ("verifier", "forest_encodings"):
            self.given = True
            logging.getLogger("verifier").warning("Compiling on first use; later runs skip this.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
