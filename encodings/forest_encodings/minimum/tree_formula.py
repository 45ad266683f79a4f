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

from forest_encodings.minimum.clauses import Clauses
from forest_encodings.minimum.problem import Problem, Split, Tree


class TreeFormula:
    def __init__(self, clauses: Clauses, problem: Problem, max_leaves: int) -> None:
        self._clauses, self._problem = clauses, problem
        n_slots = max_leaves - 1
        self.used = clauses.variables(n_slots)
        self.parent = [self._parents(slot) for slot in range(n_slots)]
        self.feature = [clauses.variables(problem.n_features) for _ in self.used]
        self.above = [clauses.variables(problem.n_thresholds.max() - 1) for _ in self.used]
        self.right = [clauses.variables(problem.n_points) for _ in self.used]
        self.label = [clauses.variables(problem.n_classes) for _ in range(2 * n_slots + 1)]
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
                self._clauses.add(-first, -second)

    def forbid_idle_tests(self) -> None:
        """A test that sends all its points one way could be left out."""
        for slot, used in enumerate(self.used):
            for child in (2 * slot + 1, 2 * slot + 2):
                self._clauses.add(-used, *self._reaches[child])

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
        return {node: self._clauses.variable() for node in range(slot, 2 * slot + 1)}

    def _one_class(self) -> list[int]:
        if self._problem.n_classes == 2:
            second = self._clauses.variable()
            return [-second, second]
        classes = self._clauses.variables(self._problem.n_classes)
        self._clauses.at_most(1, classes)
        return classes

    def _shape(self) -> None:
        """Each node that exists is a leaf or is split, once."""
        clauses = self._clauses
        for node, classes in enumerate(self.label):
            roles = classes + [parents[node] for parents in self.parent if node in parents]
            clauses.at_most(1, roles)
            if node == 0:
                clauses.add(*roles)
                continue
            exists = self.used[(node - 1) // 2]
            clauses.add(-exists, *roles)
            for role in roles:
                clauses.add(-role, exists)
        for slot in range(1, len(self.used)):
            clauses.add(-self.used[slot], *self.parent[slot].values())
            clauses.at_most(1, list(self.parent[slot].values()))
            for node, splits in self.parent[slot].items():
                clauses.add(-splits, self.used[slot])
                clauses.add(-splits, *(v for i, v in self.parent[slot - 1].items() if i < node))

    def _test(self, slot: int) -> None:
        clauses, features, above = self._clauses, self.feature[slot], self.above[slot]
        clauses.add(-self.used[slot], *features)
        clauses.at_most(1, features)
        for lower, higher in pairwise(above):
            clauses.add(-higher, lower)
        for chosen, column in zip(features, self._problem.ranks.T.tolist(), strict=True):
            clauses.add(-chosen, self.used[slot])
            top = max(column)
            if top <= len(above):
                clauses.add(-chosen, -above[top - 1])
            for rank, right in zip(column, self.right[slot], strict=True):
                if 0 < rank < top:
                    clauses.add(-chosen, above[rank - 1], right)
                    clauses.add(-chosen, -above[rank - 1], -right)
                else:
                    clauses.add(-chosen, right if rank else -right)

    def _route(self) -> None:
        clauses, n_points = self._clauses, self._problem.n_points
        always = clauses.variable()
        clauses.add(always)
        reaches = self._reaches
        reaches.append([always] * n_points)
        for slot, parents in enumerate(self.parent):
            visits = clauses.variables(n_points)  # the points at the node that it splits
            for node, splits in parents.items():
                for reached, visit in zip(reaches[node], visits, strict=True):
                    clauses.add(-splits, -reached, visit)
                    clauses.add(-splits, reached, -visit)
            for visit in visits:
                clauses.add(-visit, self.used[slot])
            for side in (-1, 1):
                reaches.append(clauses.variables(n_points))
                for visit, right, child in zip(visits, self.right[slot], reaches[-1], strict=True):
                    clauses.add(-visit, -side * right, child)
                    clauses.add(-child, visit)
                    clauses.add(-child, side * right)
        for classes, points in zip(self.label, reaches, strict=True):
            for reached, votes in zip(points, self.vote, strict=True):
                for is_label, vote in zip(classes, votes, strict=True):
                    clauses.add(-reached, -is_label, vote)
