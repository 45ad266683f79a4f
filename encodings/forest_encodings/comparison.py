"""Two models as one forest of integers, and the question whether they can differ.

With K labels, a joint leaf adds to 3K + 1 channels: K for the first model, K for the second, K for
the second minus the first (in which shared trees cancel), and one that counts leaves whose votes
are not the same in both. A `Question` is a condition on the totals that every differing input
meets, so a region where it cannot hold is proved. An input that meets it is only a candidate.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forest_encodings import rounding
from forest_encodings.alignment import Alignment, align
from forest_encodings.arrays import Bools, Ints, row_of_each_entry, starts_of, take_rows
from forest_encodings.cells import Cells, CellSets, divide, tests_of
from forest_encodings.domain import Domain
from forest_encodings.forest import LEAF
from forest_encodings.kernel import kernel, lean_kernel
from forest_encodings.overlay import CellTrees, overlay
from forest_encodings.pairing import NONE, same_votes
from forest_encodings.readout import Votes
from forest_encodings.tally import NEVER, Side, Tally, tally

_ROOM = 2.0**57


class Entries(NamedTuple):
    """Node `i` adds between `low[j]` and `high[j]` to `channel[j]`, for each `j` that it owns."""

    start: Ints
    channel: Ints
    low: Ints
    high: Ints


class Joint(NamedTuple):
    trees: CellTrees
    entries: Entries
    base: Ints


class Question(NamedTuple):
    """Are there labels a != b such that the first model may say a, and the second b?

    That takes `first[a] - first[c] >= need_first[a, c]` for all c, the like for the second model,
    `difference[b] - difference[a] >= gap[a, b]`, and at least `changes` leaves that differ.
    """

    need_first: Ints
    need_second: Ints
    gap: Ints
    changes: int


@dataclass(frozen=True, eq=False)
class Comparison:
    sides: tuple[Side, Side]
    tallies: tuple[Tally, Tally]
    cells: Cells
    #: Each side's own tests on the cells.
    tests: list[CellSets]
    alignment: Alignment
    #: For each tree of the first side, the tree of the second that is laid over it, or `NONE`.
    partner: Ints
    joint: Joint
    #: At each joint leaf, a column with the leaf of each side or `NONE`.
    sources: Ints
    #: Met by every input on which the models may differ.
    any_difference: Question
    #: Met by those among them that are not ties.
    clear_difference: Question
    #: What rounding may account for, in integer units.
    window: int
    #: A difference is a tie if, in both models, the two labels' scores are within this.
    tie_bounds: tuple[float, float]
    #: For regressors, the largest difference in value that counts as equal.
    tolerance: float | None

    @property
    def decided(self) -> bool:
        """Whether every candidate is a real difference."""
        return all(part.decided for part in self.tallies)


def compare(
    sides: tuple[Side, Side],
    n_labels: int,
    domain: Domain,
    tolerance: float | None = None,
    alignment: Alignment | None = None,
) -> Comparison:
    sizes = [side.size for side in sides]  # refuses scores that may overflow
    cells, tests = divide(domain, *(tests_of(side.forest.trees) for side in sides))
    partner, ratio = alignment = alignment or align(sides, tests, cells)
    regression = sides[0].readout.classes is None
    if regression:
        ratio = sides[0].readout.divisor / sides[1].readout.divisor
    size = max(sizes[0], ratio * sizes[1])
    n_open = sum(side.forest.n_trees for side in sides if side.is_open)
    infinity = int(_ROOM / (n_open + 1))
    largest = max(size, (tolerance or 0.0) * sides[0].readout.divisor) * (32 if n_open else 2)
    scale = 2.0 ** min(900, math.floor(math.log2(infinity / largest)))
    first = tally(sides[0], n_labels, scale, infinity)
    second = tally(sides[1], n_labels, scale * ratio, infinity)
    joint, sources, partner = _join(sides, (first, second), tests, cells, partner)

    # Room for both models' sums in any two orders, and for leaves rounded by a converter.
    roundoff = max(rounding.unit_roundoff(side.readout.dtype) for side in sides)
    errors = first.error + second.error
    window = 3 * errors + math.ceil(8 * roundoff * size * scale)
    if regression:
        per_value = scale * sides[0].readout.divisor
        tolerance = window / per_value if tolerance is None else tolerance
        least = math.floor(tolerance * per_value * (1 - 2.0**-50)) - errors
        gap = clear_gap = np.full((2, 2), least)
    else:
        gap = first.need + second.need.T
        clear_gap = np.maximum(gap, first.rough_need + second.rough_need.T + window)
    changes = int(_same_arithmetic(sides, partner))
    any_difference, clear_difference = (
        Question(first.need, second.need, np.clip(least, -NEVER, NEVER), changes)
        for least in (gap, clear_gap)
    )
    tie_bounds = [
        1.001 * (window + part.error) / float(part.scale) / side.readout.divisor
        for side, part in zip(sides, (first, second), strict=True)
    ]
    return Comparison(
        sides,
        (first, second),
        cells,
        tests,
        alignment,
        partner,
        joint,
        sources,
        any_difference,
        clear_difference,
        window,
        (tie_bounds[0], tie_bounds[1]),
        tolerance,
    )


def changed_leaves(joint: Joint) -> Ints:
    """The joint leaves whose votes are not the same in both models."""
    entries = joint.entries
    return np.asarray(row_of_each_entry(entries.start)[entries.channel == len(joint.base) - 1])


def channel_by_tree(joint: Joint, channel: int) -> tuple[list[Ints], list[Ints]]:
    """For each tree, the least that each of its leaves adds to the channel, and the most."""
    entries, own = joint.entries, joint.entries.channel == channel
    values = np.zeros((2, len(joint.trees.right)), np.int64)
    values[:, row_of_each_entry(entries.start)[own]] = entries.low[own], entries.high[own]
    leaves = np.flatnonzero(joint.trees.tests.feature == LEAF)
    breaks = np.searchsorted(leaves, joint.trees.root[1:-1])
    return np.split(values[0, leaves], breaks), np.split(values[1, leaves], breaks)


def _same_arithmetic(sides: tuple[Side, Side], partner: Ints) -> bool:
    """Whether the models must agree wherever all their leaves do."""
    first, second = sides
    if not rounding.same_readout(first.readout, second.readout):
        return False
    if not np.array_equal(first.positions, second.positions):
        return False
    if first.sums.exact and second.sums.exact:
        return True
    ordered = all(side.in_order and side.readout.ordered for side in sides)
    return ordered and bool(np.all(np.diff(partner[partner != NONE]) > 0))


def _join(
    sides: tuple[Side, Side],
    tallies: tuple[Tally, Tally],
    tests: list[CellSets],
    cells: Cells,
    partner: Ints,
) -> tuple[Joint, Ints, Ints]:
    """The joint forest, the sources of its leaves, and the pairs that were really merged."""
    first, second = (side.forest for side in sides)
    shift, blank = first.n_nodes, first.n_nodes + second.n_nodes
    all_tests = CellSets(
        np.r_[tests[0].feature, tests[1].feature, LEAF].astype(np.int32),
        _end_to_end(tests[0].start, tests[1].start),
        np.r_[tests[0].edges, tests[1].edges],
    )
    right = np.r_[first.trees.right, second.trees.right + shift, LEAF].astype(np.int32)
    their_roots = np.r_[second.trees.root[:-1] + shift, blank]
    alone = their_roots[np.setdiff1d(np.arange(second.n_trees), partner)]
    pairs = np.column_stack(
        [
            np.r_[first.trees.root[:-1], np.full(len(alone), blank)],
            np.r_[their_roots[partner], alone],
        ]
    )
    laid = overlay(CellTrees(first.trees.root, right, all_tests), pairs, blank, cells.whole())
    is_leaf = laid.test == LEAF
    asked = np.where(is_leaf, blank, laid.test)
    start, edges = take_rows(all_tests.start, asked)
    joint_tests = CellSets(all_tests.feature[asked], start, all_tests.edges[edges])

    votes = Votes(
        _end_to_end(first.votes.start, second.votes.start),
        np.r_[first.votes.score, second.votes.score],
        np.r_[sides[0].ranges[0], sides[1].ranges[0]],
    )
    given = Entries(
        votes.start,
        np.concatenate([side.channels[0][side.forest.votes.score] for side in sides]),
        np.r_[tallies[0].low, tallies[1].low],
        np.r_[tallies[0].high, tallies[1].high],
    )
    is_open = np.concatenate([side.ranges[0] < side.ranges[1] for side in sides])
    leaves = np.where(is_leaf, laid.leaves, blank)
    n_labels = len(tallies[0].base)
    entries = _joint_entries(leaves, given, votes, is_open, n_labels)
    base = np.r_[tallies[0].base, tallies[1].base, tallies[1].base - tallies[0].base, 0]
    joint = Joint(CellTrees(laid.root, laid.right, joint_tests), entries, base)
    sources = np.where(leaves == blank, NONE, leaves - [[0], [shift]])
    return joint, sources, np.where(laid.merged[: len(partner)], partner, NONE)


def _end_to_end(start: Ints, other: Ints) -> Ints:
    """The rows of two ragged arrays, then one empty row."""
    return starts_of(np.r_[np.diff(start), np.diff(other), 0])


@kernel
def _joint_entries(
    leaves: Ints, given: Entries, votes: Votes, is_open: Bools, n_labels: int
) -> Entries:
    room = 0
    for leaf in leaves.ravel():
        room += 2 * (given.start[leaf + 1] - given.start[leaf])
    room += leaves.shape[1]
    out = Entries(
        np.zeros(leaves.shape[1] + 1, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
    )
    low, high = np.zeros(3 * n_labels + 1, np.int64), np.zeros(3 * n_labels + 1, np.int64)
    used = np.empty(8 * n_labels + 1, np.int64)
    size = 0
    for node in range(leaves.shape[1]):
        n_used, changed = 1, not same_votes(votes, leaves[0, node], votes, leaves[1, node])
        for side in range(2):
            for entry in range(
                given.start[leaves[side, node]], given.start[leaves[side, node] + 1]
            ):
                own, both = (
                    given.channel[entry] + side * n_labels,
                    given.channel[entry] + 2 * n_labels,
                )
                low[own] += given.low[entry]
                high[own] += given.high[entry]
                low[both] += given.low[entry] if side else -given.high[entry]
                high[both] += given.high[entry] if side else -given.low[entry]
                used[n_used], used[n_used + 1] = own, both
                n_used += 2
                changed |= is_open[entry]
        used[0] = 3 * n_labels
        low[used[0]] = high[used[0]] = changed
        for channel in used[:n_used]:
            if low[channel] != 0 or high[channel] != 0:
                out.channel[size], out.low[size], out.high[size] = (
                    channel,
                    low[channel],
                    high[channel],
                )
                low[channel] = high[channel] = 0
                size += 1
        out.start[node + 1] = size
    return Entries(out.start, out.channel[:size], out.low[:size], out.high[:size])


@lean_kernel
def may_hold(question: Question, low: Ints, high: Ints) -> bool:
    """Whether totals between `low` and `high` can meet the question, channel by channel."""
    n = len(question.gap)
    if high[3 * n] < question.changes:
        return False
    for a in range(n):
        if not _may_win(question.need_first, a, low, high, 0):
            continue
        for b in range(n):
            apart = b != a and high[2 * n + b] - low[2 * n + a] >= question.gap[a, b]
            if apart and _may_win(question.need_second, b, low, high, n):
                return True
    return False


@lean_kernel
def _may_win(need: Ints, label: int, low: Ints, high: Ints, offset: int) -> bool:
    for other in range(len(need)):
        if high[offset + label] - low[offset + other] < need[label, other]:
            return False
    return True
