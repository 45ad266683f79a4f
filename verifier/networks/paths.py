"""The paths of a forest's leaves, as sparse rows: the pattern of a network's second layer."""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Floats, Ints, starts_of
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Trees
from forest_encodings.kernel import kernel
from forest_encodings.network import Layer

MAX_WEIGHTS = 150_000_000  # so that a saved network stays within the size that is read back


class Branches(NamedTuple):
    """A weighted sum per branch. Row `2 * node` is the node's left branch, the next its right."""

    start: Ints
    source: Ints
    weight: Floats
    bias: Floats


def sum_along_paths(trees: Trees, branches: Branches, bias: float) -> Layer:
    """A unit per leaf, which adds up the branches on its path and `bias`."""
    sizes, biases = _path_totals(trees, branches)
    leaves = trees.feature == LEAF
    start = starts_of(sizes[leaves])
    if start[-1] > MAX_WEIGHTS:
        raise InputError(
            f"the network would have {start[-1]:,} weights, and the limit is {MAX_WEIGHTS:,}; "
            "use fewer or shallower trees"
        )
    source, weight = _copy_paths(trees, branches, sizes, start[-1])
    return Layer(start, source, weight, biases[leaves] + bias)


@kernel
def _path_totals(trees: Trees, branches: Branches) -> tuple[Ints, Floats]:
    sizes, biases = np.zeros(len(trees.feature), np.int64), np.zeros(len(trees.feature))
    for node in range(len(trees.feature)):
        if trees.feature[node] != LEAF:
            for branch, child in (
                (2 * node, node + 1),
                (2 * node + 1, np.int64(trees.right[node])),
            ):
                sizes[child] = sizes[node] + branches.start[branch + 1] - branches.start[branch]
                biases[child] = biases[node] + branches.bias[branch]
    return sizes, biases


@kernel
def _copy_paths(trees: Trees, branches: Branches, sizes: Ints, total: int) -> tuple[Ints, Floats]:
    source, weight = np.empty(total, np.int32), np.empty(total)
    path = np.empty(sizes.max(), np.int64)  # the entries from the root to the current node
    arrived_by = np.full(len(sizes), -1)
    written = 0
    for node, branch in enumerate(arrived_by):
        if branch >= 0:
            first, end = branches.start[branch], branches.start[branch + 1]
            for entry in range(first, end):
                path[sizes[node] - end + entry] = entry
        if trees.feature[node] != LEAF:
            arrived_by[node + 1], arrived_by[trees.right[node]] = 2 * node, 2 * node + 1
            continue
        for step in range(sizes[node]):
            source[written], weight[written] = (
                branches.source[path[step]],
                branches.weight[path[step]],
            )
            written += 1
    return source, weight
