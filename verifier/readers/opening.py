"""Picks the reader for a model: by a file's first bytes, or by a live object's library."""

import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from forest_encodings.errors import InputError
from forest_encodings.forest import Forest
from forest_encodings.network import Network
from verifier.networks.npz_file import load_network
from verifier.networks.stored import PRODUCER
from verifier.readers import forest_json
from verifier.readers.saved import SavedLightGBM, SavedXGBoost
from verifier.readers.source import Source, own_source
from verifier.support.arguments import check_choice
from verifier.support.files import archive_members, check_bytes, reading

Vote = Literal["soft", "hard"]

_ONNX_START = b"\x08"  # protobuf's tag for the first field, ir_version
_XGBOOST_STARTS = (b"{L", b'{"learner"')
_UTF8_MARK = b"\xef\xbb\xbf"


def open_model(model: Any, vote: Vote = "soft") -> Source:
    """Open a path or a live model. `vote="hard"` changes only forests that average their trees."""
    check_choice(vote, "the vote", get_args(Vote))
    if not isinstance(model, str | os.PathLike):
        return _open_object(model, vote)
    # Some damage shows only when the model's own library runs it.
    naming_file = reading(model, "a model")
    source = naming_file(lambda: _open_object(_load(Path(model)), vote))()
    return replace(source, read=naming_file(source.read), predict=naming_file(source.predict))


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(4096)
    if not start:
        raise InputError("the file is empty; save the model again")
    check_bytes(path.stat().st_size)
    if start.startswith(b"PK"):
        return _load_zip(path)
    if start.startswith(_ONNX_START):
        from verifier.readers.onnx.protobuf import parse_model

        return parse_model(path.read_bytes())
    if start.startswith(_XGBOOST_STARTS):
        return SavedXGBoost(path.read_bytes())
    if start.removeprefix(_UTF8_MARK).lstrip().startswith(b"{"):
        return _load_json(path.read_bytes())
    if start.startswith((b"tree\n", b"tree\r\n")):
        return SavedLightGBM(path.read_bytes().decode())
    from verifier.readers.pickles import load_pickle

    return load_pickle(path)


def _load_zip(path: Path) -> Any:
    members = archive_members(path)
    if "format.npy" in members:
        return load_network(path)
    if "schema.json" in members:
        from verifier.readers.pickles import load_skops

        return load_skops(path)
    raise InputError("this archive is neither a saved network nor a skops file; see docs/models.md")


def _load_json(data: bytes) -> Any:
    document = json.loads(data)
    if document.get("format") == forest_json.FORMAT:
        return forest_json.read_forest(document)
    if "learner" in document:
        return SavedXGBoost(data)
    raise InputError(
        "this JSON is neither a saved forest nor an XGBoost model; write it with save_model"
    )


def _open_object(model: Any, vote: Vote) -> Source:
    """Libraries are told by a type's module, so a user's subclass is refused: it may predict
    differently."""
    if isinstance(model, Source):
        return model
    if isinstance(model, Forest | Network):
        return own_source(model)
    library = type(model).__module__.partition(".")[0]
    if library == "sklearn":
        from verifier.readers.scikit_learn import open_estimator

        return open_estimator(model, partial(_open_object, vote=vote), hard=vote == "hard")
    if library == "xgboost" or isinstance(model, SavedXGBoost):
        from verifier.readers.xgboost.model import open_xgboost

        return open_xgboost(model)
    if library == "lightgbm" or isinstance(model, SavedLightGBM):
        from verifier.readers.lightgbm.model import open_lightgbm

        return open_lightgbm(model)
    if type(model).__name__ == "ModelProto":
        return _open_onnx(model)
    raise InputError(f"{type(model).__name__} is not a supported model; see docs/models.md")


def _open_onnx(model: Any) -> Source:
    if model.producer_name == PRODUCER:
        from verifier.networks.onnx_file import exported_network
        from verifier.readers.onnx.runtime import predictor

        network = exported_network(model)
        return Source("ONNX network", (network.cast,), lambda _: network, predictor(model))
    from verifier.readers.onnx.graph import open_graph

    return open_graph(model)
