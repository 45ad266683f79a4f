import errno
import os

import pytest
from sklearn.tree import DecisionTreeClassifier

from verifier import InputError, check, convert, verify
from verifier.equivalence import certifying
from verifier.support.extras import require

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


def test_a_missing_extra_is_named():
    with pytest.raises(InputError, match=r'pip install "\.\[onnx\]"'):
        require("a_library_that_is_absent", "onnx")
