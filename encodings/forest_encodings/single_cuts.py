"""Rewrites tests of several ranges (categories) as chains of plain thresholds."""

import numpy as np

from forest_encodings.arrays import row_of_each_entry, starts_of
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Forest, Nodes, make_forest

MAX_NODES = 10_000_000


def with_single_cuts(forest: Forest) -> Forest:
    """The same model with at most one cut per test. A subtree is copied once for each range."""
    trees = forest.trees
    sizes = np.diff(trees.cut_start)
    if sizes.max() <= 1:
        return forest
    # A graph with a link per cut: at or below it, leave the chain; above, go on to the next.
    first_link = starts_of(np.maximum(sizes, 1))
    node = row_of_each_entry(first_link)
    position = np.arange(len(node)) - first_link[node]
    is_leaf = trees.feature[node] == LEAF
    left_child, right_child = first_link[node + 1], first_link[trees.right[node]]
    even, last = position % 2 == 0, position >= sizes[node] - 1
    low = np.where(even, left_child, right_child)
    high = np.where(last, np.where(even, right_child, left_child), np.arange(len(node)) + 1)
    entry = np.where(sizes[node] > 0, trees.cut_start[node] + position, len(trees.cuts))
    cut = np.r_[trees.cuts, np.inf][entry]
    nan_low = trees.nan_left[node] | (position > 0)

    levels = [first_link[trees.root[:-1]]]
    total = 0
    while len(levels[-1]):
        inner = levels[-1][~is_leaf[levels[-1]]]
        total += len(levels[-1])
        if total > MAX_NODES:
            raise InputError(
                f"written with plain thresholds, this model's category tests need over "
                f"{MAX_NODES:,} nodes; use --activation heaviside"
            )
        levels.append(np.column_stack([low[inner], high[inner]]).ravel())
    link = np.concatenate(levels)
    left = np.where(is_leaf[link], LEAF, forest.n_trees + 2 * (np.cumsum(~is_leaf[link]) - 1))
    origin = node[link]
    nodes = Nodes(
        roots=np.arange(forest.n_trees),
        left=left,
        right=left + 1,
        feature=trees.feature[origin],
        nan_left=nan_low[link],
        cuts=cut[link],
        node_id=forest.node_id[origin],
    )
    votes = forest.votes.take(origin)
    return make_forest(nodes, votes, forest.readout, forest.accepts, forest.feature_names)
