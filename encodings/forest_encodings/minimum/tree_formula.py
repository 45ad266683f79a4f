"""One tree of bounded size, and its votes, as clauses.

A tree has a *slot* for each test that it may make. Node 0 is the root, and slot `j` has the
children `2j + 1` and `2j + 2`. The used slots come first and split nodes in ascending order, which
numbers each tree breadth first in exactly one way. Depth is not limited.

Variables, for slot `j`, node `i`, feature `f`, point `x` and class `c`:

    used[j]          the slot holds a test, so the tree has more than j tests
    parent[j][i]     it splits node i
    feature[j][f]    it tests f
    above[j][k]      its threshold is more than k
    right[j][x]      x would go right there
    label[i][c]      node i is a leaf of class c
    vote[x][c]       the tree gives x class c

A point's true path forces its vote, and each point has one vote, so the votes are the tree's.
"""

from collections.abc import Container
from itertools import pairwise

from forest_encodings.cnf.circuit import TRUE, Circuit
from forest_encodings.cnf.numbers import require_at_most
from forest_encodings.minimum.problem import Problem, Split, Tree


class TreeFormula:
    def __init__(self, circuit: Circuit, problem: Problem, max_leaves: int) -> None:
        self._circuit, self._problem = circuit, problem
        n_slots = max_leaves - 1
        self.used = circuit.variables(n_slots)
        self.parent = [self._parents(slot) for slot in range(n_slots)]
        self.feature = [circuit.variables(problem.n_features) for _ in self.used]
        self.above = [circuit.variables(int(problem.n_thresholds.max()) - 1) for _ in self.used]
        self.right = [circuit.variables(problem.n_points) for _ in self.used]
        self.label = [circuit.variables(problem.n_classes) for _ in range(2 * n_slots + 1)]
        self.vote = [self._one_class() for _ in range(problem.n_points)]
        self._reaches: list[list[int]] = []
        self._shape()
        for slot in range(n_slots):
            self._test(slot)
        self._route()

    def forbid_twin_leaves(self) -> None:
        """Two sibling leaves of one class could be one leaf."""
        for left, right in zip(self.label[1::2], self.label[2::2], strict=True):
            for first, second in zip(left, right, strict=True):
                self._circuit.require(-first, -second)

    def forbid_idle_tests(self) -> None:
        """A test that sends all its points one way could be left out."""
        for slot, used in enumerate(self.used):
            for child in (2 * slot + 1, 2 * slot + 2):
                self._circuit.require(-used, *self._reaches[child])

    def decode(self, true: Container[int], node: int = 0) -> Tree:
        """The tree in an assignment, given as its true variables."""
        for slot, parents in enumerate(self.parent):
            if parents.get(node) in true:
                feature = next(f for f, chosen in enumerate(self.feature[slot]) if chosen in true)
                threshold = sum(step in true for step in self.above[slot])
                children = self.decode(true, 2 * slot + 1), self.decode(true, 2 * slot + 2)
                return Split(feature, threshold, *children)
        return next(c for c, chosen in enumerate(self.label[node]) if chosen in true)

    def _parents(self, slot: int) -> dict[int, int]:
        if slot == 0:
            return {slot: self.used[slot]}
        return {node: self._circuit.variable() for node in range(slot, 2 * slot + 1)}

    def _one_class(self) -> list[int]:
        if self._problem.n_classes == 2:
            second = self._circuit.variable()
            return [-second, second]
        classes = self._circuit.variables(self._problem.n_classes)
        require_at_most(self._circuit, 1, classes)
        return classes

    def _shape(self) -> None:
        """Each node that exists is a leaf or is split, once."""
        circuit = self._circuit
        for node, classes in enumerate(self.label):
            roles = classes + [parents[node] for parents in self.parent if node in parents]
            require_at_most(circuit, 1, roles)
            if node == 0:
                circuit.require(*roles)
                continue
            exists = self.used[(node - 1) // 2]
            circuit.require(-exists, *roles)
            for role in roles:
                circuit.require(-role, exists)
        for slot in range(1, len(self.used)):
            circuit.require(-self.used[slot], *self.parent[slot].values())
            require_at_most(circuit, 1, list(self.parent[slot].values()))
            for node, splits in self.parent[slot].items():
                circuit.require(-splits, self.used[slot])
                circuit.require(-splits, *(v for i, v in self.parent[slot - 1].items() if i < node))

    def _test(self, slot: int) -> None:
        circuit, features, above = self._circuit, self.feature[slot], self.above[slot]
        circuit.require(-self.used[slot], *features)
        require_at_most(circuit, 1, features)
        for lower, higher in pairwise(above):
            circuit.require(-higher, lower)
        for chosen, column in zip(features, self._problem.ranks.T.tolist(), strict=True):
            circuit.require(-chosen, self.used[slot])
            top = max(column)
            if top <= len(above):
                circuit.require(-chosen, -above[top - 1])
            for rank, right in zip(column, self.right[slot], strict=True):
                if 0 < rank < top:
                    circuit.require(-chosen, above[rank - 1], right)
                    circuit.require(-chosen, -above[rank - 1], -right)
                else:
                    circuit.require(-chosen, right if rank else -right)

    def _route(self) -> None:
        circuit, n_points = self._circuit, self._problem.n_points
        reaches = self._reaches
        reaches.append([TRUE] * n_points)
        for slot, parents in enumerate(self.parent):
            visits = circuit.variables(n_points)  # the points at the node that it splits
            for node, splits in parents.items():
                for reached, visit in zip(reaches[node], visits, strict=True):
                    circuit.require(-splits, -reached, visit)
                    circuit.require(-splits, reached, -visit)
            for visit in visits:
                circuit.require(-visit, self.used[slot])
            for side in (-1, 1):
                reaches.append(circuit.variables(n_points))
                for visit, right, child in zip(visits, self.right[slot], reaches[-1], strict=True):
                    circuit.require(-visit, -side * right, child)
                    circuit.require(-child, visit)
                    circuit.require(-child, side * right)
        for classes, points in zip(self.label, reaches, strict=True):
            for reached, votes in zip(points, self.vote, strict=True):
                for is_label, vote in zip(classes, votes, strict=True):
                    circuit.require(-reached, -is_label, vote)
