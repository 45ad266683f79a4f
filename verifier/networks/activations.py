"""Choosing an activation, and the construction that goes with it."""

from collections.abc import Sequence

import numpy as np

from forest_encodings.arrays import Floats
from forest_encodings.errors import InputError
from forest_encodings.forest import Forest
from forest_encodings.network import ACTIVATIONS, HEAVISIDE, RELU, Activation, Network
from verifier.networks.build import heaviside_network, relu_network
from verifier.networks.on_rows import network_on_rows

#: A name, points written "x:y,x:y,x:y", or those points as pairs.
ActivationLike = str | Sequence[tuple[float, float]]


def derive_network(
    forest: Forest, activation: ActivationLike, rows: Floats | None, masked: bool
) -> Network:
    function = _parse(activation)
    if masked and not forest.accepts.missing.any():
        raise InputError("this model takes no missing values; leave out --missing")
    if function.same_as(HEAVISIDE):
        return heaviside_network(forest, masked)
    if function.same_as(RELU):
        return relu_network(forest, masked)
    if rows is None:
        raise InputError(f"activation {activation!r} works on a finite set only; add --data")
    return network_on_rows(forest, function, rows, masked)


def _parse(activation: ActivationLike) -> Activation:
    """Through the points, with the first and last segments extended for ever."""
    points: object = activation
    if isinstance(activation, str):
        name = activation.strip().lower().replace("-", "_").replace(" ", "_")
        if name in ACTIVATIONS:
            return ACTIVATIONS[name]
        points = [point.split(":") for point in activation.split(",")]
    try:
        x, y = np.array(points, dtype=np.float64).T
        usable = len(x) >= 3 and np.isfinite([x, y]).all() and (np.diff(x) > 0).all()
    except (TypeError, ValueError):
        usable = False
    if not usable:
        raise InputError(
            f"unknown activation {activation!r}; choose from {', '.join(ACTIVATIONS)}, or give "
            "three or more points from left to right, such as -1:-0.2,0:0,1:1"
        )
    slope = np.diff(y) / np.diff(x)
    if np.isclose(slope[0], slope[-1], rtol=1e-9, atol=0):
        raise InputError(f"activation {activation!r} has equal end slopes; they must differ")
    return Activation(x[1:-1], slope, y[:-1] - slope * x[:-1])
