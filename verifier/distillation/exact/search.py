"""Two searches over the diagram: `improve` finds small trees, and `prove` finds the smallest.

Both keep every bound on its node, so each gains from the other. Both work through a stack of
goals for one slice, and return its height, which is 0 once the first goal is met.
"""

import numpy as np

from forest_encodings.arrays import Array, Ints
from forest_encodings.kernel import kernel
from verifier.distillation.exact.diagram import MAX_EDGES, UNKNOWN, Diagram, combined, expand

_STEPS_IN_A_SLICE = 2**17
_RANKS = MAX_EDGES + 1
GOAL = np.dtype([("node", "i4"), ("goal", "i4")])


@kernel
def _review(diagram: Diagram, node: int) -> None:
    """Tighten the bounds of an expanded node and of its parts from each other."""
    nodes, feature_of, by_depth = diagram.nodes, diagram.feature_of_edge, diagram.by_depth
    own = nodes[node]
    splits = diagram.splits[own.first_split : own.first_split + own.n_splits]
    # A tree for a labelling gives one for a part of it, less the tests of the edges it drops.
    dropped = 0 if by_depth else 1
    for i in range(1, len(splits)):
        if feature_of[splits[i].edge] == feature_of[splits[i - 1].edge]:
            larger = nodes[splits[i].left]
            larger.lower = max(larger.lower, nodes[splits[i - 1].left].lower + dropped)
        j = len(splits) - i
        if feature_of[splits[j].edge] == feature_of[splits[j - 1].edge]:
            larger = nodes[splits[j - 1].right]
            larger.lower = max(larger.lower, nodes[splits[j].right].lower + dropped)
    least = own.upper
    for i in range(len(splits)):
        left, right = nodes[splits[i].left], nodes[splits[i].right]
        least = min(least, combined(by_depth, left.lower, right.lower))
        own.lower = max(own.lower, left.lower + dropped, right.lower + dropped)
        upper = combined(by_depth, left.upper, right.upper)
        leaves = combined(False, left.leaves, right.leaves)
        if upper < own.upper or (upper == own.upper and leaves < own.leaves):
            own.upper, own.leaves = upper, leaves
    own.lower = max(own.lower, least, 0 if by_depth else len(splits) + 1)


@kernel
def prove(diagram: Diagram, goals: Array, height: int, limit: int) -> int:
    """Branch and bound. A goal is met when the node's lower bound reaches it or the upper bound."""
    nodes, splits, by_depth = diagram.nodes, diagram.splits, diagram.by_depth
    for _ in range(_STEPS_IN_A_SLICE):
        if height == 0 or not expand(diagram, goals[height - 1].node, limit):
            break
        _review(diagram, goals[height - 1].node)
        own = nodes[goals[height - 1].node]
        goal = min(goals[height - 1].goal, own.upper)
        # A part that is shallow enough need not be the shallowest.
        if own.lower >= goal or (by_depth and height > 1 and goal < goals[height - 1].goal):
            height -= 1
            continue
        # After the review, some split may still beat the goal, and has a part that is open.
        part, other, fewest = UNKNOWN, UNKNOWN, np.inf
        for i in range(own.first_split, own.first_split + own.n_splits):
            left, right = nodes[splits[i].left], nodes[splits[i].right]
            leaves = max(left.leaves, right.leaves) if by_depth else left.leaves + right.leaves
            if combined(by_depth, left.lower, right.lower) < goal and leaves < fewest:
                part, other, fewest = splits[i].left, splits[i].right, leaves
        if _urgency(diagram, other, goal) > _urgency(diagram, part, goal):
            part, other = other, part
        goals[height].node = part
        goals[height].goal = goal - (1 if by_depth else nodes[other].lower)
        height += 1
    return height


@kernel
def _urgency(diagram: Diagram, part: int, goal: int) -> float:
    """Which part of a split to work on first; 0 if nothing is to be gained from it.

    For depth it is the larger, which is likelier to rule the split out alone. For leaves it is
    the easier, whose optimum then lowers the goal of the other.
    """
    node = diagram.nodes[part]
    if node.lower == node.upper or (diagram.by_depth and node.upper < goal - 1):
        return 0.0
    return float(node.leaves) if diagram.by_depth else float(1 / (node.upper - node.lower))


@kernel
def improve(diagram: Diagram, goals: Array, height: int, limit: int) -> int:
    """Nested rollouts, where a goal is an effort.

    Effort 1 follows the split that looks best. Effort `e` first tries the best `e + 1` splits
    with effort `e - 1`, and then follows the winner.
    """
    for _ in range(_STEPS_IN_A_SLICE):
        if height == 0 or not expand(diagram, goals[height - 1].node, limit):
            break
        node, effort = goals[height - 1].node, goals[height - 1].goal
        _review(diagram, node)
        part, part_effort = UNKNOWN, effort - 1
        if effort > 1:
            part = _untried_part(diagram, node, effort + 1, effort - 1)
        if part == UNKNOWN:
            part, part_effort = _untried_part(diagram, node, 1, effort), effort
        if part == UNKNOWN:
            diagram.nodes[node].effort = effort
            height -= 1
        else:
            goals[height].node, goals[height].goal = part, part_effort
            height += 1
    return height


@kernel
def _untried_part(diagram: Diagram, node: int, width: int, effort: int) -> int:
    """An open part that has had less effort, among those of the `width` best splits."""
    nodes, own = diagram.nodes, diagram.nodes[node]
    rank = -1
    for _ in range(min(width, own.n_splits) if own.lower < own.upper else 0):
        rank = _next_rank(diagram, node, rank)
        split = diagram.splits[own.first_split + rank % _RANKS]
        if (
            combined(diagram.by_depth, nodes[split.left].lower, nodes[split.right].lower)
            < own.upper
        ):
            for part in (split.left, split.right):
                if nodes[part].effort < effort and nodes[part].lower < nodes[part].upper:
                    return int(part)
    return UNKNOWN


@kernel
def _next_rank(diagram: Diagram, node: int, after: int) -> int:
    """Splits rank by their best known tree. A rank's lowest digit is the split's position."""
    own, best = diagram.nodes[node], 2**63 - 1
    for position in range(own.n_splits):
        split = diagram.splits[own.first_split + position]
        left, right = diagram.nodes[split.left], diagram.nodes[split.right]
        depth = max(left.upper, right.upper) if diagram.by_depth else 0
        rank = ((depth << 30) + combined(False, left.leaves, right.leaves)) * _RANKS + position
        if after < rank < best:
            best = rank
    return best


@kernel
def best_outline(diagram: Diagram, root: int, most: int) -> Ints:
    """The best known tree of a node. Empty if it has more than `most` nodes."""
    outline, size = np.empty(most, np.int32), 0
    waiting, height = np.full(len(diagram.feature_of_edge) + 1, root), 1
    while height:
        if size == most:
            return outline[:0]
        height -= 1
        node = waiting[height]
        own = diagram.nodes[node]
        edge, left, right = own.edge, own.low, own.high
        if own.n_splits:
            split = diagram.splits[own.first_split + _next_rank(diagram, node, -1) % _RANKS]
            edge, left, right = split.edge, split.left, split.right
        outline[size] = ~node if left == right else edge
        size += 1
        if left != right:
            waiting[height], waiting[height + 1] = right, left
            height += 2
    return outline[:size]
