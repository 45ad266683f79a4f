"""A network as plain data, which both file formats hold: a JSON header and named arrays."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, row_of_each_entry
from forest_encodings.errors import InputError
from forest_encodings.forest import check_votes
from forest_encodings.network import Activation, Layer, Network
from forest_encodings.readout import Readout, Votes
from verifier.support.text import json_value

PRODUCER, VERSION = "forest-verifier", 1


def header_of(network: Network) -> str:
    readout = network.readout
    classes = None if readout.classes is None else [json_value(c) for c in readout.classes]
    return json.dumps(
        {
            "version": VERSION,
            "n_features": int(network.n_features),
            "feature_names": network.feature_names,
            "cast": network.cast,
            "masked": network.masked,
            "classes": classes,
            "labelled": bool(readout.labelled),
            "sum_type": readout.dtype,
            "divisor": float(readout.divisor),
            "cut": None if readout.cut is None else float(readout.cut),
        }
    )


def arrays_of(network: Network) -> dict[str, Array]:
    groups = {
        "first": network.first,
        "second": network.second,
        "output": network.votes,
        "activation": network.activation,
    }
    arrays = {
        f"{prefix}_{field}": array
        for prefix, group in groups.items()
        for field, array in group._asdict().items()  # type: ignore[attr-defined]
    }
    return arrays | {"output_bias": network.readout.start, "output_offset": network.readout.offset}


def restore(header_text: str, arrays: Mapping[str, Array]) -> Network:
    """The network that the data describes. Nothing is taken on trust: it may have been edited."""
    header = json.loads(header_text)
    if header["version"] != VERSION:
        raise InputError(f"network format {header['version']} is not known; upgrade the package")

    def numbers(name: str) -> Array:
        array = np.ascontiguousarray(arrays[name], dtype=np.float64)
        _require(array.ndim == 1 and bool(np.isfinite(array).all()), name, "finite numbers")
        return array

    def sparse(prefix: str, index: str, n_rows: int, width: int) -> tuple[Array, Array, Array]:
        start, column = arrays[f"{prefix}_start"], arrays[f"{prefix}_{index}"]
        values = numbers(f"{prefix}_{'value' if prefix == 'output' else 'weight'}")
        _check_sparse(prefix, start, column, len(values), n_rows, width)
        return start.astype(np.int64), column.astype(np.int32), values

    readout = _readout(header, numbers("output_bias"), numbers("output_offset"))
    n_features, masked, names = header["n_features"], header["masked"], header["feature_names"]
    described = isinstance(n_features, int) and 0 < n_features <= 10_000_000
    described &= isinstance(masked, bool) and header["cast"] in ("float32", "float64")
    _require(described and (names is None or len(names) == n_features), "header", "the inputs")
    bias = numbers("first_bias")
    first = Layer(*sparse("first", "source", len(bias), n_features * (1 + masked)), bias)
    bias = numbers("second_bias")
    second = Layer(*sparse("second", "source", len(bias), len(first.bias)), bias)
    votes = Votes(*sparse("output", "score", len(bias), readout.n_scores))
    check_votes(votes, readout)
    keys = votes.score + readout.n_scores * row_of_each_entry(votes.start)
    order = np.argsort(keys, kind="stable")
    _require(bool((np.diff(keys[order]) > 0).all()), "output_score", "a score once per unit")
    votes = Votes(votes.start, votes.score[order], votes.value[order])
    activation = Activation(*(numbers(f"activation_{field}") for field in Activation._fields))
    pieces = len(activation.breakpoints) + 1 == len(activation.slope) == len(activation.intercept)
    _require(pieces and bool((np.diff(activation.breakpoints) > 0).all()), "activation", "pieces")
    names = names and tuple(map(str, names))
    return Network(
        first, second, votes, activation, readout, n_features, header["cast"], masked, names
    )


def _readout(header: dict[str, Any], start: Array, offset: Array) -> Readout:
    classes, cut, dtype = header["classes"], header["cut"], header["sum_type"]
    n_scores = 1 if classes is None or cut is not None else len(classes)
    fits = len(start) == len(offset) == n_scores > 0 and dtype in ("float32", "float64")
    fits &= cut is None or (len(classes) == 2 and not np.isnan(cut))
    _require(fits, "output_bias", "one value per score")
    _require(classes is None or len(set(classes)) == len(classes), "classes", "distinct labels")
    return Readout(
        floats.nearest(start, dtype),
        floats.nearest(offset, dtype),
        None if classes is None else np.array(classes),
        dtype,
        float(floats.nearest(header["divisor"], dtype)),
        None if cut is None else float(cut),
        labelled=bool(header["labelled"]),
    )


def _check_sparse(
    name: str, start: Array, column: Array, size: int, n_rows: int, width: int
) -> None:
    whole = start.dtype.kind in "iu" and column.dtype.kind in "iu"
    sized = whole and start.shape == (n_rows + 1,) and column.shape == (size,)
    ordered = sized and start[0] == 0 and start[-1] == size and (start[1:] >= start[:-1]).all()
    _require(bool(ordered), f"{name}_start", "where each unit's weights begin")
    _require(size == 0 or 0 <= column.min() <= column.max() < width, name, f"indices below {width}")


def _require(holds: bool, name: str, content: str) -> None:
    if not holds:
        raise InputError(f"the network's {name} must hold {content}; see docs/networks.md")
