"""The SAT search: cube and conquer from below, and whole formulas from above.

A worker keeps one incremental solver for each side. Sizes and cubes are only assumptions, so what
it learns on one serves the next.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array
from forest_encodings.minimum.cubes import Cube, Cubes
from forest_encodings.minimum.formula import ForestFormula, estimate_clauses
from forest_encodings.minimum.problem import Tree
from verifier.minimum.refutation import Refutation
from verifier.minimum.workshop import Workshop
from verifier.solvers.sat import SatSolver
from verifier.support.deadline import Deadline, OutOfTime

MAX_CLAUSES = 3_000_000
_CUBES_PER_UNIT = 8


def formula_fits(workshop: Workshop, leaves: int) -> bool:
    return estimate_clauses(workshop.problem, leaves, symmetry=workshop.symmetry) <= MAX_CLAUSES


class Answer(NamedTuple):
    forest: list[Tree] | None
    #: The cubes that are not refuted yet.
    left_open: list[Cube]


class _Prover:
    #: How many leaves more than asked for a new formula allows, so that it serves for longer.
    headroom = 0

    def __init__(self, workshop: Workshop) -> None:
        self._workshop, self._slice = workshop, Deadline()  # restarts with each unit
        self._owned = workshop.enter_context(ExitStack())
        self._loaded: tuple[ForestFormula, SatSolver] | None = None

    def answer(self, leaves: int, cubes: list[Cube], seconds: float) -> Answer:
        """Work through the cubes. One that takes the whole time alone is divided."""
        formula, solver = self._load(leaves)
        division = Cubes(self._workshop.problem, leaves, self._workshop.symmetry)
        self._slice.restart(seconds)
        for position, cube in enumerate(cubes):
            try:
                if solver.solve(division.assumptions(cube, formula)):
                    return Answer(formula.decode(solver.model()), cubes[position:])
            except OutOfTime:
                parts = division.children(cube) if position == 0 else []
                return Answer(None, [*(parts or [cube]), *cubes[position + 1 :]])
        return Answer(None, [])

    def _load(self, leaves: int) -> tuple[ForestFormula, SatSolver]:
        if self._loaded is None or self._loaded[0].max_leaves < leaves:
            workshop = self._workshop
            self._owned.close()
            roomy = leaves + self.headroom
            capacity = roomy if formula_fits(workshop, roomy) else leaves
            formula = ForestFormula(workshop.problem, capacity, symmetry=workshop.symmetry)
            solver = self._owned.enter_context(SatSolver(self._slice))
            solver.add(formula.circuit.take_clauses())
            self._loaded = formula, solver
        return self._loaded


class _RisingProver(_Prover):
    headroom = 3


@dataclass(frozen=True, eq=False)
class Refute:
    leaves: int
    cubes: list[Cube]

    def run(self, workshop: Workshop, seconds: float) -> Answer:
        prover: _Prover = workshop.tool(_RisingProver)
        return prover.answer(self.leaves, self.cubes, seconds)


@dataclass(frozen=True, eq=False)
class Shrink:
    """Ask for any forest of at most this size."""

    leaves: int

    def run(self, workshop: Workshop, seconds: float) -> Answer:
        prover: _Prover = workshop.tool(_Prover)
        return prover.answer(self.leaves, [()], seconds)


class SatRefutation(Refutation):
    method = "SAT"

    def __init__(self, workshop: Workshop, leaves: int) -> None:
        super().__init__(workshop, leaves)
        self._cubes: list[Cube] = [()]

    def save(self) -> dict[str, Array]:
        cubes = self._cubes + [cube for unit in self._running.values() for cube in unit.cubes]
        choices = np.array([choice for cube in cubes for choice in cube], np.int64)
        return {"lengths": np.array([len(cube) for cube in cubes]), "choices": choices}

    def restore(self, arrays: dict[str, Array]) -> None:
        *parts, extra = np.split(arrays["choices"], np.cumsum(arrays["lengths"]))
        self._cubes = [tuple(part.tolist()) for part in parts]
        division = Cubes(self._workshop.problem, self.leaves, self._workshop.symmetry)
        if len(extra) or not self._cubes or not all(map(division.contains, self._cubes)):
            raise ValueError("an open cube is out of range")

    def _has_waiting(self) -> bool:
        return bool(self._cubes)

    def _pop(self) -> Refute:
        share = min(_CUBES_PER_UNIT, len(self._cubes) // 4 + 1)  # leave some for other workers
        unit = Refute(self.leaves, self._cubes[:share])
        del self._cubes[:share]
        return unit

    def _push(self, unit: Refute) -> None:
        self._cubes[:0] = unit.cubes

    def _absorb(self, outcome: Answer) -> list[Tree] | None:
        self._cubes[:0] = outcome.left_open
        return outcome.forest
