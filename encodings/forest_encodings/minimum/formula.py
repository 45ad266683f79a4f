"""A CNF that can hold exactly if a correct forest with few enough leaves exists.

`tree_formula` has the variables of each tree. Here the votes must elect each point's label. The
same arguments always give the same clauses, in the same order.

Symmetry breaking keeps at least one smallest forest, so it never changes the answer to "at most
so many leaves?". It asks that

1. no test is idle and no two sibling leaves agree, as in every smallest forest;
2. the trees come in ascending size, and those of one size in the order of their roots' features;
3. interchangeable features are first used in order, reading all roots and then tree by tree.

Among a forest's images under reordering trees of one size and permuting interchangeable features,
the one whose sequence of features is lexicographically least meets 2 and 3.
"""

from collections.abc import Iterable
from itertools import pairwise

from forest_encodings.cnf.circuit import Circuit
from forest_encodings.cnf.numbers import capped_sum, require_at_most
from forest_encodings.minimum.problem import Problem, Tree
from forest_encodings.minimum.symmetry import interchangeable_features
from forest_encodings.minimum.tree_formula import TreeFormula


class ForestFormula:
    """Forests of at most `max_leaves` leaves that are right on every point."""

    def __init__(self, problem: Problem, max_leaves: int, *, symmetry: bool = True) -> None:
        self.problem, self.max_leaves, self.circuit = problem, max_leaves, Circuit()
        sizes = largest_trees(problem, max_leaves, symmetry)
        self.trees = [TreeFormula(self.circuit, problem, size) for size in sizes]
        self._elect_labels()
        #: `_tests[k]`: the forest has more than `k` tests.
        self._tests = capped_sum(
            self.circuit, [tree.used for tree in self.trees], max_leaves - problem.n_trees + 1
        )
        for literal in self.at_most(max_leaves):
            self.circuit.require(literal)
        if symmetry:
            for tree in self.trees:
                tree.forbid_twin_leaves()
                tree.forbid_idle_tests()
            self._order_trees()
            self._order_features()

    def at_most(self, leaves: int) -> list[int]:
        """Assumptions that lower the limit on the leaves, though not below one for each tree."""
        tests = leaves - self.problem.n_trees
        return [-literal for literal in self._tests[tests : tests + 1]]

    def decode(self, model: Iterable[int]) -> list[Tree]:
        true = set(model)
        return [tree.decode(true) for tree in self.trees]

    def _elect_labels(self) -> None:
        n_trees = self.problem.n_trees
        for point, label in enumerate(self.problem.labels.tolist()):
            wrong = [-tree.vote[point][label] for tree in self.trees]
            require_at_most(self.circuit, int(self.problem.room[point]), wrong)
            for rival in range(self.problem.n_classes if self.problem.n_classes > 2 else 0):
                if rival != label:
                    against = [tree.vote[point][rival] for tree in self.trees]
                    require_at_most(self.circuit, n_trees - (rival < label), wrong + against)

    def _order_trees(self) -> None:
        circuit = self.circuit
        for smaller, larger in pairwise(self.trees):
            for tests, exceeds in enumerate(smaller.used):
                circuit.require(-exceeds, larger.used[tests])
                unequal = [-exceeds, *larger.used[tests + 1 : tests + 2]]
                for feature, chosen in enumerate(smaller.feature[0]):
                    circuit.require(*unequal, -chosen, *larger.feature[0][feature:])

    def _order_features(self) -> None:
        roots = [features for tree in self.trees for features in tree.feature[:1]]
        slots = roots + [features for tree in self.trees for features in tree.feature[1:]]
        for group in interchangeable_features(self.problem):
            for first, second in pairwise(group):
                earlier: list[int] = []  # holds only if an earlier slot tests `first`
                for features in slots:
                    self.circuit.require(-features[second], *earlier)
                    so_far = self.circuit.variable()
                    self.circuit.require(-so_far, features[first], *earlier)
                    earlier = [so_far]


def estimate_clauses(problem: Problem, max_leaves: int, *, symmetry: bool = True) -> int:
    """Roughly the size of the formula, without making it."""
    per_point = 3 * problem.n_classes * problem.n_trees**2
    tests = problem.n_features * (1 if problem.n_thresholds.max() == 1 else 2)
    for size in largest_trees(problem, max_leaves, symmetry):
        per_point += (size - 1) * (tests + 7 + 2 * problem.n_classes + size)
    return per_point * problem.n_points + 2 * max_leaves**2


def largest_trees(problem: Problem, max_leaves: int, symmetry: bool) -> list[int]:
    """The most leaves that each tree can have. A leaf that no point reaches is of no use."""
    n_trees = problem.n_trees
    if max_leaves < n_trees:
        raise ValueError(f"{n_trees} trees cannot have only {max_leaves} leaves")
    # In ascending order, tree t and those after it share what t single leaves leave over.
    positions = range(n_trees) if symmetry else [n_trees - 1] * n_trees
    return [min(problem.n_points, (max_leaves - t) // (n_trees - t)) for t in positions]
