"""What a worker keeps from one unit of work to the next: regions, symmetries and solvers.

All of it can be made again from the problem, so a unit gives a valid answer on any worker.
"""

import threading
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Protocol

from forest_encodings.minimum.problem import Problem
from forest_encodings.minimum.regions import Regions, list_regions


class Unit(Protocol):
    """A few seconds of work at most. What it leaves undone is part of its outcome."""

    def run(self, workshop: "Workshop", seconds: float) -> Any: ...


class Workshop(ExitStack):
    """Closing it frees the solvers."""

    def __init__(self, problem: Problem, symmetry: bool) -> None:
        super().__init__()
        self.problem, self.symmetry = problem, symmetry
        self._tools: dict[type, Any] = {}

    @cached_property
    def regions(self) -> Regions | None:
        return list_regions(self.problem)

    def tool(self, kind: type) -> Any:
        """The one `kind(workshop)`, made when it is first needed."""
        if kind not in self._tools:
            self._tools[kind] = kind(self)
        return self._tools[kind]


_worker = threading.local()


def run_on_worker(problem: Problem, symmetry: bool, unit: Unit, seconds: float) -> Any:
    """Run a unit in this thread's workshop, which lasts until another problem arrives."""
    workshop = getattr(_worker, "workshop", None)
    if not workshop or (workshop.problem.digest, workshop.symmetry) != (problem.digest, symmetry):
        if workshop:
            workshop.close()
        workshop = _worker.workshop = Workshop(problem, symmetry)
    return unit.run(workshop, seconds)
