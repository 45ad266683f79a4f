"""The plain evaluators. They import no encoder, so replaying an input checks the encodings."""

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, Bools, Floats, Ints
from forest_encodings.forest import LEAF, Forest, Trees
from forest_encodings.kernel import kernel, lean_kernel
from forest_encodings.network import Activation, Layer, Network
from forest_encodings.readout import Readout, Votes

Model = Forest | Network

# Rows that pass through a tree, or a weight, while it is in cache.
_ROWS_PER_TREE, _ROWS_PER_WEIGHT = 2**14, 32
_ROWS_PER_STRIP = 64


def predict(model: Model, rows: Floats) -> Array:
    """The label of each row, or a regressor's value."""
    readout = model.readout
    table = scores(model, rows)
    return table[:, 0] if readout.classes is None else readout.classes[winners(readout, table)]


def scores(model: Model, rows: Array) -> Floats:
    """A row of scores per input, as executed in order. A skipped class scores -inf."""
    readout = model.readout
    sums = readout.first_sums(len(rows))
    voted = np.zeros((len(rows) * readout.skips_absent, readout.n_scores), np.bool_)
    at_once = _ROWS_PER_TREE if isinstance(model, Forest) else _ROWS_PER_WEIGHT
    for first in range(0, len(rows), at_once):
        part = slice(first, first + at_once)
        if isinstance(model, Forest):
            columns = _by_column(rows[part], model.accepts.dtype)
            _add_trees(model.trees, model.votes, columns, sums[part], voted[part])
        else:
            _add_units(model.votes, _hidden_layers(model, rows[part])[1], sums[part])
    table = readout.finish(sums)
    return np.where(voted, table, -np.inf) if readout.skips_absent else table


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


def _by_column(rows: Array, dtype: floats.FloatType) -> Array:
    """The cast and transposed rows, copied in strips that fit the cache. Bytes stay bytes."""
    columns = np.empty(rows.shape[::-1], np.uint8 if rows.dtype == np.uint8 else dtype)
    with np.errstate(over="ignore"):
        for first in range(0, len(rows), _ROWS_PER_STRIP):
            strip = slice(first, first + _ROWS_PER_STRIP)
            columns[:, strip] = rows[strip].T
    return columns


@lean_kernel
def goes_left(trees: Trees, node: int, value: float) -> bool:
    if np.isnan(value):
        return bool(trees.nan_left[node])
    left = True
    for entry in range(trees.cut_start[node], trees.cut_start[node + 1]):
        left ^= trees.cuts[entry] < value
    return left


@kernel
def _reached_leaves(trees: Trees, rows: Floats) -> Ints:
    leaves = np.empty((len(rows), len(trees.root) - 1), np.int64)
    for tree in range(leaves.shape[1]):
        for row in range(len(rows)):
            node = trees.root[tree]
            while trees.feature[node] != LEAF:
                left = goes_left(trees, node, rows[row, trees.feature[node]])
                node = node + 1 if left else trees.right[node]
            leaves[row, tree] = node
    return leaves


@kernel
def _add_trees(trees: Trees, votes: Votes, columns: Array, sums: Floats, voted: Bools) -> None:
    """Deal all the rows down each tree together. `voted` is filled in unless it is empty.

    No row waits for another and no branch depends on a test, which makes this several times
    faster than following each row to its leaf.
    """
    n_rows = columns.shape[1]
    rows, spare = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    waiting = np.empty((n_rows, 2), np.int64)  # right children, and where their rows end
    for node in trees.root[:-1]:
        for row in range(n_rows):
            rows[row] = row
        first, end, depth = 0, n_rows, 0
        while True:
            if trees.feature[node] != LEAF:
                middle = _deal(trees, node, columns, rows, first, end, spare)
                if first < middle < end:
                    waiting[depth, 0], waiting[depth, 1] = trees.right[node], end
                    depth += 1
                node, end = (node + 1, middle) if first < middle else (trees.right[node], end)
                continue
            _add_leaf(votes, node, rows, first, end, sums, voted)
            if depth == 0:
                break
            depth -= 1
            first, node, end = end, waiting[depth, 0], waiting[depth, 1]


@lean_kernel
def _deal(
    trees: Trees, node: int, columns: Array, rows: Array, first: int, end: int, spare: Array
) -> int:
    """Put those of `rows[first:end]` that go left first, and return where the others start."""
    one_cut = trees.cut_start[node + 1] - trees.cut_start[node] == 1
    cut, nan_right = trees.cuts[trees.cut_start[node]] if one_cut else 0.0, not trees.nan_left[node]
    # Unsigned indices skip a check for negative ones.
    feature, middle, n_right = np.uint64(trees.feature[node]), np.uint64(first), np.uint64(0)
    for place in range(np.uint64(first), np.uint64(end)):
        row = rows[place]
        value = np.float64(columns[feature, row])
        if one_cut:
            right = (value > cut) | (np.isnan(value) & nan_right)
        else:
            right = not goes_left(trees, node, value)
        rows[middle] = spare[n_right] = row
        middle += np.uint64(not right)
        n_right += np.uint64(right)
    for place in range(n_right):
        rows[middle + np.uint64(place)] = spare[place]
    return int(np.int64(middle))


@lean_kernel
def _add_leaf(
    votes: Votes, leaf: int, rows: Array, first: int, end: int, sums: Floats, voted: Bools
) -> None:
    for entry in range(votes.start[leaf], votes.start[leaf + 1]):
        score, vote = np.uint64(votes.score[entry]), sums.dtype.type(votes.value[entry])
        for place in range(np.uint64(first), np.uint64(end)):
            sums[rows[place], score] += vote
            if len(voted):
                voted[rows[place], score] = True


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
