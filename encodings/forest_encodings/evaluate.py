"""The plain evaluators. They import no encoder, so replaying an input checks the encodings."""

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, Floats, Ints
from forest_encodings.forest import LEAF, Forest, Trees
from forest_encodings.kernel import kernel, lean_kernel
from forest_encodings.network import Activation, Layer, Network
from forest_encodings.readout import Readout, Votes

Model = Forest | Network

# Rows that pass through a tree, or a weight, while it is in cache.
_ROWS_PER_TREE, _ROWS_PER_WEIGHT = 4096, 32


def predict(model: Model, rows: Floats) -> Array:
    """The label of each row, or a regressor's value."""
    readout = model.readout
    table = scores(model, rows)
    return table[:, 0] if readout.classes is None else readout.classes[winners(readout, table)]


def scores(model: Model, rows: Floats) -> Floats:
    """A row of scores per input, as executed in order. A skipped class scores -inf."""
    readout = model.readout
    sums = readout.first_sums(len(rows))
    voted = np.zeros(sums.shape, np.bool_)
    at_once = _ROWS_PER_TREE if isinstance(model, Forest) else _ROWS_PER_WEIGHT
    for first in range(0, len(rows), at_once):
        part = slice(first, first + at_once)
        if isinstance(model, Forest):
            block = _cast(rows[part], model.accepts.dtype)
            _add_trees(model.trees, model.votes, block, sums[part], voted[part])
        else:
            _add_units(model.votes, _hidden_layers(model, rows[part])[1], sums[part])
    return np.where(voted | (not readout.skips_absent), readout.finish(sums), -np.inf)


def winners(readout: Readout, table: Floats) -> Ints:
    """The position in `readout.classes` that each row of scores picks."""
    if readout.cut is not None:
        return (table[:, 0] >= readout.cut).astype(np.int64)
    return np.asarray(table.argmax(axis=1))


def leads(readout: Readout, table: Floats) -> Floats:
    """How far the top score is ahead of the next, or the one score from its cut."""
    if readout.cut is not None:
        return np.asarray(np.abs(table[:, 0] - readout.cut))
    if table.shape[1] == 1:
        return np.full(len(table), np.inf)
    top = np.partition(table, -2, axis=1)
    with np.errstate(invalid="ignore"):
        return np.asarray(top[:, -1] - top[:, -2])


def reached_leaves(forest: Forest, rows: Floats) -> Ints:
    """The leaf of each tree (columns) for each row."""
    return _reached_leaves(forest.trees, _cast(rows, forest.accepts.dtype))


def network_inputs(network: Network, rows: Floats) -> Floats:
    """What the first layer reads: the cast features, then the mask if there is one."""
    cast = _cast(rows, network.cast)
    if not network.masked:
        return cast
    return np.hstack([np.where(np.isnan(cast), 0.0, cast), np.isnan(cast)])


def unit_values(network: Network, row: Floats) -> tuple[Floats, Floats]:
    """Both hidden layers on one input."""
    first, second = _hidden_layers(network, row[None])
    return first[:, 0], second[:, 0]


def _hidden_layers(network: Network, rows: Floats) -> tuple[Floats, Floats]:
    first, second = (
        np.empty((len(own.bias), len(rows))) for own in (network.first, network.second)
    )
    inputs = np.ascontiguousarray(network_inputs(network, rows).T)
    _run_layer(network.first, network.activation, inputs, first)
    _run_layer(network.second, network.activation, first, second)
    return first, second


def _cast(rows: Floats, dtype: floats.FloatType) -> Floats:
    return np.ascontiguousarray(floats.nearest(rows, dtype))


@lean_kernel
def goes_left(trees: Trees, node: int, value: float) -> bool:
    if np.isnan(value):
        return bool(trees.nan_left[node])
    left = True
    for entry in range(trees.cut_start[node], trees.cut_start[node + 1]):
        left ^= trees.cuts[entry] < value
    return left


@lean_kernel
def _leaf(trees: Trees, tree: int, rows: Floats, row: int) -> int:
    node: int = trees.root[tree]
    while trees.feature[node] != LEAF:
        left = goes_left(trees, node, rows[row, trees.feature[node]])
        node = node + 1 if left else trees.right[node]
    return node


@kernel
def _reached_leaves(trees: Trees, rows: Floats) -> Ints:
    leaves = np.empty((len(rows), len(trees.root) - 1), np.int64)
    for tree in range(leaves.shape[1]):
        for row in range(len(rows)):
            leaves[row, tree] = _leaf(trees, tree, rows, row)
    return leaves


@lean_kernel
def _add_trees(trees: Trees, votes: Votes, rows: Floats, sums: Floats, voted: Array) -> None:
    for tree in range(len(trees.root) - 1):
        for row in range(len(rows)):
            leaf = _leaf(trees, tree, rows, row)
            for entry in range(votes.start[leaf], votes.start[leaf + 1]):
                sums[row, votes.score[entry]] += sums.dtype.type(votes.value[entry])
                voted[row, votes.score[entry]] = True


@lean_kernel
def activate(activation: Activation, z: float) -> float:
    piece = 0
    while piece < len(activation.breakpoints) and activation.breakpoints[piece] <= z:
        piece += 1
    if activation.slope[piece] == 0:
        return float(activation.intercept[piece])
    return float(activation.slope[piece] * z + activation.intercept[piece])


@lean_kernel
def _run_layer(layer: Layer, activation: Activation, below: Floats, units: Floats) -> None:
    """`below` and `units` have a column per input, so that each weight is fetched once for all."""
    for unit in range(len(units)):
        z = units[unit]
        for lane in range(len(z)):
            z[lane] = layer.bias[unit]
        for entry in range(layer.start[unit], layer.start[unit + 1]):
            weight, source = layer.weight[entry], below[layer.source[entry]]
            for lane in range(len(z)):
                z[lane] += weight * source[lane]
        for lane in range(len(z)):
            z[lane] = activate(activation, z[lane])


@lean_kernel
def _add_units(votes: Votes, units: Floats, sums: Floats) -> None:
    for unit in range(len(units)):
        for entry in range(votes.start[unit], votes.start[unit + 1]):
            for row in range(len(sums)):
                if units[unit, row] != 0:
                    vote = sums.dtype.type(votes.value[entry] * units[unit, row])
                    sums[row, votes.score[entry]] += vote
