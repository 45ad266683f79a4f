"""Writing and opening a certificate folder."""

import hashlib
import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np

from forest_encodings.arrays import Array
from forest_encodings.errors import InputError
from forest_encodings.evaluate import Model
from forest_encodings.forest import Forest
from verifier.support.files import (
    PathLike,
    check_parent,
    draft_beside,
    read_arrays,
    read_limited,
    saving,
)
from verifier.support.text import json_value, printable

FORMAT, VERSION = "forest-verifier/certificate", 1
MANIFEST, ARRAYS = "certificate.json", "arrays.npz"
_MAX_MANIFEST_BYTES = 50_000_000
_OWN_SUFFIXES = (".cnf", ".drat")

Draft = zipfile.ZipFile


class Written(NamedTuple):
    path: str
    #: Steps of the claim for which the folder holds no proof.
    asserted: tuple[str, ...]

    def __str__(self) -> str:
        rest = "".join(f"; only asserted: {step}" for step in self.asserted)
        return printable(f"Certificate written to {self.path}{rest}.")


def check_place(path: PathLike | None) -> None:
    """Only an empty folder or an earlier certificate may be replaced."""
    if path is None:
        return
    check_parent(path)
    folder = Path(path).resolve()
    if folder.exists():
        files = list(folder.iterdir()) if folder.is_dir() else [folder]
        ours = all(
            f.is_file() and (f.name in (MANIFEST, ARRAYS) or f.suffix in _OWN_SUFFIXES)
            for f in files
        )
        if files and not (ours and (folder / MANIFEST).is_file()):
            raise InputError(f"{path} holds other files than a certificate; choose a new folder")


@contextmanager
def drafting(path: PathLike, manifest: dict[str, Any], arrays: dict[str, Array]) -> Iterator[Draft]:
    """Collects formulas and proofs in a file without a name, so that a crash leaves nothing."""
    folder = Path(path).resolve()
    with saving(path), TemporaryFile(dir=folder.parent) as spool, Draft(spool, "w") as draft:
        yield draft
        content = {"format": FORMAT, "version": VERSION, **manifest}
        draft.writestr(MANIFEST, json.dumps(content, allow_nan=False) + "\n")
        with draft.open(ARRAYS, "w", force_zip64=True) as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)
        check_place(path)
        _put_in_place(draft, folder)


def _put_in_place(draft: Draft, folder: Path) -> None:
    new, old = draft_beside(folder), draft_beside(folder)
    try:
        draft.extractall(new)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)


def open_folder(folder: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"there is no {MANIFEST}; name the folder that --certificate wrote")
    manifest = json.loads(read_limited(folder / MANIFEST, _MAX_MANIFEST_BYTES))
    if manifest["format"] != FORMAT or manifest["version"] != VERSION:
        raise InputError(f"is not a certificate of format version {VERSION}; upgrade the package")
    return manifest, read_arrays(folder / ARRAYS)


def digest(model: Model) -> str:
    """SHA-256 of the model as read, so that it does not depend on how it was saved."""
    if isinstance(model, Forest):
        parts = [*model.trees, *astuple(model.accepts)[1:5]]
    else:
        parts = [*model.first, *model.second, *model.activation, model.masked]
    readout = model.readout
    parts += [*model.votes, readout.start, readout.offset, readout.divisor, readout.slack]
    parts += [readout.ordered, readout.skips_absent, np.nan if readout.cut is None else readout.cut]
    classes = None if readout.classes is None else [json_value(c) for c in readout.classes]
    hashed = hashlib.sha256(json.dumps([model.accepts.dtype, readout.dtype, classes]).encode())
    for part in parts:
        numbers = np.ascontiguousarray(part, "<f8")
        hashed.update(numbers.size.to_bytes(8, "little") + numbers.tobytes())
    return hashed.hexdigest()
