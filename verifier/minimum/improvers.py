"""Sources of units that look for smaller forests. Unlike a refutation, they may lose any unit."""

from itertools import count
from typing import Any, Protocol

import numpy as np

from verifier.minimum.ledger import Ledger
from verifier.minimum.restarts import Run, new_run
from verifier.minimum.sat_search import Answer, SatRefutation, Shrink, formula_fits
from verifier.minimum.workshop import Unit, Workshop

_SQUEEZES_AFTER_A_RECORD = 2


class Improver(Protocol):
    #: The seconds that the lower bound gets to itself first.
    head_start: float

    def take(self, ledger: Ledger) -> Unit | None: ...

    def settle(self, unit: Any, outcome: Any, ledger: Ledger) -> None: ...

    def give_back(self, unit: Any) -> None: ...


class GibbsImprover:
    head_start = 0.0

    def __init__(self, seed: int) -> None:
        self._seed, self._numbers = seed, count()
        self._paused: list[Run] = []
        #: The finished run with the smallest forest, and how often it is still to be squeezed.
        self._champion: Run | None = None
        self._squeezes, self._random = 0, np.random.default_rng(seed)

    def take(self, ledger: Ledger) -> Unit:
        if self._paused:
            return self._paused.pop()
        if self._champion and self._squeezes > 0:
            self._squeezes -= 1
            return self._champion.squeezed(self._random.spawn(1)[0])
        self._squeezes = 1
        bounds = ledger.lower, ledger.upper
        return new_run(ledger.task.problem, *bounds, next(self._numbers), self._seed)

    def settle(self, unit: Run, outcome: Run, ledger: Ledger) -> None:
        if outcome.forest is not None:
            ledger.offer(outcome.forest, "Gibbs resampling")
        if not outcome.is_over:
            self._paused.append(outcome)
        elif outcome.forest and (not self._champion or outcome.best < self._champion.best):
            self._champion, self._squeezes = outcome, _SQUEEZES_AFTER_A_RECORD

    def give_back(self, unit: Run) -> None:
        self._paused.append(unit)


class SatImprover:
    """Asks for one leaf fewer than the best forest has, one unit at a time."""

    head_start = 1.0

    def __init__(self, workshop: Workshop) -> None:
        self._workshop, self._is_running = workshop, False

    def take(self, ledger: Ledger) -> Unit | None:
        if self._is_running or not formula_fits(self._workshop, ledger.upper - 1):
            return None
        self._is_running = True
        return Shrink(ledger.upper - 1)

    def settle(self, unit: Shrink, outcome: Answer, ledger: Ledger) -> None:
        self._is_running = False
        if outcome.forest is not None:
            ledger.offer(outcome.forest, SatRefutation.method)
        elif not outcome.left_open:
            ledger.raise_lower(unit.leaves + 1, SatRefutation.method)

    def give_back(self, unit: Shrink) -> None:
        self._is_running = False
