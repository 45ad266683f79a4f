"""Lists the error sets of the trees of one size whose weighted error stays within an allowance.

A depth-first walk builds each tree in preorder. The error table gives the least error of every
subtree still to come, so the walk enters only branches that can be finished. It skips

- trees that a smaller or better one could replace,
- a partial tree with the same errors and the same open branches as an earlier one, and
- all but the first of the unused features that are interchangeable.

The walk can stop anywhere and go on from a cursor: the tree's size, then the choice at each node.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Ints
from forest_encodings.kernel import kernel
from forest_encodings.minimum.margin import ErrorTable
from forest_encodings.minimum.regions import FEATURE, LEFT, RIGHT, Regions, hash_words, same_words

_NONE = -1

# The columns of the walk's stack, which has a row per node of the tree so far.
_REGION, _LEAVES, _SLACK, _CHOICE = range(4)
_WAITING = 4  # the nearest node above whose right subtree is still to come
_RIGHT_REGION, _RIGHT_LEAVES, _VISIT, _FEATURE = range(5, 9)

_VISITS, _STEPS_LEFT, _FOUND = range(3)


class Limits(NamedTuple):
    """Rows of weights, each with the most error that a tree may make under them."""

    weights: Ints
    allowance: Ints
    #: The row that the error table was filled for.
    tabled: int


class Scratch(NamedTuple):
    """Space that one walk after another uses."""

    #: A lossy cache of (visit, errors) pairs. Forgetting one only repeats work.
    cached_visit: Ints
    cached_errors: Array
    #: Entries _VISITS, _STEPS_LEFT and _FOUND. A walk stops when steps or space run out.
    counters: Ints
    found: Array


def make_scratch(n_words: int, capacity: int, steps: int) -> Scratch:
    slots = 1 << 14
    return Scratch(
        np.full(slots, _NONE),
        np.empty((slots, n_words), np.uint64),
        np.array([0, steps, 0]),
        np.empty((capacity, n_words), np.uint64),
    )


@kernel
def list_error_sets(
    regions: Regions,
    table: ErrorTable,
    lane: int,
    wrong: Array,
    limits: Limits,
    follows: Ints,
    cursor: Ints,
    scratch: Scratch,
) -> tuple[int, Ints]:
    """How many sets went into `scratch`, and a cursor that is empty once all are listed.

    `wrong[c]` holds the points that count as errors in a leaf of class `c`; they have positive
    weights. Feature `f` may enter a tree only after feature `follows[f]`, unless that is negative.
    """
    # The steps are closures because numba inlines those. A call would count array references.
    members, first_split, splits = regions.members, regions.start, regions.splits
    first_row, tree_errors, leaf_errors = table
    cached_visit, cached_errors, counters, found = scratch
    size, n_words = cursor[0], wrong.shape[1]
    stack = np.empty((2 * size, 9), np.int64)
    errors = np.zeros((2 * size + 1, n_words), np.uint64)  # before each node
    uses = np.zeros(len(follows), np.int64)

    def least(region: int, leaves: int) -> int:
        return int(tree_errors[first_row[region] + leaves - 1, lane])

    def is_useful(region: int, leaves: int) -> bool:
        """False if fewer leaves already make no error there."""
        listed = leaves <= first_row[region + 1] - first_row[region]
        return bool(listed and (leaves == 1 or least(region, leaves - 1) > 0))

    def enter(node: int, region: int, leaves: int, slack: int, waiting: int) -> None:
        stack[node, _REGION], stack[node, _LEAVES] = region, leaves
        stack[node, _SLACK], stack[node, _WAITING] = slack, waiting
        stack[node, _CHOICE] = stack[node, _FEATURE] = _NONE

    def next_label(node: int) -> int:
        """Move a leaf to its next label. Returns the slack then left, or -1 if there is none."""
        region = stack[node, _REGION]
        for label in range(stack[node, _CHOICE] + 1, 2):
            error, other = leaf_errors[region, label, lane], leaf_errors[region, 1 - label, lane]
            slack: int = stack[node, _SLACK] - error + min(error, other)
            beaten = other == 0 and (error > 0 or label == 1)
            twin = node >= 2 and stack[node - 2, _LEAVES] == 2 and stack[node - 1, _CHOICE] == label
            if slack >= 0 and not beaten and not twin:
                stack[node, _CHOICE] = label
                for word in range(n_words):
                    added = members[region, word] & wrong[label, word]
                    errors[node + 1, word] = errors[node, word] | added
                return slack
        return _NONE

    def next_split(node: int) -> int:
        """Likewise, move a node to its next split and share of leaves, and enter its left child."""
        region, leaves = stack[node, _REGION], stack[node, _LEAVES]
        available = stack[node, _SLACK] + least(region, leaves)
        choice, previous = stack[node, _CHOICE] + 1, _NONE
        if stack[node, _FEATURE] != _NONE:
            uses[stack[node, _FEATURE]] -= 1
            previous = stack[node, _CHOICE] // leaves
        for option in range(choice // leaves, first_split[region + 1] - first_split[region]):
            split = first_split[region] + option
            feature, left, right = splits[split, FEATURE], splits[split, LEFT], splits[split, RIGHT]
            if follows[feature] >= 0 and uses[follows[feature]] == 0:
                continue
            for share in range(max(1, choice - option * leaves), leaves):
                if not is_useful(left, share):
                    break
                if not is_useful(right, leaves - share):
                    continue
                slack: int = available - least(left, share) - least(right, leaves - share)
                if slack < 0:
                    continue
                # Shares of one split share a visit: the same errors from more leaves are useless.
                if option != previous:
                    counters[_VISITS] += 1
                    stack[node, _VISIT] = counters[_VISITS]
                uses[feature] += 1
                stack[node, _CHOICE], stack[node, _FEATURE] = option * leaves + share, feature
                stack[node, _RIGHT_REGION], stack[node, _RIGHT_LEAVES] = right, leaves - share
                enter(node + 1, left, share, slack, node)
                for word in range(n_words):
                    errors[node + 1, word] = errors[node, word]
                return slack
        return _NONE

    def is_new(visit: int, node: int) -> bool:
        slot = hash_words(errors[node], visit) & (len(cached_visit) - 1)
        if cached_visit[slot] == visit and same_words(cached_errors[slot], errors[node]):
            return False
        cached_visit[slot] = visit
        for word in range(n_words):
            cached_errors[slot, word] = errors[node, word]
        return True

    root, found_before = len(members) - 1, counters[_FOUND]
    counters[_VISITS] += 1
    whole_tree = counters[_VISITS]
    if not is_useful(root, size):
        return 0, cursor[:0]
    enter(0, root, size, limits.allowance[limits.tabled] - least(root, size), _NONE)
    node, replaying = 0, True
    while node >= 0:
        replaying = replaying and node + 1 < len(cursor)
        if replaying:
            stack[node, _CHOICE] = cursor[node + 1] - 1
        elif counters[_STEPS_LEFT] <= 0 or counters[_FOUND] == len(found):
            return counters[_FOUND] - found_before, _cursor_at(stack, node)
        else:
            counters[_STEPS_LEFT] -= 1
        is_leaf, above = stack[node, _LEAVES] == 1, stack[node, _WAITING]
        slack = next_label(node) if is_leaf else next_split(node)
        replaying = replaying and slack >= 0 and stack[node, _CHOICE] == cursor[node + 1]
        if slack < 0:
            node -= 1
        elif not is_leaf:
            node += 1
        elif not is_new(whole_tree if above == _NONE else stack[above, _VISIT], node + 1):
            replaying = False
        elif above != _NONE:
            node += 1
            region, leaves = stack[above, _RIGHT_REGION], stack[above, _RIGHT_LEAVES]
            enter(node, region, leaves, slack, stack[above, _WAITING])
        else:
            replaying = False
            if _within(errors[node + 1], limits.weights, limits.allowance):
                for word in range(n_words):
                    found[counters[_FOUND], word] = errors[node + 1, word]
                counters[_FOUND] += 1
    return counters[_FOUND] - found_before, cursor[:0]


@kernel
def _cursor_at(stack: Ints, node: int) -> Ints:
    cursor = np.empty(node + 2, np.int64)
    cursor[0] = stack[0, _LEAVES]
    for above in range(node + 1):
        cursor[above + 1] = stack[above, _CHOICE] + (above == node)
    return cursor


@kernel
def _within(errors: Array, weights: Ints, allowance: Ints) -> bool:
    is_wrong = np.empty(weights.shape[1], np.int16)
    for point in range(len(is_wrong)):
        is_wrong[point] = np.int64(errors[point >> 6] >> np.uint64(point & 63)) & 1
    for row in range(len(weights) - 1, -1, -1):
        total = np.int16(0)
        for point in range(len(is_wrong)):
            total = np.int16(total + is_wrong[point] * weights[row, point])
        if total > allowance[row]:
            return False
    return True
