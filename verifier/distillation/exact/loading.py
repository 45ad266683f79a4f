"""From a tree to the diagram node of its labelling."""

import numpy as np

from forest_encodings.arrays import Array, Ints
from forest_encodings.kernel import kernel
from verifier.distillation.exact.diagram import NODES, UNKNOWN, Diagram, node_for, place_of

# A pair of nodes to join at an edge, and the result (in the memo) or its low side (on the stack).
_JOIN = np.dtype([("edge", "i4"), ("left", "i4"), ("right", "i4"), ("node", "i4")])
_STEPS_PER_NODE = 16


def load(diagram: Diagram, outline: Ints, limit: int) -> int:
    """UNKNOWN if it takes more than about `limit` nodes: a small tree can have a vast diagram."""
    waiting = np.empty(len(diagram.feature_of_edge) + 1, _JOIN)
    memo = np.zeros(1 << min(len(outline).bit_length() + 4, 18), _JOIN)
    return _load(diagram, outline.astype(np.int64), waiting, memo, limit)


@kernel
def _load(diagram: Diagram, outline: Ints, waiting: Array, memo: Array, limit: int) -> int:
    subtrees, height = np.empty(len(waiting), np.int64), 0
    steps = _STEPS_PER_NODE * limit
    for entry in outline[::-1]:
        node = ~entry
        if entry >= 0:
            height -= 2
            pair = subtrees[height + 1], subtrees[height]
            node, steps = _join(diagram, entry, pair, waiting, memo, limit, steps)
            if node == UNKNOWN:
                return UNKNOWN
        subtrees[height] = node
        height += 1
    return int(subtrees[0])


@kernel
def _join(
    diagram: Diagram,
    edge: int,
    pair: tuple[int, int],
    waiting: Array,
    memo: Array,
    limit: int,
    steps: int,
) -> tuple[int, int]:
    """The node for a labelling below the edge and one above it, and the steps that are left."""
    nodes, feature_of = diagram.nodes, diagram.feature_of_edge
    (left, right), height = pair, 0
    while diagram.used[NODES] < limit and steps:
        steps -= 1
        on_left, on_right = nodes[left], nodes[right]
        first = min(on_left.edge, on_right.edge)
        known = memo[place_of(edge, left, right, len(memo))]
        if first > edge:
            node = node_for(diagram, edge, left, right)
        elif known.edge == edge and known.left == left and known.right == right:
            node = known.node
        else:  # an earlier edge comes first, so join the low sides there, and then the high ones
            join = waiting[height]
            join.edge, join.left, join.right, join.node = first, left, right, UNKNOWN
            height += 1
            if feature_of[first] != feature_of[edge]:
                left = on_left.low if feature_of[on_left.edge] == feature_of[first] else left
                right = on_right.low if feature_of[on_right.edge] == feature_of[first] else right
                continue
            node = on_left.low
        while height and waiting[height - 1].node != UNKNOWN:
            height -= 1
            join = waiting[height]
            node = node_for(diagram, join.edge, join.node, node)
            known = memo[place_of(edge, join.left, join.right, len(memo))]
            known.edge, known.left, known.right, known.node = edge, join.left, join.right, node
        if height == 0:
            return node, steps
        join = waiting[height - 1]
        join.node = node
        left = nodes[join.left].high if nodes[join.left].edge == join.edge else join.left
        right = nodes[join.right].high if nodes[join.right].edge == join.edge else join.right
    return UNKNOWN, steps
