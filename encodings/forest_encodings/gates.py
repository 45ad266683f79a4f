"""Gates: conjunctions of one-feature conditions, in one canonical form.

A gate is the set of cells that it *blocks*, written as sorted edges on the axis of all cells. An
input passes if none of its cells is blocked, so two gates that can be passed are the same function
exactly when their edges are equal.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Bools, Ints
from forest_encodings.cells import CellSets
from forest_encodings.forest import LEAF, Trees
from forest_encodings.kernel import kernel, lean_kernel


class Gates(NamedTuple):
    start: Ints
    edges: Ints
    #: False for a gate that no input of the domain passes. It has no edges.
    alive: Bools


@kernel
def grown(buffer: Ints, size: int) -> Ints:
    """A copy with room for at least `size` entries."""
    larger = np.empty(2 * size, buffer.dtype)
    for position in range(len(buffer)):
        larger[position] = buffer[position]
    return larger


@kernel
def leaf_gates(trees: Trees, tests: CellSets, first: Ints) -> Gates:
    """A gate per leaf, in preorder. Each node's gate is its parent's with one more test."""
    n_nodes = len(trees.feature)
    n_leaves = (n_nodes + len(trees.root) - 1) // 2
    start, alive = np.zeros(n_leaves + 1, np.int64), np.zeros(n_leaves, np.bool_)
    edges = np.empty(32 * n_leaves, np.int32)
    stack = np.empty(1024, np.int32)  # the gates of the nodes on the current path, end to end
    begins, ends = np.zeros(n_nodes, np.int64), np.zeros(n_nodes, np.int64)
    reachable, parent = np.ones(n_nodes, np.bool_), np.full(n_nodes, -1)
    leaf = 0
    for node, above in enumerate(parent):
        if above >= 0:
            size = ends[above] - begins[above] + tests.start[above + 1] - tests.start[above] + 2
            if ends[above] + size > len(stack):
                stack = grown(stack, ends[above] + size)
            begins[node] = ends[above]
            ends[node], passable = _block_branch(
                stack, begins[above], ends[above], tests, above, node == above + 1, first
            )
            reachable[node] = reachable[above] and passable
        if trees.feature[node] != LEAF:
            parent[node + 1] = parent[trees.right[node]] = node
            continue
        size = ends[node] - begins[node] if reachable[node] else 0
        if start[leaf] + size > len(edges):
            edges = grown(edges, start[leaf] + size)
        for step in range(size):
            edges[start[leaf] + step] = stack[begins[node] + step]
        start[leaf + 1], alive[leaf] = start[leaf] + size, reachable[node]
        leaf += 1
    return Gates(start, edges[: start[-1]], alive)


@lean_kernel
def _block_branch(
    stack: Ints, begin: int, end: int, tests: CellSets, test: int, left: bool, first: Ints
) -> tuple[int, bool]:
    """After `stack[begin:end]`, write its union with the cells that take the other branch.

    Returns the new end, and whether the test's feature still has a cell that is not blocked.
    """
    low, high = first[tests.feature[test]], first[tests.feature[test] + 1]
    old, new, written = begin, tests.start[test], end
    while old < end and stack[old] < low:
        stack[written] = stack[old]
        old, written = old + 1, written + 1
    goes_right, passable = False, False
    cell = low
    while True:
        if old < end and stack[old] == cell:
            old += 1
        if new < tests.start[test + 1] and tests.edges[new] == cell:
            goes_right, new = not goes_right, new + 1
        blocked = (old - begin) % 2 == 1 or (cell < high and goes_right == left)
        if blocked != ((written - end) % 2 == 1):
            stack[written] = cell
            written += 1
        if cell == high:
            break
        passable |= not blocked
        cell = min(high, stack[old]) if old < end else high
        if new < tests.start[test + 1]:
            cell = min(cell, tests.edges[new])
    for rest in range(old, end):
        stack[written + rest - old] = stack[rest]
    return written + end - old, passable
