import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.tree import DecisionTreeClassifier

from verifier import InputError, check, convert, verify
from verifier.equivalence import certifying
from verifier.support.extras import require
from verifier.support.files import write_text

TREE = DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])
FAILURES = [
    (OSError(errno.ENOSPC, "No space left on device"), InputError),
    (KeyboardInterrupt(), KeyboardInterrupt),
]


def raising(failure):
    def fail(*_):
        raise failure

    return fail


@pytest.mark.parametrize(("failure", "raised"), FAILURES)
def test_a_failed_write_keeps_the_old_file(failure, raised, tmp_path, monkeypatch):
    (tmp_path / "net.npz").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", raising(failure))
    with pytest.raises(raised):
        convert(TREE, tmp_path / "net.npz")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(("failure", "raised"), FAILURES)
def test_a_failed_certificate_keeps_the_old_one(failure, raised, tmp_path, monkeypatch):
    verify(TREE, certificate=tmp_path / "proof")
    monkeypatch.setattr(certifying, "write_refutation", raising(failure))
    with pytest.raises(raised):
        verify(TREE, vote="hard", certificate=tmp_path / "proof")
    assert [path.name for path in tmp_path.iterdir()] == ["proof"]
    assert "hard votes" not in check(tmp_path / "proof", TREE).claim


def test_an_interrupt_between_the_renames_keeps_the_old_certificate(tmp_path, monkeypatch):
    verify(TREE, certificate=tmp_path / "proof")
    renames = iter([Path.rename, raising(KeyboardInterrupt()), Path.rename])
    monkeypatch.setattr(Path, "rename", lambda *paths: next(renames)(*paths))
    with pytest.raises(KeyboardInterrupt):
        verify(TREE, vote="hard", certificate=tmp_path / "proof")
    assert [path.name for path in tmp_path.iterdir()] == ["proof"]
    assert "hard votes" not in check(tmp_path / "proof", TREE).claim


KILLED = """
import os, signal
from verifier.certificates.folder import drafting
from verifier.support.files import writing
with writing("old") as file, drafting("proof", {}, {}) as draft:
    file.write(bytes(100_000))
    draft.writestr("lemma.cnf", bytes(100_000))
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_kill_leaves_no_draft(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    assert (
        subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path).returncode == -signal.SIGKILL
    )
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("nameless", [True, False])
def test_a_replaced_file_keeps_its_links_and_permissions(nameless, tmp_path, monkeypatch):
    if not nameless:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    private, link = tmp_path / "private", tmp_path / "link"
    private.touch(0o600)
    link.symlink_to(private)
    write_text(link, "new")
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("new", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, private]


def test_a_read_only_folder_is_refused_before_the_search(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    run = cli("search", "--n", 11, "--trees", 3, "-o", tmp_path / "forest.json")
    assert (run.code, run.out) == (2, "")
    assert "read-only" in run.err


def test_a_missing_extra_is_named():
    with pytest.raises(InputError, match=r'pip install "\.\[onnx\]"'):
        require("a_library_that_is_absent", "onnx")
