"""Labellings of the cells as one shared decision diagram, in which equal ones are one node.

A node names the first edge across which its labelling changes somewhere. `low` is the labelling
just below that edge, which no longer depends on the feature, and `high` is the one above it.
Nodes `0` to `n_classes - 1` are the constants.

The part of a labelling inside a box is stored as the labelling that extends the box's faces
outwards. It needs the same trees, and all boxes that look alike become one subproblem.

A node's *splits* are the edges across which it changes, each with the two parts. No other test
can be in a smallest tree, and every tree has each of these somewhere.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Ints
from forest_encodings.kernel import kernel

UNKNOWN = -1
#: Entries of `Diagram.used`.
NODES, SPLITS = 0, 1

NODE = np.dtype(
    [
        *(("edge", "i4"), ("low", "i4"), ("high", "i4")),
        *(("first_split", "i4"), ("n_splits", "u2")),
        ("effort", "u2"),  # how hard the heuristic has tried here
        *(("lower", "i4"), ("upper", "i4")),  # bounds on the objective
        ("leaves", "i4"),  # of a tree that meets `upper`
    ]
)
SPLIT = np.dtype([("edge", "i4"), ("left", "i4"), ("right", "i4")])
#: What `n_splits` can count.
MAX_EDGES = 2**16 - 1
_MOST_LEAVES = 2**29
_SPLITS_PER_NODE = 4


class Diagram(NamedTuple):
    nodes: Array
    splits: Array
    #: Open addressing over `nodes`, with 0 for a free place. Its length is a power of two.
    table: Ints
    used: Ints
    #: The constants have one edge more, on a feature of its own.
    feature_of_edge: Ints
    #: Whether the objective is depth rather than leaves.
    by_depth: bool


def make_diagram(feature_of_edge: Ints, n_classes: int, by_depth: bool, capacity: int) -> Diagram:
    """Memory is touched only as it is used."""
    nodes = np.empty(capacity, NODE)
    cost = 0 if by_depth else 1
    nodes[:n_classes] = (len(feature_of_edge), 0, 0, 0, 0, 0, cost, cost, 1)
    features = np.append(feature_of_edge, -1).astype(np.int32)
    used = np.array([n_classes, 0])
    splits = np.empty(_SPLITS_PER_NODE * capacity, SPLIT)
    return Diagram(nodes, splits, np.zeros(1, np.int32), used, features, by_depth)


def with_room(diagram: Diagram, limit: int) -> Diagram:
    """The diagram with a table that stays at most half full in work that stops at `limit` nodes."""
    places = 2 * min(limit + 2 * len(diagram.feature_of_edge), len(diagram.nodes))
    if places <= len(diagram.table):
        return diagram
    larger = diagram._replace(table=np.zeros(1 << (places - 1).bit_length(), np.int32))
    _fill_table(larger)
    return larger


@kernel
def is_full(diagram: Diagram) -> bool:
    """Whether listing the splits of one more node might overflow."""
    most, (n_nodes, n_splits) = len(diagram.feature_of_edge), diagram.used
    return bool(n_nodes + 2 * most > len(diagram.nodes) or n_splits + most > len(diagram.splits))


@kernel
def combined(by_depth: bool, left: int, right: int) -> int:
    """The objective of a tree, from that of its two subtrees."""
    return max(left, right) + 1 if by_depth else min(left + right, _MOST_LEAVES)


@kernel
def place_of(edge: int, low: int, high: int, size: int) -> int:
    mixed = (edge * 0x2545F491 + low) * 0x4F6CDD1D3779B97F + high * 0x5851F42D4C957F2D
    return ((mixed ^ (mixed >> 29)) * 0x14057B7EF767814F >> 32) & (size - 1)


@kernel
def _fill_table(diagram: Diagram) -> None:
    nodes, table = diagram.nodes, diagram.table
    for node in range(diagram.used[NODES]):
        if nodes[node].low != nodes[node].high:
            place = place_of(nodes[node].edge, nodes[node].low, nodes[node].high, len(table))
            while table[place]:
                place = (place + 1) & (len(table) - 1)
            table[place] = node


@kernel
def node_for(diagram: Diagram, edge: int, low: int, high: int) -> int:
    """The one node for `low` below the edge and `high` above it."""
    nodes, table, feature_of = diagram.nodes, diagram.table, diagram.feature_of_edge
    below, above = nodes[low], nodes[high]
    if low == (above.low if feature_of[above.edge] == feature_of[edge] else high):
        return high
    place = place_of(edge, low, high, len(table))
    while table[place]:
        known = nodes[table[place]]
        if known.low == low and known.high == high and known.edge == edge:
            return int(table[place])
        place = (place + 1) & (len(table) - 1)
    node = table[place] = diagram.used[NODES]
    diagram.used[NODES] += 1
    new = nodes[node]
    new.edge, new.low, new.high = edge, low, high
    new.first_split, new.n_splits, new.effort = UNKNOWN, 0, 0
    # A tree for the whole gives one for a part, less the test of this edge.
    part = max(below.lower, above.lower)
    new.lower = max(part, 1) if diagram.by_depth else part + 1
    new.upper = combined(diagram.by_depth, below.upper, above.upper)
    new.leaves = combined(False, below.leaves, above.leaves)
    return int(node)


@kernel
def expand(diagram: Diagram, wanted: int, limit: int) -> bool:
    """List a node's splits, after those of the nodes below it. False if `limit` came first."""
    nodes, used = diagram.nodes, diagram.used
    while nodes[wanted].first_split == UNKNOWN:
        if used[NODES] >= limit or is_full(diagram):
            return False
        node = wanted
        while True:
            if nodes[nodes[node].low].first_split == UNKNOWN:
                node = nodes[node].low
            elif nodes[nodes[node].high].first_split == UNKNOWN:
                node = nodes[node].high
            else:
                break
        _merge_splits(diagram, node)
    return True


@kernel
def _merge_splits(diagram: Diagram, node: int) -> None:
    """A node's splits are its own and those of its two children, in the order of the edges."""
    nodes, splits, feature_of = diagram.nodes, diagram.splits, diagram.feature_of_edge
    own = nodes[node]
    low, high = nodes[own.low], nodes[own.high]
    i, i_end = low.first_split, low.first_split + low.n_splits
    j, j_end = high.first_split, high.first_split + high.n_splits
    size = own.first_split = diagram.used[SPLITS]
    splits[size].edge, splits[size].left, splits[size].right = own.edge, own.low, own.high
    size += 1
    feature, none = feature_of[own.edge], len(feature_of) - 1
    low_right, high_right = own.low, own.high
    while i < i_end or j < j_end:
        low_edge = splits[i].edge if i < i_end else none
        high_edge = splits[j].edge if j < j_end else none
        edge = min(low_edge, high_edge)
        if feature_of[edge] != feature:
            feature, low_right, high_right = feature_of[edge], own.low, own.high
        # A child that does not change at this edge has the left part of its next split on the
        # feature, and the right part of its previous one.
        low_left = splits[i].left if feature_of[low_edge] == feature else own.low
        high_left = splits[j].left if feature_of[high_edge] == feature else own.high
        if low_edge == edge:
            low_right, i = splits[i].right, i + 1
        if high_edge == edge:
            high_right, j = splits[j].right, j + 1
        new = splits[size]
        new.edge, new.left = edge, node_for(diagram, own.edge, low_left, high_left)
        if feature == feature_of[own.edge]:
            new.right = high_right
        else:
            new.right = node_for(diagram, own.edge, low_right, high_right)
        size += 1
    own.n_splits, diagram.used[SPLITS] = size - own.first_split, size
