"""A tree over cells, as one array in preorder.

An entry `e >= 0` sends the cells below edge `e` left. An entry `~c` is a leaf of class `c`.
A subtree is a slice, so pieces can be taken out and replaced.
"""

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.cells import Cells
from forest_encodings.forest import LEAF
from forest_encodings.kernel import kernel
from verifier.distillation.tree import Tree


def count_leaves(outline: Ints) -> int:
    return (len(outline) + 1) // 2


def sides(outline: Ints) -> tuple[Ints, Ints]:
    """The root's two subtrees. One ends where its leaves first outnumber its tests."""
    right = 2 + int(np.argmax(np.cumsum(np.where(outline[1:] < 0, 1, -1)) > 0))
    return outline[1:right], outline[right:]


def depth_of(outline: Ints) -> int:
    return int(_links(outline)[1].max())


def to_tree(outline: Ints, cells: Cells, n_classes: int) -> Tree:
    """No rows made this tree, so every leaf counts as one."""
    right, depth = _links(outline)
    inner = outline >= 0
    counts = np.zeros((len(outline), n_classes), np.int32)
    counts[~inner, ~outline[~inner]] = 1
    by_depth = np.flatnonzero(inner)[np.argsort(depth[inner])]
    for level in reversed(np.split(by_depth, np.cumsum(np.bincount(depth[inner])))):
        counts[level] = counts[level + 1] + counts[right[level]]
    below = np.where(inner, outline - 1, 0)
    left = np.where(inner, np.arange(len(outline)) + 1, LEAF)
    return Tree(cells.feature_of(below), cells.top[below], inner & False, left, right, counts)


@kernel
def _links(outline: Ints) -> tuple[Ints, Ints]:
    """Each node's right child and depth."""
    right, depth = np.full(len(outline), LEAF), np.zeros(len(outline), np.int64)
    waiting, n_waiting = np.empty(len(outline), np.int64), 0
    for node in range(1, len(outline)):
        if outline[node - 1] >= 0:
            parent = waiting[n_waiting] = node - 1
            n_waiting += 1
        else:
            n_waiting -= 1
            parent = waiting[n_waiting]
            right[parent] = node
        depth[node] = depth[parent] + 1
    return right, depth
