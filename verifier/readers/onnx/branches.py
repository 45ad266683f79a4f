"""The nodes of an ONNX tree, as onnxruntime builds and walks them.

Converters write a set of categories as a chain of BRANCH_EQ nodes that share their true child.
onnxruntime folds runs of small whole numbers in such a chain into a bit mask, and two details of
that folding change predictions: a run keeps only its first node's flag for NaN, and true children
count as the same if their tests and each leaf's first weight agree.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Bools, Floats, Ints, row_of_each_entry
from forest_encodings.errors import InputError
from forest_encodings.floats import FloatType
from forest_encodings.forest import LEAF, Nodes
from forest_encodings.readout import Votes
from verifier.readers.limits import MAX_ONNX_DEPTH, check_intact
from verifier.readers.splits import below, with_sets

# The first seven are TreeEnsemble's `nodes_modes`.
LEQ, LT, GTE, GT, EQ, NEQ, MEMBER, END = range(8)

#: Closed ranges of numbers: the node that each belongs to, and its ends.
Ranges = tuple[Ints, Floats, Floats]
NO_RANGES: Ranges = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)

_MASK_BITS = {"float32": 32, "float64": 64}


class Branches(NamedTuple):
    """Children are positions in these arrays. A MEMBER node is true inside its `ranges`."""

    roots: Ints
    mode: Ints
    feature: Ints
    value: Floats
    true: Ints
    false: Ints
    nan_true: Bools
    node_id: Ints
    ranges: Ranges = NO_RANGES


def to_nodes(branches: Branches, dtype: FloatType) -> Nodes:
    mode, value = branches.mode, branches.value
    check_intact(not np.isnan(value[mode < MEMBER]).any(), "a threshold is NaN")
    negated, end = (mode == GT) | (mode == GTE) | (mode == NEQ), mode == END
    nodes = Nodes(
        roots=branches.roots,
        left=np.where(end, LEAF, np.where(negated, branches.false, branches.true)),
        right=np.where(end, LEAF, np.where(negated, branches.true, branches.false)),
        feature=branches.feature,
        nan_left=(branches.nan_true | (mode == NEQ)) ^ negated,
        cuts=value.copy(),
        node_id=branches.node_id,
    )
    strict = (mode == LT) | (mode == GTE)
    nodes.cuts[strict] = below(value[strict], dtype)
    points = np.flatnonzero((mode == EQ) | (mode == NEQ))
    ranges = _joined(branches.ranges, (points, value[points], value[points]))
    return with_sets(nodes, (mode >= EQ) & ~end, True, ranges, dtype)


def merge_chains(branches: Branches, votes: Votes, first: Floats, dtype: FloatType) -> Branches:
    """Turn each chain into one MEMBER node. `first` is each leaf's first weight, NaN if none."""
    mode, value, false = branches.mode, branches.value, branches.false
    upper = np.flatnonzero(mode == EQ)
    upper = upper[
        (mode[false[upper]] == EQ) & (branches.feature[false[upper]] == branches.feature[upper])
    ]
    if len(upper) == 0:
        return branches
    check_intact(not np.isnan(value[mode != MEMBER]).any(), "a threshold is NaN")
    lower = false[upper]
    masked = (value >= 1) & (value <= _MASK_BITS[dtype]) & (value == np.floor(value))
    same, alike = _compare(branches, votes, first, branches.true[upper], branches.true[lower])
    confused = upper[alike & ~same & masked[upper] & masked[lower]]
    if len(confused):
        raise InputError(
            f"onnxruntime merges the BRANCH_EQ node {branches.node_id[confused[0]]} with the next, "
            "although their true branches differ; export the test as a comparison"
        )
    upper, lower = upper[same], lower[same]
    inner = mode != END
    parents = np.concatenate([branches.roots, branches.true[inner], false[inner]])
    check_intact(np.all(np.bincount(parents)[lower] == 1), "a chain of BRANCH_EQ is entered twice")
    head = np.arange(len(mode))
    head[lower] = upper
    for _ in range(len(lower).bit_length()):
        head = head[head]
    nan_true = branches.nan_true.copy()
    flagged = lower[nan_true[lower] & ~(masked[upper] & masked[lower])]
    nan_true[head[flagged]] = True
    last = np.setdiff1d(lower, upper)
    mode, false = mode.copy(), false.copy()
    mode[head[last]], false[head[last]] = MEMBER, branches.false[last]
    chained = np.concatenate([head[last], lower])
    owner, members = np.unique(np.stack([head[chained], value[chained] + 0.0]), axis=1)
    ranges = _joined(branches.ranges, (owner.astype(np.int64), members, members))
    return branches._replace(mode=mode, false=false, nan_true=nan_true, ranges=ranges)


