"""The decorator for compiled loops, and their cache on disk."""

import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba and cache on disk. No fastmath: proofs rest on IEEE arithmetic."""
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that makes and returns no array, so needs no reference counts in its loops."""
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **options: bool) -> Function:
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    with suppress(RuntimeError):  # with no writable folder at all, each run compiles again
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own would serve old code after a callee in another file changed.

    It also writes an index before the code, so a run that stops in between leaves the index
    pointing at other code. Each entry therefore holds its own key.
    """

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _sources_digest(self._py_func.__module__)

    def _save_overload(self, sig: Any, data: Any) -> None:
        if self._impl.check_cachable(data):
            key = self._index_key(sig, data.codegen)
            with suppress(OSError):  # a full disk costs only the cache
                self._impl.locator.ensure_cache_path()
                self._cache_file.save(key, (key, self._impl.reduce(data)))

    def _load_overload(self, sig: Any, target_context: Any) -> Any:
        key = self._index_key(sig, target_context.codegen())
        entry = self._cache_file.load(key)
        return self._impl.rebuild(target_context, entry[1]) if entry and entry[0] == key else None


@cache
def _sources_digest(module: str) -> str:
    """Of all that a module's kernels can compile in: its text, constants and imported kernels."""
    parts = [Path(inspect.getfile(sys.modules[module])).read_bytes().hex()]
    for value in vars(sys.modules[module]).values():
        if isinstance(value, int | float):
            parts.append(repr(value))
        elif is_jitted(value) and value.__module__ != module:
            parts.append(_sources_digest(value.__module__))
        elif inspect.ismodule(value) and _is_ours(value.__name__):
            parts.append(_sources_digest(value.__name__))
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("verifier", "forest_encodings")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and _is_ours(started.data["dispatcher"].py_func.__module__):
            self.given = True
            logging.getLogger("verifier").warning("Compiling on first use; later runs skip this.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
