"""The open states of an error-budget search."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from forest_encodings.arrays import Array
from forest_encodings.minimum.problem import Tree
from verifier.minimum.budget.expansion import Batch, Expander, Expansion
from verifier.minimum.budget.states import LANES, States
from verifier.minimum.budget.weighting import table_work
from verifier.minimum.refutation import Refutation
from verifier.minimum.workshop import Workshop

_WORK_PER_ROUND = 10_000_000  # vector additions for all the states of one unit
_MAX_SEEN_BYTES = 1 << 29


@dataclass(frozen=True, eq=False)
class Expand:
    batch: Batch

    def run(self, workshop: Workshop, seconds: float) -> Expansion:
        expander: Expander = workshop.tool(Expander)
        return expander.expand(self.batch)


class BudgetRefutation(Refutation):
    method = "error-budget search"

    def __init__(self, workshop: Workshop, leaves: int) -> None:
        super().__init__(workshop, leaves)
        assert workshop.regions is not None
        n_trees = workshop.problem.n_trees
        work = table_work(workshop.regions, leaves // 2)
        self._batch_size = LANES * int(np.clip(_WORK_PER_ROUND // work, 1, 32))
        # By the number of chosen trees: whole states, and states whose trees are partly listed.
        self._fresh: list[list[States]] = [[] for _ in range(n_trees)]
        self._begun: list[list[Batch]] = [[] for _ in range(n_trees)]
        #: Keys of states that were queued once. Forgetting them only repeats work.
        self._seen: set[bytes] = set()
        self._queue(Batch(States.start(workshop.problem, leaves)))

    def save(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for number, batch in enumerate(self._open_batches()):
            parts = [*batch.states, np.array(batch.cursor, np.int64)]
            arrays |= {f"{name}_{number}": part for name, part in zip(_PARTS, parts, strict=True)}
        return arrays

    def restore(self, arrays: dict[str, Array]) -> None:
        self._fresh, self._begun = [[] for _ in self._fresh], [[] for _ in self._begun]
        numbers = list(takewhile(lambda number: f"rooms_{number}" in arrays, count()))
        if not numbers or len(arrays) != len(numbers) * len(_PARTS):
            raise ValueError("open states are missing")
        for number in numbers:
            rooms, leaves, smallest, cursor = (arrays[f"{name}_{number}"] for name in _PARTS)
            batch = Batch(States(rooms, leaves, smallest), tuple(cursor.tolist()))
            self._check(batch)
            self._queue(batch)

    def _check(self, batch: Batch) -> None:
        """Kernels do not check their indices, so a file must not be able to lead them astray."""
        (rooms, leaves, smallest), problem = batch.states, self._workshop.problem
        n_left = problem.n_trees - batch.states.n_chosen
        if not (
            [part.dtype.name for part in batch.states] == ["int8", "int64", "int64"]
            and rooms.shape[::2] == (*leaves.shape, problem.n_points)
            and leaves.shape == smallest.shape
            and 1 <= n_left <= problem.n_trees
            and np.all((batch.states.room >= 0) & (batch.states.room <= n_left))
            and np.all((smallest >= 1) & (smallest <= leaves // n_left) & (leaves <= self.leaves))
            and all(type(choice) is int and 0 <= choice < 1 << 40 for choice in batch.cursor)
            and (not batch.cursor or len(leaves) == 1)
        ):
            raise ValueError("an open state is out of range")

    def _open_batches(self) -> Iterator[Batch]:
        yield from (Batch(States.join(level)) for level in self._fresh if level)
        yield from (batch for level in self._begun for batch in level)
        yield from (unit.batch for unit in self._running.values())

    def _has_waiting(self) -> bool:
        return any(self._fresh) or any(self._begun)

    def _pop(self) -> Expand:
        """Deep work first, to bound memory, unless shallow work can still fill up its batch."""
        for fresh, begun in zip(self._fresh[::-1], self._begun[::-1], strict=True):
            if sum(states.size for states in fresh) >= self._batch_size:
                return self._pop_fresh(fresh)
            if begun:
                return Expand(begun.pop(0))
        return self._pop_fresh(next(filter(None, self._fresh)))

    def _pop_fresh(self, level: list[States]) -> Expand:
        taken: list[States] = []
        half = -(-sum(states.size for states in level) // (2 * LANES)) * LANES
        wanted = min(self._batch_size, half)  # leave some for other workers
        while level and wanted > 0:
            states = level.pop()
            if states.size > wanted:
                level.append(states.take(slice(wanted, None)))
            taken.append(states.take(slice(wanted)))
            wanted -= states.size
        return Expand(Batch(States.join(taken)))

    def _push(self, unit: Expand) -> None:
        self._queue(unit.batch)

    def _queue(self, batch: Batch) -> None:
        if batch.cursor:
            self._begun[batch.states.n_chosen].append(batch)
        elif batch.states.size:
            self._fresh[batch.states.n_chosen].append(batch.states)

    def _absorb(self, outcome: Expansion) -> list[Tree] | None:
        for batch in outcome.rest:
            self._queue(batch)
        if outcome.children is not None and outcome.keys is not None:
            self._queue(Batch(outcome.children.take(self._unseen(outcome.keys))))
        return outcome.forest

    def _unseen(self, keys: Array) -> Array:
        if len(self._seen) * (keys.shape[1] + 100) > _MAX_SEEN_BYTES:
            self._seen.clear()
        unseen = []
        for row, key in enumerate(keys.view(f"V{keys.shape[1]}").ravel().tolist()):
            if key not in self._seen:
                self._seen.add(key)
                unseen.append(row)
        return np.array(unseen, np.int64)


_PARTS = (*States._fields, "cursor")
