"""Local search for candidates. It proves nothing, but finds most differences at once.

A walk starts inside a leaf on which the models disagree. Each step scores every cell along one
feature, and moves to the cell that comes closest to meeting the question, so that even a region
one float wide is seen when the walk passes it.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Bools, Floats, Ints, row_of_each_entry
from forest_encodings.cells import Box
from forest_encodings.comparison import Comparison, Joint, Question, changed_leaves, may_hold
from forest_encodings.forest import LEAF
from forest_encodings.kernel import lean_kernel
from forest_encodings.overlay import BOTH, LEFT, RIGHT, branch_of, narrowed

_PATIENCE = 40
_NOISE = 0.05


class _Walk(NamedTuple):
    point: Ints
    region: Box
    #: Along the line, the change of each channel at each cell, and whether there is any.
    changes: Ints
    is_edge: Bools
    totals: Ints
    stack: Ints


class Hunt:
    def __init__(
        self,
        comparison: Comparison,
        question: Question,
        seeds: Floats | None,
        box: Box | None = None,
    ) -> None:
        """With a `box`, the walks stay inside it and need no other guidance."""
        self._joint, self._question = comparison.joint, question
        cells = comparison.cells
        self._whole = box or cells.whole()
        self._suspects = np.zeros(0, np.int64) if box else suspect_leaves(comparison)
        self._seeds = cells.locate(np.empty((0, len(cells.first) - 1)) if seeds is None else seeds)
        n_channels, longest = len(self._joint.base), np.diff(cells.first).max() + 1
        self._walk = _Walk(
            self._whole.low.copy(),
            cells.whole(),
            np.zeros((longest, n_channels), np.int64),
            np.zeros(longest, np.bool_),
            np.zeros(n_channels, np.int64),
            np.empty((len(self._joint.trees.tests.edges) + 1, 3), np.int32),
        )
        self._slices = 0

    def advance(self, work: int, most: int) -> Box:
        """Visit about `work` nodes, or stop at `most` candidates. Each is a single cell."""
        self._slices += 1
        found = np.empty((most, len(self._whole.low)), np.int64)
        start = self._whole, self._suspects, self._seeds, self._slices
        count = _hunt(self._joint, self._question, self._walk, *start, work, found)
        return Box(found[:count], found[:count] + 1)


def suspect_leaves(comparison: Comparison) -> Ints:
    """Joint leaves on which the models' difference is not the usual one for their tree."""
    if comparison.any_difference.changes:
        return changed_leaves(comparison.joint)
    trees, entries = comparison.joint.trees, comparison.joint.entries
    n_labels = len(comparison.any_difference.gap)
    leaves = np.flatnonzero(trees.tests.feature == LEAF)
    node = row_of_each_entry(entries.start)
    counts = (entries.channel >= 2 * n_labels) & (entries.channel < 3 * n_labels)
    sizes = np.where(counts, entries.high * (1 + np.sqrt(entries.channel + 0.5) % 1), 0.0)
    marks = np.bincount(node, sizes, len(trees.right))[leaves]
    tree = np.searchsorted(trees.root, leaves, side="right") - 1
    first_leaf = np.searchsorted(leaves, trees.root)
    usual = marks[np.lexsort((marks, tree))][(first_leaf[:-1] + first_leaf[1:]) // 2]
    return np.asarray(leaves[np.abs(marks - usual[tree]) > comparison.window])


@lean_kernel
def _hunt(
    joint: Joint,
    question: Question,
    walk: _Walk,
    whole: Box,
    suspects: Ints,
    seeds: Ints,
    random_seed: int,
    work: int,
    found: Ints,
) -> int:
    np.random.seed(random_seed)
    count = 0
    while work > 0 and count < len(found):
        work -= _restart(joint, walk, whole, suspects, seeds)
        best, stale = np.inf, 0
        while stale < _PATIENCE and best > 0:
            feature = _feature_on_a_path(joint, walk.point)
            work -= _trace_line(joint, walk, whole, feature)
            distance = _move_along_line(joint, question, walk, whole, feature)
            best, stale = (distance, 0) if distance < best else (best, stale + 1)
        if best == 0:
            for feature, cell in enumerate(walk.point):
                found[count, feature] = cell
            count += 1
    return count


@lean_kernel
def _restart(joint: Joint, walk: _Walk, whole: Box, suspects: Ints, seeds: Ints) -> int:
    """Start from a seed, a random point or the last one, moved into a suspect leaf."""
    trees, point, region = joint.trees, walk.point, walk.region
    choice, seed = np.random.random(), np.random.randint(max(len(seeds), 1))
    for feature in range(len(point)):
        region.low[feature], region.high[feature] = whole.low[feature], whole.high[feature]
        if len(seeds) and choice < 0.5:
            point[feature] = seeds[seed, feature]
        elif choice < 0.8:
            point[feature] = np.random.randint(whole.low[feature], whole.high[feature])
    # With many suspects nearly every input meets one, and a free walk gets further.
    if len(suspects) == 0 or (len(suspects) > len(trees.root) and np.random.random() < 0.5):
        return len(point)
    leaf = suspects[np.random.randint(len(suspects))]
    node = trees.root[np.searchsorted(trees.root, leaf, side="right") - 1]
    while node != leaf:
        feature, branch = trees.tests.feature[node], LEFT if leaf < trees.right[node] else RIGHT
        low, high = narrowed(trees.tests, node, branch, region.low[feature], region.high[feature])
        if low >= high:
            break
        region.low[feature], region.high[feature] = low, high
        point[feature] = min(max(point[feature], low), high - 1)
        if branch_of(trees.tests, node, point[feature], point[feature] + 1) != branch:
            point[feature] = narrowed(trees.tests, node, branch, point[feature], high)[0]
        node = node + 1 if branch == LEFT else trees.right[node]
    return len(point)


@lean_kernel
def _feature_on_a_path(joint: Joint, point: Ints) -> int:
    """The feature of a random test that the point meets, so one that matters here."""
    trees = joint.trees
    node, chosen, seen = trees.root[np.random.randint(len(trees.root) - 1)], 0, 0
    while trees.tests.feature[node] != LEAF:
        feature, seen = trees.tests.feature[node], seen + 1
        if np.random.randint(seen) == 0:
            chosen = feature
        left = branch_of(trees.tests, node, point[feature], point[feature] + 1) == LEFT
        node = node + 1 if left else trees.right[node]
    return chosen


@lean_kernel
def _trace_line(joint: Joint, walk: _Walk, whole: Box, along: int) -> int:
    """Record where each tree changes its leaf along one feature. Returns the work done."""
    trees, entries, origin = joint.trees, joint.entries, whole.low[along]
    work = walk.region.high[along] - walk.region.low[along]
    for tree in range(len(trees.root) - 1):
        node, low, high, depth = (
            trees.root[tree],
            walk.region.low[along],
            walk.region.high[along],
            0,
        )
        while True:
            work += 2
            feature = trees.tests.feature[node]
            if feature == LEAF:
                walk.is_edge[low - origin] = True
                for entry in range(entries.start[node], entries.start[node + 1]):
                    # Of a range of votes, try the end that is further from 0.
                    value = entries.high[entry]
                    value = entries.low[entry] if entries.low[entry] < -abs(value) else value
                    walk.changes[low - origin, entries.channel[entry]] += value
                    walk.changes[high - origin, entries.channel[entry]] -= value
                if depth == 0:
                    break
                depth -= 1
                node, low, high = walk.stack[depth, 0], walk.stack[depth, 1], walk.stack[depth, 2]
                continue
            cell = low if feature == along else walk.point[feature]
            branch = branch_of(trees.tests, node, cell, high if feature == along else cell + 1)
            if branch == BOTH:
                branch = branch_of(trees.tests, node, low, low + 1)
                edge = narrowed(trees.tests, node, 1 - branch, low, high)[0]
                walk.stack[depth, 0], walk.stack[depth, 1], walk.stack[depth, 2] = node, edge, high
                high, depth = edge, depth + 1
            node = node + 1 if branch == LEFT else trees.right[node]
    return int(work)


@lean_kernel
def _move_along_line(
    joint: Joint, question: Question, walk: _Walk, whole: Box, along: int
) -> float:
    """Move to the best stretch of the traced line, and clear the trace. Returns its distance."""
    low, high, origin = walk.region.low[along], walk.region.high[along], whole.low[along]
    wander = np.random.random() < _NOISE
    best_rank, best_distance, n_best = np.inf, np.inf, 0
    for channel, base in enumerate(joint.base):
        walk.totals[channel], walk.changes[high - origin, channel] = base, 0
    cell = low
    while cell < high:
        for channel in range(len(walk.totals)):
            walk.totals[channel] += walk.changes[cell - origin, channel]
            walk.changes[cell - origin, channel] = 0
        walk.is_edge[cell - origin] = False
        end = cell + 1
        while end < high and not walk.is_edge[end - origin]:
            end += 1
        distance = _distance(question, walk.totals)
        rank = 1.0 if wander and distance > 0 else distance
        if rank < best_rank:
            best_rank, n_best = rank, 0
        if rank == best_rank:
            n_best += 1
            if np.random.randint(n_best) == 0:
                walk.point[along], best_distance = np.random.randint(cell, end), distance
        cell = end
    return best_distance


@lean_kernel
def _distance(question: Question, totals: Ints) -> float:
    """How far the totals fall short of the question, for label pairs with the leader in them."""
    n, leader = len(question.gap), 0
    for label in range(n):
        if totals[label] > totals[leader]:
            leader = label
    nearest = np.inf
    for rival in range(n):
        for a, b in ((leader, rival), (rival, leader)):
            if a != b:
                short = float(max(0, question.need_first[a, b] - (totals[a] - totals[b])))
                short += max(0, question.need_second[b, a] - (totals[n + b] - totals[n + a]))
                short += max(0, question.gap[a, b] - (totals[2 * n + b] - totals[2 * n + a]))
                nearest = min(nearest, short)
    return 1.0 if nearest == 0 and not may_hold(question, totals, totals) else nearest
