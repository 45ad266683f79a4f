"""Picks the reader for a model: by a file's first bytes, or by a live object's library."""

import json
import os
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from forest_encodings.errors import InputError
from forest_encodings.forest import Forest
from forest_encodings.network import Network
from verifier.readers.source import Source, own_source
from verifier.support.extras import require
from verifier.support.files import reading

Vote = Literal["soft", "hard"]

_ONNX_START = b"\x08"  # protobuf's tag for the first field, ir_version


def open_model(model: Any, vote: Vote = "soft") -> Source:
    """Open a path or a live model. `vote="hard"` changes only forests that average their trees."""
    if vote not in ("soft", "hard"):
        raise InputError(f"vote is {vote!r}; choose 'soft' or 'hard'")
    if isinstance(model, str | os.PathLike):
        with reading(model, "a model"):
            return _open_object(_load(Path(model)), vote)
    return _open_object(model, vote)


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"PK"):
        return _load_zip(path)
    if start.startswith(_ONNX_START):
        return require("onnx", "onnx").load_model_from_string(path.read_bytes())
    if start.lstrip().startswith(b"{"):
        document = json.loads(path.read_bytes())
        if document.get("format") == "forest-verifier/forest":
            return import_module("verifier.readers.forest_json").read_forest(document)
    from verifier.readers.pickles import load_pickle

    return load_pickle(path)


def _load_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if "format.npy" in members:
        return import_module("verifier.networks.npz_file").load_network(path)
    if "schema.json" in members:
        from verifier.readers.pickles import load_skops

        return load_skops(path)
    raise InputError("this archive is neither a saved network nor a skops file; see docs/models.md")


def _open_object(model: Any, vote: Vote) -> Source:
    if isinstance(model, Source):
        return model
    if isinstance(model, Forest | Network):
        return own_source(model)
    if type(model).__module__.startswith("sklearn."):
        from verifier.readers.scikit_learn import open_estimator

        return open_estimator(model, hard=vote == "hard")
    if type(model).__name__ == "ModelProto" and model.producer_name == "forest-verifier":
        source: Source = import_module("verifier.networks.onnx_file").open_exported(model)
        return source
    raise InputError(f"{type(model).__name__} is not a supported model; see docs/models.md")