def tree_of_each_node(branches: Branches) -> Ints:
    """-1 where no root leads. Also checks that the nodes are trees that onnxruntime can build."""
    tree = np.full(len(branches.mode), -1)
    # A merged chain is still a node per member in the file.
    cost = np.maximum(np.bincount(branches.ranges[0], minlength=len(tree)), 1)
    level, owner = branches.roots, np.arange(len(branches.roots))
    depth, seen = np.zeros(len(level), np.int64), 0
    while len(level):
        seen += len(level)
        check_intact(seen <= len(tree) and np.all(tree[level] < 0), _NOT_A_TREE)
        if depth.max() > MAX_ONNX_DEPTH:
            raise InputError(f"a tree is over {MAX_ONNX_DEPTH:,} levels deep, which is the limit")
        tree[level] = owner
        inner = branches.mode[level] != END
        level, owner, depth = level[inner], owner[inner], depth[inner]
        owner, depth = np.tile(owner, 2), np.tile(depth + cost[level], 2)
        level = np.concatenate([branches.true[level], branches.false[level]])
    check_intact(seen == np.count_nonzero(tree >= 0), _NOT_A_TREE)
    return tree


_NOT_A_TREE = "a tree is not a tree (a cycle or a shared node)"


def finite_range(nodes: Ints, dtype: FloatType) -> Ranges:
    high = np.full(len(nodes), floats.largest(dtype))
    return nodes, -high, high


def _joined(one: Ranges, other: Ranges) -> Ranges:
    return np.append(one[0], other[0]), np.append(one[1], other[1]), np.append(one[2], other[2])


def _compare(
    branches: Branches, votes: Votes, first: Floats, one: Ints, other: Ints
) -> tuple[Bools, Bools]:
    """For pairs of subtrees: whether they are the same, and whether onnxruntime may think so."""
    same, alike = np.ones((2, len(one)), bool)
    pair, budget = np.arange(len(one)), 64 * len(branches.mode)
    for _ in range(MAX_ONNX_DEPTH):
        open_ = (one != other) & alike[pair]
        pair, one, other = np.unique(np.stack([pair[open_], one[open_], other[open_]]), axis=1)
        budget -= len(pair)
        if len(pair) == 0 or budget < 0:
            break
        mode = branches.mode[one]
        end, agree = mode == END, mode == branches.mode[other]
        tests = (branches.feature[one] == branches.feature[other]) & (
            branches.value[one] == branches.value[other]
        )
        agree &= np.where(end, ~(np.abs(first[one] - first[other]) > 0), tests | (mode == MEMBER))
        alike[pair[~agree]] = False
        flags = (branches.nan_true[one] == branches.nan_true[other]) & (mode != MEMBER)
        weights = _same_votes(votes, one, other) & ~np.isnan(first[one])
        same[pair[~(agree & tests & np.where(end, weights, flags))]] = False
        pair, one, other = (part[agree & ~end] for part in (pair, one, other))
        pair = np.tile(pair, 2)
        one, other = (
            np.concatenate([branches.true[at], branches.false[at]]) for at in (one, other)
        )
    check_intact(len(pair) == 0, _NOT_A_TREE)
    return same, alike


def _same_votes(votes: Votes, one: Ints, other: Ints) -> Bools:
    sizes = np.diff(votes.start)
    same = sizes[one] == sizes[other]
    rows = np.flatnonzero(same)
    these, those = votes.take(one[rows]), votes.take(other[rows])
    differing = (these.score != those.score) | (these.value != those.value)
    same[rows[row_of_each_entry(these.start)[differing]]] = False
    return np.asarray(same)
