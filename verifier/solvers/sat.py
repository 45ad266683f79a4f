"""CaDiCaL, through python-sat."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from pysat.solvers import Solver

from verifier.support.deadline import Deadline

_SLICE_SECONDS = 0.25


class SatSolver:
    """An incremental solver. CaDiCaL cannot be interrupted, so it runs in slices of conflicts."""

    def __init__(self, deadline: Deadline, proof: bool = False) -> None:
        self._deadline = deadline
        self._solver = Solver(name="cadical195", with_proof=proof)
        self._slice = 500
        # On the main thread python-sat answers Ctrl-C by jumping out of the C++ code.
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self._solver.delete()

    def add(self, clauses: Iterable[Sequence[int]]) -> None:
        add_clause = self._solver.solver.add_clause
        for clause in clauses:
            add_clause(clause)

    def solve(self, assumptions: Sequence[int] = (), conflicts: int | None = None) -> bool | None:
        """Whether the clauses can hold; None if `conflicts` ran out first."""
        while conflicts is None or conflicts > 0:
            self._deadline.check()
            budget = self._slice if conflicts is None else min(self._slice, conflicts)
            self._solver.conf_budget(budget)
            started = time.monotonic()
            running = self._thread.submit(self._solver.solve_limited, list(assumptions))
            answer: bool | None = running.result()
            if answer is not None:
                return answer
            speed = budget / max(time.monotonic() - started, 1e-3)
            self._slice = max(100, min(2 * self._slice, int(speed * _SLICE_SECONDS)))
            conflicts = None if conflicts is None else conflicts - budget
        return None

    def model(self) -> list[int]:
        """After True: entry `v - 1` is `v` or `-v`."""
        return list(self._solver.get_model())

    def proof(self) -> list[str]:
        """After False, with `proof=True`: the lines of a DRAT proof."""
        return list(self._solver.get_proof())
