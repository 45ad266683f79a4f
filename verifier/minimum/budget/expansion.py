"""One step of the search: bound a batch of states, and give the survivors their next tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Ints
from forest_encodings.minimum.margin import ErrorTable
from forest_encodings.minimum.problem import Tree
from forest_encodings.minimum.regions import fewest_leaves, pack, unpack
from verifier.minimum.budget.error_sets import Limits, list_error_sets, make_scratch
from verifier.minimum.budget.orbits import canonical_forms, feature_order, find_symmetries
from verifier.minimum.budget.states import States, fill_lanes, in_lanes
from verifier.minimum.budget.weighting import Branches, open_branches, tables
from verifier.minimum.exact_tree import smallest_tree
from verifier.minimum.workshop import Workshop

_STEPS_PER_UNIT = 5_000_000
_BYTES_PER_UNIT = 1 << 23


class Batch(NamedTuple):
    states: States
    #: If not empty, there is one state, and only the trees of one size from here on are left.
    cursor: tuple[int, ...] = ()
    #: With a cursor, the weights already found, to save looking for them again.
    branches: Branches | None = None


@dataclass
class Expansion:
    """What replaces a batch. Without a forest, children or a rest, the batch is refuted."""

    forest: list[Tree] | None = None
    children: States | None = None
    #: A row per child. Children with equal rows are the same up to symmetry.
    keys: Array | None = None
    rest: list[Batch] = field(default_factory=list)


class Expander:
    def __init__(self, workshop: Workshop) -> None:
        assert workshop.regions is not None
        self.problem, self.regions = workshop.problem, workshop.regions
        self.symmetries = find_symmetries(self.problem) if workshop.symmetry else None

    def expand(self, batch: Batch, steps: int = _STEPS_PER_UNIT) -> Expansion:
        if self._trees_left(batch.states) == 1:
            return Expansion(self._finish(batch.states))
        branches = batch.branches or open_branches(
            self.problem, self.regions, batch.states, *batch.cursor[:1]
        )
        if branches is None:
            return Expansion()
        children, rest = self._branch(batch, branches, steps)
        if children.size == 0:
            return Expansion(rest=rest)
        if self._trees_left(children) == 1:
            return Expansion(self._finish(children), rest=rest)
        return Expansion(None, children, self._keys(children), rest)

    def _trees_left(self, states: States) -> int:
        return self.problem.n_trees - states.n_chosen

    def _branch(self, batch: Batch, branches: Branches, steps: int) -> tuple[States, list[Batch]]:
        """The children of as many branches as one unit has time for, and the states left over."""
        states = batch.states.take(branches.state)
        counted = states.room < self._trees_left(states)
        wrong = np.stack([pack(counted & (self.problem.labels != c)) for c in (0, 1)], axis=1)
        scratch = make_scratch(wrong.shape[2], _BYTES_PER_UNIT // states.rooms[0].size + 1, steps)
        parents: list[int] = []
        rest: list[Batch] = []
        for branch, lane, table in self._each_branch(states, branches):
            cursor = batch.cursor or (int(branches.size[branch]),)
            limits = Limits(
                branches.weights[branch], branches.allowance[branch], branches.tightest[branch]
            )
            question = wrong[branch], limits, self._follows(states.room[branch]), np.array(cursor)
            count, stop = list_error_sets(self.regions, table, lane, *question, scratch)
            parents += [branch] * count
            if len(stop):
                rest = _rest(batch.states, branches, branch, tuple(stop.tolist()))
                break
        leaves, errors = branches.size[parents], scratch.found[: len(parents)]
        before = states.take(np.array(parents, np.int64))
        room = before.room - unpack(errors, self.problem.n_points)
        room = np.minimum(room, self._trees_left(states) - 1)
        rooms = np.concatenate([before.rooms, room[:, None]], axis=1)
        return States(rooms, before.leaves - leaves, leaves), rest

    def _each_branch(
        self, states: States, branches: Branches
    ) -> Iterator[tuple[int, int, ErrorTable]]:
        weights = branches.weights[np.arange(states.size), branches.tightest]
        for part, table in tables(self.problem, self.regions, states, weights):
            for lane, branch in enumerate(range(states.size)[part]):
                yield branch, lane, table

    def _follows(self, room: Ints) -> Ints:
        if self.symmetries is None:
            return np.full(self.problem.n_features, -1)
        return feature_order(self.symmetries, room)

    def _keys(self, states: States) -> Array:
        forms = np.ascontiguousarray(states.room)
        if self.symmetries is not None:
            forms = canonical_forms(self.symmetries, forms)
        sizes = np.c_[states.leaves, states.smallest, np.full(states.size, states.n_chosen)]
        return np.hstack([forms, sizes.astype(np.int16).view(np.int8)])

    def _finish(self, states: States) -> list[Tree] | None:
        """A whole forest, if the last tree of some state fits in the leaves that are left."""
        problem, regions = self.problem, self.regions
        for part in in_lanes(states.size):
            needed = np.ascontiguousarray(fill_lanes(states.room[part] == 0).T)
            fewest = fewest_leaves(regions.start, regions.splits, problem.labels, needed)[-1]
            leaves = states.leaves[part]
            for rooms in states.rooms[part][fewest[: len(leaves)] <= leaves]:
                # A tree may be wrong exactly where it used up room.
                right = [*(rooms[1:] == rooms[:-1]), rooms[-1] == 0]
                return [smallest_tree(problem, regions, points) for points in right]
        return None


def _rest(states: States, branches: Branches, stopped: int, cursor: tuple[int, ...]) -> list[Batch]:
    """Batches for the branch at which a unit stopped, and for all after it."""
    state = branches.state[stopped]
    rest = []
    for branch in range(stopped, np.searchsorted(branches.state, state, side="right")):
        start = cursor if branch == stopped else (int(branches.size[branch]),)
        rest.append(Batch(states.take(np.array([state])), start, branches.alone(branch)))
    later = np.unique(branches.state[branches.state > state])
    return [*rest, Batch(states.take(later))] if len(later) else rest
