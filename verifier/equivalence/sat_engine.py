"""`--engine sat`: CaDiCaL proves each tree's lemmas, then decides what is left."""

import math
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np

from forest_encodings.cells import Cells
from forest_encodings.cnf.inputs import CellInputs
from forest_encodings.cnf.miter import units_fail
from forest_encodings.cnf.question import require_question
from forest_encodings.comparison import Comparison, Question
from forest_encodings.lifting import Lifted, Sweep
from forest_encodings.logic import overlay_fails
from verifier.equivalence.candidates import settle_around
from verifier.equivalence.judging import Judge
from verifier.solvers.sat import SatSolver
from verifier.support.deadline import Deadline
from verifier.support.progress import progress
from verifier.support.text import counted

_CONFLICTS_PER_EFFORT = 50_000
_CONFLICTS_PER_CANDIDATE = 50


class SatSearch:
    """One question in an incremental solver. Each settled candidate's region is excluded."""

    def __init__(
        self, comparison: Comparison, question: Question, judge: Judge, deadline: Deadline
    ) -> None:
        self._comparison, self._judge = comparison, judge
        self._inputs = CellInputs(comparison.cells)
        require_question(self._inputs, comparison, question, deadline.check)
        self._inputs.close()
        self._solver = SatSolver(deadline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._solver.__exit__()

    def advance(self, conflicts: float) -> bool:
        """Whether the question is exhausted."""
        while conflicts > 0:
            self._solver.add(self._inputs.circuit.take_clauses())
            answer = self._solver.solve(conflicts=None if math.isinf(conflicts) else int(conflicts))
            if not answer:
                return answer is False
            point = self._inputs.cells_in(self._solver.model())
            self._inputs.exclude(settle_around(self._comparison, self._judge, point))
            conflicts -= _CONFLICTS_PER_CANDIDATE
        return False


class SatEngine:
    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self.steps: list[str] = []

    def check_sweep(self, swept: Sweep, lifted: Lifted | None) -> None:
        forest = swept.skeleton
        if forest is None:
            return
        first_leaf = np.searchsorted(forest.leaves, forest.trees.root)

        def fails(inputs: CellInputs, tree: int) -> int:
            leaves = inputs.leaves(forest.trees.right, swept.tests[1], forest.trees.root[tree])
            return units_fail(inputs, swept, leaves, first_leaf[tree])

        self._refute(swept.cells, fails, forest.n_trees)

    def check_overlay(self, comparison: Comparison) -> None:
        joint = comparison.joint.trees

        def own_leaves(inputs: CellInputs, side: int, tree: int) -> dict[int, int]:
            trees = comparison.sides[side].forest.trees
            return inputs.leaves(trees.right, comparison.tests[side], trees.root[tree])

        def fails(inputs: CellInputs, tree: int) -> int:
            leaves = inputs.leaves(joint.right, joint.tests, joint.root[tree])
            return overlay_fails(inputs.circuit, comparison, leaves, partial(own_leaves, inputs))

        self._refute(comparison.cells, fails, len(joint.root) - 1)

    def explore(
        self, comparison: Comparison, question: Question, judge: Judge, effort: float | None
    ) -> bool:
        self.steps.append("CaDiCaL on the votes")
        with SatSearch(comparison, question, judge, self._deadline) as search:
            return search.advance(math.inf if effort is None else effort * _CONFLICTS_PER_EFFORT)

    def _refute(self, cells: Cells, fails: Callable[[CellInputs, int], int], n_trees: int) -> None:
        with progress("lemmas", total=n_trees, unit="trees") as bar:
            for tree in range(n_trees):
                inputs = CellInputs(cells)
                inputs.circuit.require(fails(inputs, tree))
                inputs.close()
                with SatSolver(self._deadline) as solver:
                    solver.add(inputs.circuit.clauses)
                    if solver.solve():
                        raise AssertionError(f"CaDiCaL refutes sweeping on tree {tree}")
                bar.update()
        self.steps.append(f"CaDiCaL proved the lemmas of {counted(n_trees, 'tree')}")
