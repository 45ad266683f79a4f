"""Compiled code on disk must never be stale, and never be needed."""

import errno
import importlib
import sys

import pytest
from numba.core import caching

from forest_encodings.kernel import _sources_digest

CALLEE = """
from forest_encodings.kernel import kernel
@kernel
def inner():
    return {}
"""
CALLER = """
from forest_encodings.kernel import kernel
from callee import inner
@kernel
def outer():
    return inner()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """As in a new process: the result of a kernel in one file, and whether it was cached."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "caller.py").write_text(CALLER)

    def call(callees_result):
        (tmp_path / "callee.py").write_text(CALLEE.format(callees_result))
        _sources_digest.cache_clear()
        importlib.invalidate_caches()
        outer = importlib.import_module("caller").outer
        found = outer(), bool(outer.stats.cache_hits)
        del sys.modules["caller"], sys.modules["callee"]
        return found

    return call


def test_a_change_to_a_callee_is_seen(run):
    assert [run(1), run(1), run(2)] == [(1, False), (1, True), (2, False)]


def test_a_full_disk_costs_only_the_cache(run, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert run(1) == (1, False)
    (tmp_path / "caller.py").write_text(CALLER.replace("inner()", "inner() + 10"))
    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, "_save_data", full)
        assert run(1) == (11, False)
    assert run(1) == (11, False)  # though the index now points at the old code


def test_no_writable_folder_is_needed(run, monkeypatch):
    def read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    assert [run(1), run(1)] == [(1, False), (1, False)]
