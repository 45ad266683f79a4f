"""Shrinks a faithful tree towards the smallest one, and bounds how small that can be.

The problem is that of Vidal and Schiffer, "Born-Again Tree Ensembles" (ICML 2020). They solve it
by dynamic programming over all boxes; this searches distinct labellings, with bounds.

A tree whose search does not fit in memory keeps its first test, and each side is shrunk alone.
A lower bound for one side also holds for the whole.
"""

from collections.abc import Callable
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Ints
from forest_encodings.cells import Cells
from verifier.distillation.exact import search
from verifier.distillation.exact.diagram import (
    MAX_EDGES,
    NODES,
    UNKNOWN,
    Diagram,
    is_full,
    make_diagram,
    with_room,
)
from verifier.distillation.exact.faithful import MAX_NODES
from verifier.distillation.exact.loading import load
from verifier.distillation.exact.outline import count_leaves, depth_of, sides
from verifier.support.deadline import Deadline
from verifier.support.progress import progress

Objective = Literal["leaves", "depth"]

#: Diagram nodes. With their splits and table they take at most 1.7 GB.
CAPACITY = 2**24
_FIRST_CAPACITY, _GROWTH = 2**16, 16
# A tree this small may be solved outright, so it goes straight to the last pass.
_LEAVES_WITHIN_REACH = 1000
_NODES_IN_A_SLICE = 2**16
# After a start on its own, the heuristic gets one slice in this many.
_TURNS = 8
_OPENING_EFFORTS = 3
# The rest of a diagram is left for the search.
_LOADED_SHARE, _MOST_LOADED = 1 / 4, 2**19


class Shrunk(NamedTuple):
    outline: Ints
    #: No faithful tree is better than this.
    lower: int
    #: What `outline` achieves.
    upper: int


def shrink(
    outline: Ints,
    cells: Cells,
    n_classes: int,
    objective: Objective,
    deadline: Deadline,
    capacity: int = CAPACITY,
) -> Shrunk:
    """Passes with ever more memory, so that every piece gets some work before any gets much."""
    by_depth = objective == "depth"
    lower, room = 0 if by_depth else 1, min(_FIRST_CAPACITY, capacity)
    with progress("shrinking", unit="subproblems") as bar:
        while True:
            last_pass, done, waiting = room == capacity, [], [outline]
            while waiting:
                piece = waiting.pop()
                if len(piece) == 1 or not deadline.remaining:
                    done.append(piece)
                    continue
                solver = _Solver(piece, cells, n_classes, by_depth, room)
                while solver.is_open() and deadline.remaining:
                    bar.update(solver.advance(may_prove=last_pass))
                    bar.set_postfix_str(solver.describe(), refresh=False)
                piece, lower = solver.best(), max(lower, solver.lower)
                if solver.lower == _cost(piece, by_depth) or (solver.loaded and not last_pass):
                    done.append(piece)
                else:
                    done.append(piece[:1])
                    waiting.extend(reversed(sides(piece)))
                del solver  # its memory is needed for the next
            outline = np.concatenate(done)
            upper = _cost(outline, by_depth)
            if last_pass or lower == upper or not deadline.remaining:
                return Shrunk(outline, lower, upper)
            within_reach = len(done) == 1 and count_leaves(outline) <= _LEAVES_WITHIN_REACH
            room = capacity if within_reach else min(room * _GROWTH, capacity)


def _cost(outline: Ints, by_depth: bool) -> int:
    return depth_of(outline) if by_depth else count_leaves(outline)


class _Solver:
    """Both searches on one piece, taking turns in a diagram of its own."""

    def __init__(
        self, outline: Ints, cells: Cells, n_classes: int, by_depth: bool, capacity: int
    ) -> None:
        self._given, self._given_cost = outline, _cost(outline, by_depth)
        self._edges = np.unique(outline[outline >= 0])
        size = capacity + n_classes + 2 * (len(self._edges) + 1)
        self._diagram = make_diagram(cells.feature_of(self._edges), n_classes, by_depth, size)
        self._root = self._load(n_classes + int(capacity * _LOADED_SHARE))
        self.loaded = self._root != UNKNOWN
        self._efforts = count(1)
        self._turns = count(1)
        self._improving = _Goals(search.improve, len(self._edges))
        self._proving = _Goals(search.prove, len(self._edges))
        self._proving.start(self._root, self._given_cost)

    @property
    def lower(self) -> int:
        return int(self._diagram.nodes["lower"][self._root]) if self.loaded else 0

    @property
    def upper(self) -> int:
        return min(int(self._diagram.nodes["upper"][self._root]), self._given_cost)

    def is_open(self) -> bool:
        return self.loaded and self.lower < self.upper and not is_full(self._diagram)

    def describe(self) -> str:
        return f"{self.lower} to {self.upper} {'deep' if self._diagram.by_depth else 'leaves'}"

    def advance(self, may_prove: bool) -> int:
        """One slice of work. Returns the number of new subproblems."""
        before = int(self._diagram.used[NODES])
        limit = before + _NODES_IN_A_SLICE
        self._diagram = with_room(self._diagram, limit)
        goals = self._proving
        opening = self._diagram.nodes["effort"][self._root] < _OPENING_EFFORTS
        if opening or not may_prove or next(self._turns) % _TURNS == 0:
            goals = self._improving
            if not goals.height:
                goals.start(self._root, next(self._efforts))
        goals.advance(self._diagram, limit)
        return int(self._diagram.used[NODES]) - before

    def best(self) -> Ints:
        trees = [self._given]
        if self.loaded and len(found := search.best_outline(self._diagram, self._root, MAX_NODES)):
            trees.append(np.where(found < 0, found, self._edges[found.clip(0)]))
        return min(trees, key=lambda tree: (_cost(tree, self._diagram.by_depth), len(tree)))

    def _load(self, most: int) -> int:
        """Tries with little room first, which spares small pieces a large table."""
        if len(self._edges) > MAX_EDGES:
            return UNKNOWN
        outline = np.where(self._given < 0, self._given, np.searchsorted(self._edges, self._given))
        root = UNKNOWN
        for limit in sorted({min(most, _NODES_IN_A_SLICE), min(most, _MOST_LOADED)}):
            if root == UNKNOWN:
                self._diagram = with_room(self._diagram, limit)
                root = load(self._diagram, outline, limit)
        return root


class _Goals:
    """The stack of one search. Each goal is a proper part of the one before."""

    def __init__(self, run: Callable[[Diagram, Array, int, int], int], n_edges: int) -> None:
        self._run, self._stack = run, np.empty(n_edges + 1, search.GOAL)
        self.height = 0

    def start(self, node: int, goal: int) -> None:
        self._stack[0], self.height = (node, goal), 1

    def advance(self, diagram: Diagram, limit: int) -> None:
        self.height = self._run(diagram, self._stack, self.height, limit)
