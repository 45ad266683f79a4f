"""What the CNF and SMT encodings share: the conditions of a tree's leaves, and lemmas on them."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from forest_encodings.arrays import Ints
from forest_encodings.comparison import Comparison
from forest_encodings.pairing import NONE

Condition = TypeVar("Condition")
EVERY_NODE = range(2**62)


class Logic(Protocol[Condition]):
    def all_of(self, conditions: Iterable[Condition]) -> Condition: ...
    def any_of(self, conditions: Iterable[Condition]) -> Condition: ...
    def negate(self, condition: Condition) -> Condition: ...
    def split(self, reached: Condition, right: Condition) -> tuple[Condition, Condition]: ...


def leaf_conditions(
    logic: Logic[Condition],
    right: Ints,
    root: int,
    goes_right: Callable[[int], Condition],
    among: range = EVERY_NODE,
) -> dict[int, Condition]:
    """When each leaf of one tree is reached, by node number, for the leaves `among` those given."""
    leaves, waiting = {}, [(int(root), logic.all_of(()))]
    while waiting and waiting[-1][0] < among.stop:
        node, reached = waiting.pop()
        if right[node] >= 0:
            to_left, to_right = logic.split(reached, goes_right(node))
            waiting.append((int(right[node]), to_right))
            if right[node] > among.start:
                waiting.append((node + 1, to_left))
        elif node in among:
            leaves[node] = reached
    return leaves


def overlay_fails(
    logic: Logic[Condition],
    comparison: Comparison,
    joint_leaves: dict[int, Condition],
    own_leaves: Callable[[int, int, range], dict[int, Condition]],
) -> Condition:
    """Some leaf of a joint tree is reached without the leaves that it claims to lie in.

    `own_leaves(side, tree, among)` encodes leaves of a tree of one of the two models.
    """
    failures = []
    for side, sources in enumerate(comparison.sources):
        claimed = sources[list(joint_leaves)]
        if len(claimed) and claimed[0] != NONE:
            tree = int(comparison.sides[side].forest.tree_of(claimed[0]))
            own = own_leaves(side, tree, range(claimed.min(), claimed.max() + 1))
            for reached, leaf in zip(joint_leaves.values(), claimed, strict=True):
                failures.append(logic.all_of([reached, logic.negate(own[leaf])]))
    return logic.any_of(failures)


def labels_differ(
    logic: Logic[Condition], first: dict[int, Condition], second: dict[int, Condition]
) -> Condition:
    """Given when each model says each joint label."""
    return logic.any_of(
        logic.all_of([says, logic.any_of(other for b, other in second.items() if b != a)])
        for a, says in first.items()
    )
