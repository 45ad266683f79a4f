"""Condition 3 of the paper's lemma 4, on a given forest and as a CNF over all forests.

The condition: no two distinct points of one label share (T + 1) / 2 leaves of that label.
"""

from collections.abc import Container
from itertools import product
from math import comb
from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.cnf.circuit import Circuit
from forest_encodings.cnf.numbers import require_at_most
from forest_encodings.minimum.paper import majority_of
from forest_encodings.minimum.problem import Problem, Split, Tree, preorder

#: A subcube: each feature is 0, 1 or free.
Subcube = tuple[int | None, ...]


class Lemma4(NamedTuple):
    condition_3: bool
    inequality_4: bool
    inequality_5: bool


def check_lemma_4(problem: Problem, trees: list[Tree]) -> Lemma4:
    """The lemma's condition and its two conclusions, for one forest on two classes."""
    k = majority_of(len(trees))
    shared = np.zeros((problem.n_points, problem.n_points), np.int64)
    for tree in trees:
        leaf, vote = np.array([_descend(tree, ranks) for ranks in problem.ranks]).T
        right = vote == problem.labels
        shared += (leaf[:, None] == leaf) & right[:, None] & right
    labels = [node for tree in trees for node in preorder(tree) if not isinstance(node, Split)]
    enough = [comb(labels.count(c), k) >= int((problem.labels == c).sum()) for c in (1, 0)]
    return Lemma4(bool(np.triu(shared, 1).max() < k), *enough)


def _descend(tree: Tree, ranks: Ints) -> tuple[int, int]:
    """A number for the leaf that a point reaches, and the leaf's label."""
    position = 1
    while isinstance(tree, Split):
        right = int(ranks[tree.feature] > tree.threshold)
        position, tree = 2 * position + right, tree.right if right else tree.left
    return position, tree


class SharingFormula:
    """Correct forests of any size on 0/1 points. With `breaks[x, y]`, that pair breaks condition 3.

    Each tree has a variable for every role that every subcube can play: a leaf of either label,
    or a test of a free feature. That is every tree but those that repeat a test on a path, and
    dropping the repeat leaves the same points together.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self.circuit = problem, Circuit()
        self._rows = problem.ranks.tolist()
        self._trees = [self._tree() for _ in range(problem.n_trees)]
        for point, label in enumerate(problem.labels.tolist()):
            wrong = self.circuit.variables(problem.n_trees)
            for roles, is_wrong in zip(self._trees, wrong, strict=True):
                for subcube in self._around(point, point):
                    self.circuit.require(-roles[subcube][1 - label], is_wrong)
            require_at_most(self.circuit, int(problem.room[point]), wrong)
        alike = np.triu(problem.labels[:, None] == problem.labels, 1)
        self.breaks = {(x, y): self._pair(x, y) for x, y in np.argwhere(alike).tolist()}

    def decode(self, true: Container[int]) -> list[Tree]:
        def build(roles: dict[Subcube, list[int]], subcube: Subcube) -> Tree:
            role = next(i for i, variable in enumerate(roles[subcube]) if variable in true)
            if role < 2:
                return role
            feature = _free(subcube)[role - 2]
            left, right = (build(roles, _fix(subcube, feature, bit)) for bit in (0, 1))
            return Split(feature, 0, left, right)

        return [build(roles, (None,) * self._problem.n_features) for roles in self._trees]

    def _tree(self) -> dict[Subcube, list[int]]:
        """Each subcube's roles. It plays one if it is the root or a child, and otherwise none."""
        circuit = self.circuit
        subcubes: list[Subcube] = list(product((None, 0, 1), repeat=self._problem.n_features))
        roles = {subcube: circuit.variables(2 + len(_free(subcube))) for subcube in subcubes}
        parents: dict[Subcube, list[int]] = {subcube: [] for subcube in subcubes}
        circuit.require(*roles[subcubes[0]])
        for subcube in subcubes:
            require_at_most(circuit, 1, roles[subcube])
            for feature, tests in zip(_free(subcube), roles[subcube][2:], strict=True):
                for child in (_fix(subcube, feature, bit) for bit in (0, 1)):
                    circuit.require(-tests, *roles[child])
                    parents[child].append(tests)
        for subcube in subcubes[1:]:
            for role in roles[subcube]:
                circuit.require(-role, *parents[subcube])
        return roles

    def _around(self, x: int, y: int) -> list[Subcube]:
        """The subcubes that hold both points."""
        pairs = zip(self._rows[x], self._rows[y], strict=True)
        return list(product(*([None, a] if a == b else [None] for a, b in pairs)))

    def _pair(self, x: int, y: int) -> int:
        circuit, n_trees, label = self.circuit, self._problem.n_trees, self._problem.labels[x]
        breaks, shares = circuit.variable(), circuit.variables(n_trees)
        around = self._around(x, y)
        for roles, share in zip(self._trees, shares, strict=True):
            circuit.require(-share, *(roles[subcube][label] for subcube in around))
        require_at_most(
            circuit, n_trees - majority_of(n_trees), [-share for share in shares], -breaks
        )
        return breaks


def _free(subcube: Subcube) -> list[int]:
    return [feature for feature, bit in enumerate(subcube) if bit is None]


def _fix(subcube: Subcube, feature: int, bit: int) -> Subcube:
    return (*subcube[:feature], bit, *subcube[feature + 1 :])
