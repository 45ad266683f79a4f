"""Searches for point weights under which the margin bound refutes a state.

Any weights give a valid bound. Each round finds the trees with the least weighted error, then
raises the weights of the points on which they overdraw the room, and lowers the others. This is
the multiplicative-weights method on the dual of the problem's linear relaxation.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from forest_encodings.arrays import Bools, Floats, Ints
from forest_encodings.kernel import kernel
from forest_encodings.minimum.margin import FORBIDDEN, ErrorTable, error_table, least_total_error
from forest_encodings.minimum.problem import Problem
from forest_encodings.minimum.regions import LEFT, RIGHT, Regions
from verifier.minimum.budget.states import LANES, States, fill_lanes, in_lanes

_STEEPNESS = 1.5  # at first, a point weighs this much more for each error that it cannot afford
# Rounds and step size: first for all sizes of the next tree at once, then for each size.
_COARSE = (30, 0.015)
_FINE = (100, 0.004)
_MOMENTUM = 0.8
_WORK_PER_DESCENT = 400_000_000  # vector additions; a table that is slow to fill gets few rounds
_CLOSED = -1


class Branches(NamedTuple):
    """Each pair of a state and a size for its next tree that no weights refuted."""

    state: Ints
    size: Ints
    #: By branch and round: weights, and the most error that the tree may make under them.
    weights: Ints
    allowance: Ints
    #: The round whose weights came closest to refuting the branch.
    tightest: Ints

    def alone(self, branch: int) -> Self:
        """One branch, for a batch that holds only its state."""
        return type(self)(np.zeros(1, np.int64), *(part[[branch]] for part in self[1:]))


class _Round(NamedTuple):
    alive: Ints
    weights: Ints
    allowance: Ints
    slack: Ints


def open_branches(
    problem: Problem, regions: Regions, states: States, only_size: int | None = None
) -> Branches | None:
    """The branches in the order of their states, then of their sizes. None if there are none.

    Most states fall to one weighting for all sizes. The others get a weighting for each size.
    """
    n_left = problem.n_trees - states.n_chosen
    counted = (states.room > 0) & (states.room < n_left)
    shares = np.where(counted, _STEEPNESS ** -states.room.astype(np.float64), 0.0)
    is_open = np.ones((states.size, states.leaves.max() // n_left + 1), np.bool_)
    if only_size is not None:
        is_open &= np.arange(is_open.shape[1]) == only_size
    for _ in _descend(problem, regions, states, shares, is_open, *_COARSE):
        pass
    state, size = np.nonzero(is_open)
    is_open = size[:, None] == np.arange(is_open.shape[1])
    rounds = list(_descend(problem, regions, states.take(state), shares[state], is_open, *_FINE))
    kept = np.flatnonzero(is_open.any(axis=1))
    if len(kept) == 0:
        return None
    rows = [(found, np.searchsorted(found.alive, kept)) for found in rounds]
    weights = np.stack([found.weights[row] for found, row in rows], axis=1)
    allowance = np.stack([found.allowance[row, size[kept]] for found, row in rows], axis=1)
    tightest = np.argmin([found.slack[row] for found, row in rows], axis=0)
    return Branches(state[kept], size[kept], weights, allowance, tightest)


def _descend(
    problem: Problem,
    regions: Regions,
    states: States,
    shares: Floats,
    is_open: Bools,
    rounds: int,
    step: float,
) -> Iterator[_Round]:
    """Improve `shares` and close sizes in `is_open`, both in place."""
    n_left = problem.n_trees - states.n_chosen
    overdraft, alive = np.zeros(shares.shape), np.arange(states.size)
    trial, least_slack = shares.copy(), np.full(states.size, np.iinfo(np.int64).max)
    work = table_work(regions, int(states.largest(n_left).max(initial=0)))
    spent = 0
    for _ in range(rounds):
        if len(alive) == 0 or spent > _WORK_PER_DESCENT:
            return
        spent += work * -(-len(alive) // LANES)
        some = states.take(alive)
        weights = _whole_weights(trial[alive], some.room)
        capacity = np.einsum("ij,ij->i", weights, some.room, dtype=np.int64)
        allowance, slack = np.where(is_open[alive], 0, _CLOSED), np.empty(some.size, np.int64)
        errors = np.empty(some.room.shape, np.int8)
        for part, table in tables(problem, regions, some, weights):
            sizes = some.leaves[part], some.smallest[part], n_left
            slack[part], profiles = _allow(table.curve(), capacity[part], *sizes, allowance[part])
            errors[part] = _count_errors(regions, table, problem.labels, profiles)
        is_open[alive] = allowance >= 0
        better = alive[slack < least_slack[alive]]
        shares[better], least_slack[alive] = trial[better], np.minimum(least_slack[alive], slack)
        yield _Round(alive, weights, allowance, slack)
        alive, excess = alive[slack >= 0], (errors - some.room)[slack >= 0]
        overdraft[alive] = _MOMENTUM * overdraft[alive] + excess
        trial[alive] *= np.exp(step * overdraft[alive])


def table_work(regions: Regions, max_leaves: int) -> int:
    """About how many vector additions fill one error table."""
    rows = np.clip(max_leaves - regions.depth, 0, regions.exact)
    return int(rows[regions.splits[:, LEFT]] @ rows[regions.splits[:, RIGHT]]) + len(rows)


def tables(
    problem: Problem, regions: Regions, states: States, weights: Ints
) -> Iterator[tuple[slice, ErrorTable]]:
    """An error table for each run of states, with a lane per state."""
    largest = states.largest(problem.n_trees - states.n_chosen)
    for part in in_lanes(states.size):
        most = int(largest[part].max())
        yield part, error_table(problem, regions, fill_lanes(weights[part]), most)


def _whole_weights(shares: Floats, room: Ints) -> Ints:
    """Positive shares become positive weights, as large as the error table can add up."""
    scale = (FORBIDDEN - 1 - room.shape[1]) / np.maximum(shares.sum(axis=1), 1e-300)
    weights = np.ceil(shares * scale[:, None]).astype(np.int16)
    weights[room == 0] = FORBIDDEN
    return np.asarray(weights)


@kernel
def _allow(
    curves: Ints, capacity: Ints, leaves: Ints, smallest: Ints, n_left: int, allowance: Ints
) -> tuple[Ints, Ints]:
    """Fill in the allowance of each size that is still open.

    Returns each state's widest slack, or -1, and the sizes of the trees that leave that slack.
    """
    slack = np.full(len(leaves), _CLOSED, np.int64)
    profiles = np.zeros((len(leaves), n_left), np.int64)
    for state in range(len(leaves)):
        curve = curves[state]
        for size in range(allowance.shape[1]):
            spare = leaves[state] - n_left * size
            if allowance[state, size] < 0 or spare < 0 or not smallest[state] <= size <= len(curve):
                allowance[state, size] = _CLOSED
                continue
            others = least_total_error(curve, n_left - 1, size, spare)[-1]
            allowed, least = capacity[state] - others, curve[size - 1]
            if least >= FORBIDDEN or allowed < least:
                allowance[state, size] = _CLOSED
                continue
            allowance[state, size] = min(allowed, FORBIDDEN - 1)
            if allowed - least > slack[state]:
                slack[state], profiles[state, 0] = allowed - least, size
        if slack[state] >= 0:
            _share_leaves(curve, leaves[state], profiles[state])
    return slack, profiles


@kernel
def _share_leaves(curve: Ints, leaves: int, profile: Ints) -> None:
    """Given the first and smallest size, choose the others so that the errors are fewest."""
    spare = leaves - len(profile) * profile[0]
    for tree in range(1, len(profile)):
        later = least_total_error(curve, len(profile) - 1 - tree, profile[0], spare)
        least, chosen = 1 << 62, 0
        for extra in range(spare + 1):
            errors = curve[min(profile[0] + extra, len(curve)) - 1]
            if errors < FORBIDDEN and errors + later[spare - extra] < least:
                least, chosen = errors + later[spare - extra], extra
        profile[tree] = min(profile[0] + chosen, len(curve))
        spare -= chosen


@kernel
def _count_errors(regions: Regions, table: ErrorTable, labels: Ints, profiles: Ints) -> Ints:
    """By lane and point, how many of the best trees of these sizes are wrong."""
    counts = np.zeros((len(profiles), len(labels)), np.int8)
    start, tree, leaf = table
    for lane in range(len(profiles)):
        waiting = [(len(leaf) - 1, size) for size in profiles[lane] if size > 0]
        while waiting:
            region, size = waiting.pop()
            least = tree[start[region] + size - 1, lane]
            label = int(leaf[region, 1, lane] == least)
            if leaf[region, label, lane] == least:
                for point in range(len(labels)):
                    inside = regions.members[region, point >> 6] >> np.uint64(point & 63)
                    counts[lane, point] += np.int64(inside) & (labels[point] ^ label)
                continue
            left, right, share = _best_split(regions, table, lane, region, size)
            waiting.append((left, share))
            waiting.append((right, size - share))
    return counts


@kernel
def _best_split(
    regions: Regions, table: ErrorTable, lane: int, region: int, size: int
) -> tuple[int, int, int]:
    """The children of the best tree of this size on the region, and the left one's leaves."""
    start, tree, splits = table.start, table.tree, regions.splits
    least = tree[start[region] + size - 1, lane]
    for split in range(regions.start[region], regions.start[region + 1]):
        left, right = int(splits[split, LEFT]), int(splits[split, RIGHT])
        fewest = max(1, size - (start[right + 1] - start[right]))
        for share in range(fewest, min(size, start[left + 1] - start[left] + 1)):
            on_left = tree[start[left] + share - 1, lane]
            if on_left + tree[start[right] + size - share - 1, lane] == least:
                return left, right, share
    raise AssertionError("no split has the error that the table gives")
