"""`--engine sat`: CaDiCaL proves each tree's lemmas, then decides what is left."""

import math
from collections.abc import Iterable
from typing import Self

from forest_encodings.arrays import Ints
from forest_encodings.cnf.circuit import Circuit
from forest_encodings.cnf.lemmas import overlay_lemmas, sweep_lemmas
from forest_encodings.cnf.question import question_formula
from forest_encodings.comparison import Comparison, Question
from forest_encodings.lifting import Lifted, Sweep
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
        self._inputs = question_formula(comparison, question, deadline.check)
        #: A point in each region that was settled.
        self.settled: list[Ints] = []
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
            self.settled.append(point)
            conflicts -= _CONFLICTS_PER_CANDIDATE
        return False


class SatEngine:
    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self.steps: list[str] = []

    def check_sweep(self, swept: Sweep, lifted: Lifted | None) -> None:
        self._refute(sweep_lemmas(swept))

    def check_overlay(self, comparison: Comparison) -> None:
        self._refute(overlay_lemmas(comparison))

    def explore(
        self, comparison: Comparison, question: Question, judge: Judge, effort: float | None
    ) -> bool:
        self.steps.append("CaDiCaL on the votes")
        with SatSearch(comparison, question, judge, self._deadline) as search:
            return search.advance(math.inf if effort is None else effort * _CONFLICTS_PER_EFFORT)

    def _refute(self, lemmas: Iterable[Circuit]) -> None:
        number = 0
        with progress("lemmas", unit="formulas") as bar:
            for number, circuit in enumerate(lemmas, 1):
                with SatSolver(self._deadline) as solver:
                    solver.add(circuit.clauses)
                    if solver.solve():
                        raise AssertionError(f"CaDiCaL refutes lemma {number} of sweeping")
                bar.update()
        self.steps.append(f"CaDiCaL proved {counted(number, 'lemma')}")
