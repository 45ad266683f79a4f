"""States of the search, held in batches so that each can take a lane of a vector register."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from forest_encodings.arrays import Array, Ints
from forest_encodings.minimum.problem import Problem

LANES = 64
_VECTOR = 16  # 16-bit numbers in a 256-bit register


class States(NamedTuple):
    """Partial forests with equally many trees, chosen smallest first."""

    #: By state, tree and point: how many errors the later trees may make, after each chosen tree.
    #: The first entry is the room before any tree. Room never exceeds the trees that are left.
    rooms: Ints
    #: The leaves that the later trees may have in all.
    leaves: Ints
    #: The size of the last tree, and so the least size of the next.
    smallest: Ints

    @classmethod
    def start(cls, problem: Problem, max_leaves: int) -> Self:
        return cls(problem.room.astype(np.int8)[None, None], np.array([max_leaves]), np.array([1]))

    @classmethod
    def join(cls, batches: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*batches, strict=True)))

    @property
    def size(self) -> int:
        return len(self.leaves)

    @property
    def n_chosen(self) -> int:
        return int(self.rooms.shape[1]) - 1

    @property
    def room(self) -> Ints:
        return self.rooms[:, -1]

    def largest(self, n_left: int) -> Ints:
        """The most leaves that one of the later trees can have."""
        return self.leaves - (n_left - 1) * self.smallest

    def take(self, which: Array | slice) -> Self:
        return type(self)(*(part[which] for part in self))


def in_lanes(count: int) -> Iterator[slice]:
    return (slice(first, first + LANES) for first in range(0, count, LANES))


def fill_lanes(rows: Array) -> Array:
    """Repeat rows up to whole vectors, which cost less than a few single lanes."""
    lanes = len(rows) if len(rows) == 1 else -(-len(rows) // _VECTOR) * _VECTOR
    return rows[np.arange(lanes) % len(rows)]
