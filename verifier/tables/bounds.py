"""Bounds on features, from a JSON file or the same structure in Python."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from verifier.support.files import read_limited, reading, unique_keys
from verifier.tables.cells import positions_of

_DEFAULT = "*"
_KINDS = ("real", "integer", "binary")
_KEYS = {"low": "min", "lower": "min", "high": "max", "upper": "max", "nan": "missing"}
_FORMS = 'write [min, max], "binary", "integer" or {"min", "max", "integer", "missing"}'

Range = tuple[float, float, bool, bool]  # low, high, missing, integer


def read_bounds(bounds: Any, accepts: Domain, feature_names: Sequence[str] | None) -> Domain:
    """The inputs of `accepts` within the bounds. A feature without any is every finite number."""
    if isinstance(bounds, str | os.PathLike):
        with reading(bounds, "JSON bounds"):
            document = json.loads(read_limited(Path(bounds)), object_pairs_hook=unique_keys)
            return read_bounds(document, accepts, feature_names)
    if not isinstance(bounds, Domain):
        ranges = _per_feature(bounds, accepts.n_features, feature_names)
        bounds = Domain("float64", *map(np.array, zip(*ranges, strict=True)))
    domain = accepts.within(bounds)
    for feature in np.flatnonzero(domain.low > domain.high).tolist():
        name = repr(feature_names[feature]) if feature_names else feature
        kind = "whole number" if domain.integer[feature] else f"{domain.dtype} value"
        raise InputError(f"the bounds of feature {name} hold no {kind} to check; widen them")
    return domain


def _per_feature(bounds: Any, n_features: int, names: Sequence[str] | None) -> list[Range]:
    if not isinstance(bounds, Mapping):
        if not isinstance(bounds, list | tuple | np.ndarray) or len(bounds) != n_features:
            raise InputError(f"bounds must name features, or list a range for all {n_features}")
        return [_range(entry, position) for position, entry in enumerate(bounds)]
    ranges = [_range(bounds.get(_DEFAULT), _DEFAULT)] * n_features
    keys = [key for key in bounds if key != _DEFAULT]
    known = list(names or ())
    if all(str(key).isdigit() and key not in known for key in keys):
        known = [str(position) for position in range(n_features)]
    known = known or [f"x{position}" for position in range(n_features)]
    for key, position in zip(keys, positions_of([*map(str, keys)], known, "bounds"), strict=True):
        ranges[position] = _range(bounds[key], key)
    return ranges


def _range(entry: Any, feature: object) -> Range:
    fields = _fields(entry)
    kind = str(fields.pop("type", "real")).strip().lower()
    limit = float(np.finfo(np.float64).max)
    low, high = (0.0, 1.0) if kind == "binary" else (-limit, limit)
    try:
        given = fields.pop("min", None), fields.pop("max", None)
        low, high = (d if v is None else float(v) for v, d in zip(given, (low, high), strict=True))
    except (TypeError, ValueError, OverflowError):
        low = np.nan
    missing, integer = fields.pop("missing", False), fields.pop("integer", kind != "real")
    typed = isinstance(missing, bool) and isinstance(integer, bool) and kind in _KINDS
    if fields or not typed or np.isnan([low, high]).any():
        raise InputError(f"the bounds of {feature!r} are {entry!r}; {_FORMS}")
    return low, high, missing, integer


def _fields(entry: Any) -> dict[str, Any]:
    if entry is None:
        return {}
    if isinstance(entry, Mapping):
        return {_KEYS.get(str(key).lower(), str(key).lower()): v for key, v in entry.items()}
    if isinstance(entry, list | tuple | np.ndarray) and len(entry) == 2:
        return {"min": entry[0], "max": entry[1]}
    return {"type": entry}
