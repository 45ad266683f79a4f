"""Picks the reader for a model."""

import os
import zipfile
from pathlib import Path
from typing import Any, Literal

from forest_encodings.errors import InputError
from forest_encodings.forest import Forest
from forest_encodings.network import Network
from verifier.readers.source import Source, own_source
from verifier.support.files import reading

Vote = Literal["soft", "hard"]


def open_model(model: Any, vote: Vote = "soft") -> Source:
    """Open a path or a live model. `vote="hard"` changes only forests that average their trees."""
    if vote not in ("soft", "hard"):
        raise InputError(f"vote is {vote!r}; choose 'soft' or 'hard'")
    if isinstance(model, str | os.PathLike):
        with reading(model, "a model"):
            return _open_object(_load(Path(model)), vote)
    return _open_object(model, vote)


def _load(path: Path) -> Any:
    from verifier.readers import pickles

    if zipfile.is_zipfile(path) and path.suffix.lower() == ".skops":
        return pickles.load_skops(path)
    return pickles.load_pickle(path)


def _open_object(model: Any, vote: Vote) -> Source:
    if isinstance(model, Source):
        return model
    if isinstance(model, Forest | Network):
        return own_source(model)
    if type(model).__module__.startswith("sklearn."):
        from verifier.readers.scikit_learn import open_estimator

        return open_estimator(model, hard=vote == "hard")
    raise InputError(f"{type(model).__name__} is not a supported model; see docs/models.md")
