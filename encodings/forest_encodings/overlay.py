"""Two trees laid over each other: one tree whose leaves know both trees' leaves.

Where the trees ask the same question it is asked once, so equal trees give a tree of their own
size, and what they add can cancel leaf by leaf.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Bools, Ints
from forest_encodings.cells import Box, CellSets
from forest_encodings.forest import LEAF
from forest_encodings.kernel import kernel, lean_kernel

LEFT, RIGHT, BOTH = 0, 1, -1


class CellTrees(NamedTuple):
    """Trees in preorder, as in `Trees`, whose tests are sets of cells."""

    root: Ints
    right: Ints
    tests: CellSets


class Overlaid(NamedTuple):
    root: Ints
    right: Ints
    #: At a test, the given node whose test it is; `LEAF` at a leaf.
    test: Ints
    #: At a leaf, a column with the two given leaves.
    leaves: Ints
    #: For each pair, False if it grew too large and its two trees stand alone instead.
    merged: Bools


@lean_kernel
def branch_of(tests: CellSets, node: int, low: int, high: int) -> int:
    """Where the cells `low <= cell < high` go."""
    branch = LEFT
    for entry in range(tests.start[node], tests.start[node + 1]):
        if tests.edges[entry] <= low:
            branch = 1 - branch
        elif tests.edges[entry] < high:
            return BOTH
    return branch


@lean_kernel
def narrowed(tests: CellSets, node: int, branch: int, low: int, high: int) -> tuple[int, int]:
    """The smallest range that holds those cells of `low <= cell < high` that take the branch."""
    first, last, current, piece_low = high, low, LEFT, low
    for entry in range(tests.start[node], tests.start[node + 1] + 1):
        piece_high = min(high, tests.edges[entry]) if entry < tests.start[node + 1] else high
        if current == branch and piece_low < piece_high:
            first, last = min(first, piece_low), piece_high
        current, piece_low = 1 - current, max(piece_low, piece_high)
    return first, last


@lean_kernel
def settled_node(trees: CellTrees, node: int, box: Box) -> int:
    """Go down as long as the whole box takes one branch."""
    while trees.tests.feature[node] != LEAF:
        feature = trees.tests.feature[node]
        branch = branch_of(trees.tests, node, box.low[feature], box.high[feature])
        if branch == BOTH:
            break
        node = node + 1 if branch == LEFT else trees.right[node]
    return node


@kernel
def overlay(trees: CellTrees, pairs: Ints, blank: int, box: Box) -> Overlaid:
    """Overlay each row of `pairs`, two roots. `blank` is a leaf that stands for no tree."""
    size = np.ones(len(trees.right), np.int64)
    for node in range(len(size) - 1, -1, -1):
        if trees.tests.feature[node] != LEAF:
            size[node] += size[node + 1] + size[trees.right[node]]
    room = 4 * len(size) + 260 * len(pairs)
    out = Overlaid(
        np.zeros(2 * len(pairs) + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty((2, room), np.int32),
        np.ones(len(pairs), np.bool_),
    )
    waiting = np.empty((2 * size.max() + 1, 7), np.int64)
    n_trees = 0
    for pair in range(len(pairs)):
        one, other, begin = pairs[pair, 0], pairs[pair, 1], out.root[n_trees]
        limit = begin + 4 * (size[one] + size[other]) + 256
        end = _overlay_pair(trees, size, one, other, box, out, begin, limit, waiting)
        if end < 0:
            out.merged[pair] = False
            n_trees += 1
            middle = _overlay_pair(trees, size, one, blank, box, out, begin, limit, waiting)
            out.root[n_trees] = middle
            end = _overlay_pair(trees, size, blank, other, box, out, middle, limit, waiting)
        n_trees += 1
        out.root[n_trees] = end
    end = out.root[n_trees]
    leaves = out.leaves[:, :end].copy()
    return Overlaid(out.root[: n_trees + 1], out.right[:end], out.test[:end], leaves, out.merged)


# A row of `waiting` is a test on the current path: its place, the two nodes for its right branch,
# its feature's range before it, and whether the right branch has been entered.
_PLACE, _ONE, _OTHER, _LOW, _HIGH, _ENTERED, _FEATURE = range(7)


@lean_kernel
def _overlay_pair(
    trees: CellTrees,
    size: Ints,
    one: int,
    other: int,
    box: Box,
    out: Overlaid,
    place: int,
    limit: int,
    waiting: Ints,
) -> int:
    """Write the joint tree from `place` on. Returns its end, or -1 past `limit`."""
    tests, depth = trees.tests, 0
    while True:
        one, other = settled_node(trees, one, box), settled_node(trees, other, box)
        node = one if size[one] >= size[other] else other
        feature = tests.feature[node]
        if feature != LEAF and place + 2 < limit:
            low, high = box.low[feature], box.high[feature]
            row = waiting[depth]
            row[_PLACE], row[_FEATURE], row[_LOW], row[_HIGH] = place, feature, low, high
            one, row[_ONE] = _children_along(trees, one, node, low, high)
            other, row[_OTHER] = _children_along(trees, other, node, low, high)
            row[_ENTERED], out.test[place] = False, node
            box.low[feature], box.high[feature] = narrowed(tests, node, LEFT, low, high)
            place, depth = place + 1, depth + 1
            continue
        overflowed = feature != LEAF or place >= limit
        if not overflowed:
            out.test[place], out.right[place] = LEAF, LEAF
            out.leaves[0, place], out.leaves[1, place] = one, other
            place += 1
        while depth and (overflowed or waiting[depth - 1, _ENTERED]):
            depth -= 1
            row = waiting[depth]
            box.low[row[_FEATURE]], box.high[row[_FEATURE]] = row[_LOW], row[_HIGH]
        if depth == 0:
            return -1 if overflowed else place
        row = waiting[depth - 1]
        row[_ENTERED], out.right[row[_PLACE]] = True, place
        one, other = row[_ONE], row[_OTHER]
        box.low[row[_FEATURE]], box.high[row[_FEATURE]] = narrowed(
            tests, out.test[row[_PLACE]], RIGHT, row[_LOW], row[_HIGH]
        )


@lean_kernel
def _children_along(
    trees: CellTrees, node: int, asked: int, low: int, high: int
) -> tuple[int, int]:
    """Where `node` stands after each branch of `asked`: it moves on if its test is the same."""
    tests = trees.tests
    if tests.feature[node] != tests.feature[asked]:
        return node, node
    mine, my_end = tests.start[node], tests.start[node + 1]
    theirs, their_end = tests.start[asked], tests.start[asked + 1]
    mirrored = False
    while mine < my_end and tests.edges[mine] <= low:
        mine, mirrored = mine + 1, not mirrored
    while theirs < their_end and tests.edges[theirs] <= low:
        theirs, mirrored = theirs + 1, not mirrored
    while True:
        my_edge = min(high, tests.edges[mine]) if mine < my_end else high
        their_edge = min(high, tests.edges[theirs]) if theirs < their_end else high
        if my_edge != their_edge:
            return node, node
        if my_edge == high:
            right = np.int64(trees.right[node])
            return (int(right), node + 1) if mirrored else (node + 1, int(right))
        mine, theirs = mine + 1, theirs + 1
