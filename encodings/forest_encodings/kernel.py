"""The decorator for compiled loops."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba and cache on disk. No fastmath: proofs rest on IEEE arithmetic."""
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that makes and returns no array, so needs no reference counts in its loops."""
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **options: bool) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # with no writable folder at all, each run compiles again
        compiled.enable_caching()
    return cast(Function, compiled)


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
