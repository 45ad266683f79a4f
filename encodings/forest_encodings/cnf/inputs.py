"""An input as Boolean variables: one per edge in use, true if the input's cell is at or above it.

Clauses keep each feature's variables in order, so every assignment is one cell per feature. For a
listed set there is also a variable per row, which implies the row's cells, and one of them holds.
"""

from bisect import bisect_left
from collections import defaultdict
from functools import partial, reduce

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.cells import Box, Cells, CellSets
from forest_encodings.cnf.circuit import FALSE, TRUE, Circuit
from forest_encodings.gates import Gates
from forest_encodings.logic import leaf_conditions


class CellInputs:
    def __init__(self, cells: Cells) -> None:
        self.circuit, self.cells = Circuit(), cells
        self._first: list[int] = cells.first.tolist()
        self._variable: dict[int, int] = {}
        self._edges: dict[int, list[int]] = defaultdict(list)
        self.row_variables: list[int] = []
        if cells.domain.rows is not None:
            self._list_rows(cells.located_rows)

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
        crossed = map(partial(self.at_least, int(sets.feature[index])), edges)
        return reduce(self.circuit.differ, crossed, FALSE)

    def leaves(self, right: Ints, tests: CellSets, root: int) -> dict[int, int]:
        return leaf_conditions(self.circuit, right, root, partial(self.in_set, tests))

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
        point = self.cells.first[:-1].copy()
        for feature, edges in self._edges.items():
            crossed = (edge for edge in edges if model[self._variable[edge] - 1] > 0)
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

    def _list_rows(self, located: Ints) -> None:
        varying = np.flatnonzero(np.diff(self.cells.first) > 1).tolist()
        for row in located[:, varying].tolist():
            chosen = self.circuit.variable()
            self.row_variables.append(chosen)
            for feature, cell in zip(varying, row, strict=True):
                self.circuit.require(-chosen, self.at_least(feature, cell))
                self.circuit.require(-chosen, -self.at_least(feature, cell + 1))
        self.circuit.require(*self.row_variables)
