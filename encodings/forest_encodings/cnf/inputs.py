"""An input as Boolean variables: one per edge in use, true if the input's cell is at or above it.

Clauses keep each feature's variables in order, so every assignment is one cell per feature. For a
listed set there is also a variable per row, which implies the row's cells, and one of them holds.
"""

from bisect import bisect_left
from collections import defaultdict
from functools import partial, reduce
from itertools import pairwise

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.cells import Box, Cells, CellSets
from forest_encodings.cnf.circuit import FALSE, TRUE, Circuit
from forest_encodings.gates import Gates
from forest_encodings.logic import EVERY_NODE, leaf_conditions


class CellInputs:
    def __init__(self, cells: Cells) -> None:
        self.circuit, self.cells = Circuit(), cells
        self._first = cells.first_as_list
        self._variable: dict[int, int] = {}
        self._edges: dict[int, list[int]] = defaultdict(list)
        #: Whether some test so far switches more than once.
        self.has_sets = False
        n_rows = 0 if cells.domain.rows is None else len(cells.domain.rows)
        self.row_variables = [self.circuit.variable() for _ in range(n_rows)]

    def at_least(self, feature: int, edge: int) -> int:
        if not self._first[feature] < edge < self._first[feature + 1]:
            return TRUE if edge <= self._first[feature] else FALSE
        if edge not in self._variable:
            variable = self._variable[edge] = self.circuit.variable()
            edges = self._edges[feature]
            place = bisect_left(edges, edge)
            if place:
                self.circuit.require(-variable, self._variable[edges[place - 1]])
            if place < len(edges):
                self.circuit.require(variable, -self._variable[edges[place]])
            edges.insert(place, edge)
        return self._variable[edge]

    def in_set(self, sets: CellSets, index: int) -> int:
        edges = sets.edges[sets.start[index] : sets.start[index + 1]].tolist()
        self.has_sets |= len(edges) > 1
        crossed = map(partial(self.at_least, int(sets.feature[index])), edges)
        return reduce(self.circuit.differ, crossed, FALSE)

    def leaves(
        self, right: Ints, tests: CellSets, root: int, among: range = EVERY_NODE
    ) -> dict[int, int]:
        return leaf_conditions(self.circuit, right, root, partial(self.in_set, tests), among)

    def passes(self, gates: Gates, gate: int) -> int:
        if not gates.alive[gate]:
            return FALSE
        edges = gates.edges[gates.start[gate] : gates.start[gate + 1]].tolist()
        blocked = []
        for low, high in zip(edges[::2], edges[1::2], strict=True):
            # A span may run on from one feature's last cells into the next one's first.
            for feature in range(
                bisect_left(self._first, low + 1) - 1, bisect_left(self._first, high)
            ):
                ends = self.at_least(feature, low), -self.at_least(feature, high)
                blocked.append(self.circuit.all_of(ends))
        return -self.circuit.any_of(blocked)

    def exclude(self, box: Box) -> None:
        whole = self.cells.whole()
        outside = []
        for feature in np.flatnonzero((box.low > whole.low) | (box.high < whole.high)).tolist():
            outside.append(-self.at_least(feature, int(box.low[feature])))
            outside.append(self.at_least(feature, int(box.high[feature])))
        self.circuit.require(*outside)

    def cells_in(self, model: list[int]) -> Ints:
        """The input that a solver's model stands for, as a cell per feature."""
        point, true = self.cells.first[:-1].copy(), set(model)
        for feature, edges in self._edges.items():
            crossed = (edge for edge in edges if self._variable[edge] in true)
            point[feature] = max(crossed, default=point[feature])
        return point

    def legend(self) -> list[str]:
        """What the input variables mean, for a reader of a DIMACS file."""
        lines = [f"{v}: the input is row {row}" for row, v in enumerate(self.row_variables)]
        for feature, edges in sorted(self._edges.items()):
            for edge in edges:
                above = f"not x{feature} <= {float(self.cells.top[edge - 1])!r}"
                meaning = f"x{feature} is NaN" if np.isnan(self.cells.top[edge]) else above
                lines.append(f"{self._variable[edge]}: {meaning}")
        return lines

    def close(self) -> None:
        """Tie the listed rows, if any, to the edges in use. Call it after the last gate."""
        if not self.row_variables:
            return
        circuit, unchosen = self.circuit, [-chosen for chosen in self.row_variables]
        for feature, edges in self._edges.items():
            crossed = [TRUE, *(self._variable[edge] for edge in edges), FALSE]
            ranges = np.array([circuit.all_of([low, -high]) for low, high in pairwise(crossed)])
            place = np.searchsorted(edges, self.cells.located_rows[:, feature], side="right")
            circuit.clauses += zip(unchosen, ranges[place].tolist(), strict=True)
        circuit.require(*self.row_variables)
