"""Reading and writing users' files."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from forest_encodings.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def reading(path: PathLike, what: str) -> Iterator[None]:
    """Turn any failure to parse `path` into one line that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}; check the path") from error
    except Exception as error:  # parsers raise all kinds on damaged bytes
        reason = str(error).strip().partition("\n")[0][:160] or type(error).__name__
        raise InputError(f"{path}: not readable as {what} ({reason}); save it again") from error


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that replaces `path` once it is whole, and leaves nothing behind otherwise."""
    target = Path(path)
    draft = target.parent / f".{target.name}.{secrets.token_hex(4)}.part"
    try:
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from error


def check_output(path: PathLike, suffixes: tuple[str, ...], *inputs: object) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    target = Path(path)
    if target.suffix.lower() not in suffixes:
        raise InputError(f"{path}: unknown file type; use a name ending in {' or '.join(suffixes)}")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist; create it first")
    paths = (Path(given) for given in inputs if isinstance(given, str | os.PathLike))
    if any(given.resolve() == target.resolve() for given in paths):
        raise InputError(f"{path} is also an input; choose another name for the output")
