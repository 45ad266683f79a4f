"""The open parts of a proof that no forest has at most so many leaves.

A part leaves the books only when the outcome of its unit arrives. A unit that is lost, or still
running at a checkpoint, is therefore as open as one that never started.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from forest_encodings.arrays import Array
from forest_encodings.minimum.problem import Tree
from verifier.minimum.workshop import Unit, Workshop


class Refutation(ABC):
    method: ClassVar[str]

    def __init__(self, workshop: Workshop, leaves: int) -> None:
        self._workshop, self.leaves = workshop, leaves
        self._running: dict[int, Any] = {}
        self._found_forest = False

    @property
    def is_complete(self) -> bool:
        return not (self._found_forest or self._running or self._has_waiting())

    def take(self) -> Unit | None:
        if not self._has_waiting():
            return None
        unit = self._pop()
        self._running[id(unit)] = unit
        return unit

    def settle(self, unit: Unit, outcome: Any) -> list[Tree] | None:
        """Replace a unit with what it left open. Returns the forest, if it found one."""
        forest = self._absorb(outcome)
        self._found_forest |= forest is not None
        del self._running[id(unit)]
        return forest

    def give_back(self, unit: Unit) -> None:
        self._push(unit)
        del self._running[id(unit)]

    @abstractmethod
    def save(self) -> dict[str, Array]:
        """The open parts, running ones included."""

    @abstractmethod
    def restore(self, arrays: dict[str, Array]) -> None:
        """Replace the open parts with saved ones. Raises ValueError if they do not fit."""

    @abstractmethod
    def _has_waiting(self) -> bool: ...

    @abstractmethod
    def _pop(self) -> Unit: ...

    @abstractmethod
    def _push(self, unit: Any) -> None: ...

    @abstractmethod
    def _absorb(self, outcome: Any) -> list[Tree] | None: ...
