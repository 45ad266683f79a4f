"""Divides the question "at most so many leaves?" into cubes that together cover it.

A cube is a sequence of choices: first the number of tests of each tree but the last, then for one
slot after another a group of features that its test, if it has one, comes from. The children of a
cube make the next choice in every possible way.
"""

from dataclasses import dataclass

from forest_encodings.minimum.formula import ForestFormula, largest_trees
from forest_encodings.minimum.problem import Problem

Cube = tuple[int, ...]

_MAX_GROUPS = 5


@dataclass(frozen=True)
class Cubes:
    problem: Problem
    leaves: int
    symmetry: bool

    def children(self, cube: Cube) -> list[Cube]:
        """Empty if no choice is left."""
        position = len(cube)
        if position < self.problem.n_trees - 1:
            spare = self.leaves - self.problem.n_trees - sum(cube)
            largest = largest_trees(self.problem, self.leaves, self.symmetry)[position]
            fewest = cube[-1] if cube and self.symmetry else 0
            return [(*cube, tests) for tests in range(fewest, min(spare, largest - 1) + 1)]
        if position - (self.problem.n_trees - 1) < len(self._slots(cube)):
            return [(*cube, group) for group in range(self._n_groups)]
        return []

    def contains(self, cube: Cube) -> bool:
        return all(cube[: end + 1] in self.children(cube[:end]) for end in range(len(cube)))

    def assumptions(self, cube: Cube, formula: ForestFormula) -> list[int]:
        """The cube as literals of a formula with room for at least `leaves` leaves."""
        literals = formula.at_most(self.leaves)
        n_sizes = self.problem.n_trees - 1
        for tree, tests in zip(formula.trees, cube[:n_sizes], strict=False):
            literals += [*tree.used[:tests], *(-used for used in tree.used[tests:])]
        for (position, slot), group in zip(self._slots(cube), cube[n_sizes:], strict=False):
            features = enumerate(formula.trees[position].feature[slot])
            literals += [-chosen for f, chosen in features if f % self._n_groups != group]
        return literals

    @property
    def _n_groups(self) -> int:
        return min(_MAX_GROUPS, self.problem.n_features)

    def _slots(self, cube: Cube) -> list[tuple[int, int]]:
        """The (tree, slot) pairs to choose for, tops of trees first, given the cube's sizes."""
        tests = list(cube[: self.problem.n_trees - 1])
        tests.append(
            min(self.leaves - self.problem.n_trees - sum(tests), self.problem.n_points - 1)
        )
        return [(t, j) for j in range(max(tests)) for t, count in enumerate(tests) if j < count]
