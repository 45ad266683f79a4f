"""Reading and writing users' files."""

import csv
import io
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from forest_encodings.arrays import Array
from forest_encodings.errors import InputError

PathLike = str | os.PathLike[str]
#: For a file, and for what it unpacks to.
MAX_BYTES = 2**31 - 1
_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[None]:
    """Turn any failure to parse `path` into one line that names the file."""
    try:
        with np.errstate(all="ignore"):  # damaged numbers are refused, with no warning before
            yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}; check the path") from error
    except Exception as error:  # parsers raise all kinds on damaged bytes
        reason = str(error).strip().partition("\n")[0][:160] or type(error).__name__
        reason = f"no entry {reason}" if isinstance(error, KeyError) else reason
        raise InputError(f"{path}: not readable as {what} ({reason}); save it again") from error


def check_bytes(size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(f"it holds more than the limit of {limit:,} bytes; use a smaller file")


def read_limited(path: Path, limit: int = MAX_BYTES) -> bytes:
    check_bytes(path.stat().st_size, limit)
    return path.read_bytes()


def archive_members(path: PathLike) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
        return archive.namelist()


def read_arrays(path: PathLike) -> dict[str, Array]:
    """An .npz file of plain arrays."""
    archive_members(path)
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. Left alone, a repeated key would silently hide one of its values."""
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"the key {key!r} stands twice; keep one entry for it")
        mapping[key] = value
    return mapping


@contextmanager
def saving(path: PathLike) -> Iterator[None]:
    """Turn a failure to write `path` into one line."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"cannot write {path}: {reason}; choose another place") from error


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that replaces `path` once it is whole, and leaves nothing behind otherwise."""
    target = Path(path).resolve()
    draft = draft_beside(target)
    with saving(path):
        try:
            with _nameless_file(target.parent) or draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
                if not draft.exists():  # any `src_dir_fd` makes Python follow the link
                    os.link(_OPEN_FILES / str(file.fileno()), draft, src_dir_fd=file.fileno())
            with suppress(OSError):
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def draft_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")


def _nameless_file(folder: Path) -> BinaryIO | None:
    """Linux frees such a file even after `kill -9`. Other systems, and NFS, have none."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def write_text(path: PathLike, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def write_csv(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    write_text(path, text.getvalue())


def check_output(path: PathLike | None, suffixes: tuple[str, ...], *inputs: object) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    if path is None:
        return
    target = Path(path).resolve()
    if Path(path).suffix.lower() not in suffixes or target.is_dir():
        raise InputError(f"cannot write {path}: name a file that ends in {' or '.join(suffixes)}")
    check_parent(path)
    paths = (Path(given) for given in inputs if isinstance(given, str | os.PathLike))
    if any(given.resolve() == target for given in paths):
        raise InputError(f"{path} is also an input; choose another name for the output")


def check_parent(path: PathLike) -> None:
    folder = Path(path).resolve().parent
    if not folder.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist; create it first")
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write {path}: its folder is read-only; choose another place")
