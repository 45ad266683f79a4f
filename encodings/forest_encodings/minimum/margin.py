"""The margin bound: the trees together cannot make more errors than the points have room for.

A dynamic program over the regions gives the fewest errors of a tree of each size, and a knapsack
shares the leaves among the trees. The same holds under any weights on the points.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Ints, starts_of
from forest_encodings.kernel import kernel
from forest_encodings.minimum.problem import Problem
from forest_encodings.minimum.regions import LEFT, RIGHT, Regions

#: The weight of a point that must be right. Sums stop here, so that two of them fit in 16 bits.
#: The other weights of a lane must add up to less.
FORBIDDEN = 2**14 - 1


class ErrorTable(NamedTuple):
    """Weighted errors by region. The last axis has a lane for each set of weights."""

    #: Row `start[r] + s - 1` of `tree` is the least error on region `r` with at most `s` leaves.
    #: A region has no rows for sizes that it does not need or cannot have.
    start: Ints
    tree: Ints
    #: The error of one leaf, by region and class.
    leaf: Ints

    def curve(self) -> Ints:
        """The least error on all points by lane, for 1, 2, ... leaves."""
        return np.ascontiguousarray(self.tree[self.start[-2] :].T, dtype=np.int64)


def error_table(problem: Problem, regions: Regions, weights: Ints, max_leaves: int) -> ErrorTable:
    """The table for trees of at most `max_leaves` leaves. `weights` has a row per lane."""
    start = starts_of(np.clip(max_leaves - regions.depth, 0, regions.exact))
    tree = np.empty((start[-1], len(weights)), np.int16)
    leaf = np.empty((len(regions.depth), problem.n_classes, len(weights)), np.int16)
    wrong = problem.labels[:, None] != np.arange(problem.n_classes)
    leaf[: problem.n_points] = wrong[:, :, None] * weights.T[:, None, :]
    _add_up_leaves(regions, problem.n_points, leaf)
    _combine_subtrees(regions, start, tree, leaf)
    return ErrorTable(start, tree, leaf)


def margin_bound(problem: Problem, regions: Regions) -> int:
    """No correct forest has fewer leaves than this."""
    largest = int(regions.exact[-1])
    weights = np.ones((1, problem.n_points), np.int16)
    curve = error_table(problem, regions, weights, largest).curve()[0]
    # One exact tree and constants are a correct forest, so this many spare leaves are enough.
    least = least_total_error(curve, problem.n_trees, 1, largest - 1)
    return problem.n_trees + int(np.flatnonzero(least <= problem.room.sum())[0])


@kernel
def least_total_error(curve: Ints, n_trees: int, smallest: int, spare: int) -> Ints:
    """For trees of `smallest` leaves or more, the least sum of errors with 0..`spare` extra leaves.

    `curve` must reach the largest size that this allows, or end in an exact tree.
    """
    impossible = 1 << 40
    least = np.zeros(spare + 1, np.int64)
    for _ in range(n_trees):
        for total in range(spare, -1, -1):
            best = impossible
            for extra in range(total + 1):
                errors = curve[min(smallest + extra, len(curve)) - 1]
                if errors < FORBIDDEN:
                    best = min(best, least[total - extra] + errors)
            least[total] = best
    return least


@kernel
def _add_up_leaves(regions: Regions, n_points: int, leaf: Ints) -> None:
    for region in range(n_points, len(leaf)):
        split = regions.start[region]
        left, right = regions.splits[split, LEFT], regions.splits[split, RIGHT]
        for label in range(leaf.shape[1]):
            for lane in range(leaf.shape[2]):
                both = np.int16(leaf[left, label, lane] + leaf[right, label, lane])
                leaf[region, label, lane] = min(both, np.int16(FORBIDDEN))


@kernel
def _combine_subtrees(regions: Regions, start: Ints, tree: Ints, leaf: Ints) -> None:
    lanes, splits = tree.shape[1], regions.splits
    for region in range(len(leaf)):
        first, largest = start[region], start[region + 1] - start[region]
        if largest == 0:
            continue
        for lane in range(lanes):
            tree[first, lane] = leaf[region, 0, lane]
        for label in range(1, leaf.shape[1]):
            for lane in range(lanes):
                tree[first, lane] = min(tree[first, lane], leaf[region, label, lane])
        for row in range(first + 1, first + largest):
            for lane in range(lanes):
                tree[row, lane] = tree[first, lane]
        for split in range(regions.start[region], regions.start[region + 1]):
            left, right = splits[split, LEFT], splits[split, RIGHT]
            for a in range(min(start[left + 1] - start[left], largest - 1)):
                for b in range(min(start[right + 1] - start[right], largest - 1 - a)):
                    row, left_row, right_row = first + a + b + 1, start[left] + a, start[right] + b
                    for lane in range(lanes):
                        both = np.int16(tree[left_row, lane] + tree[right_row, lane])
                        tree[row, lane] = min(tree[row, lane], both)
