"""Z3, fed with SMT-LIB text."""

from concurrent.futures import ThreadPoolExecutor, wait
from fractions import Fraction
from typing import Self

import z3

from verifier.support.deadline import Deadline

_POLL_SECONDS = 0.1
_TO_BITS = ("simplify", "fpa2bv", "simplify", "propagate-values", "bit-blast")


class SmtSolver:
    """An incremental solver. It works on a thread of its own, so that it can be interrupted."""

    def __init__(self, deadline: Deadline, floating_point: bool = False) -> None:
        """Floating-point terms are many times faster when turned into bits up front."""
        self._deadline = deadline
        self._context = z3.Context()
        if floating_point:
            self._solver = z3.Then(*_TO_BITS, "smt", ctx=self._context).solver()
        else:
            self._solver = z3.Solver(ctx=self._context)
        self._solver.set(ctrl_c=False)
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()

    def add(self, text: str) -> None:
        self._solver.from_string(text)

    def solve_with(self, text: str) -> bool | None:
        """Like `solve`, with assertions that are dropped again afterwards."""
        self._solver.push()
        self.add(text)
        answer = self.solve()
        self._solver.pop()
        return answer

    def solve(self, conflicts: int | None = None) -> bool | None:
        """Whether the assertions can hold; None if Z3 gave up or `conflicts` ran out."""
        self._deadline.check()
        self._solver.set(max_conflicts=2**32 - 1 if conflicts is None else conflicts)
        running = self._thread.submit(self._solver.check)
        try:
            while not wait([running], _POLL_SECONDS).done:
                self._deadline.check()
        finally:
            while not running.done():
                self._context.interrupt()
                wait([running], _POLL_SECONDS)
        answer = running.result()
        return None if answer == z3.unknown else bool(answer == z3.sat)

    def number(self, name: str) -> Fraction:
        value = self._solver.model().eval(z3.Real(name, self._context), model_completion=True)
        return Fraction(value.as_fraction())

    def holds(self, name: str) -> bool:
        value = self._solver.model().eval(z3.Bool(name, self._context), model_completion=True)
        return bool(z3.is_true(value))
