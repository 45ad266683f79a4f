"""A first tree that equals the forest: split boxes of cells until each has one possible label.

In a box, each tree adds to each score something between its least and its greatest reachable
vote. Rounding is monotone, so running the model's own sum on those extremes bounds the scores *as
executed*, with no tolerance. Once every tree has one reachable leaf, the bounds meet.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Floats, Ints
from forest_encodings.cells import Box, Cells, CellSets
from forest_encodings.forest import LEAF, Forest
from forest_encodings.kernel import kernel
from forest_encodings.readout import Votes
from verifier.support.deadline import Deadline
from verifier.support.progress import progress

MAX_NODES = 2**22
_VISITS_IN_A_SLICE = 2**21
_UNSETTLED = -1


class _Model(NamedTuple):
    root: Ints
    right: Ints
    sets: CellSets
    votes: Votes
    #: These three have the type of the sums. `divisor` has one entry.
    start: Floats
    divisor: Floats
    offset: Floats
    #: NaN if the label is the first maximum.
    cut: float
    skips_absent: bool
    feature_of_edge: Ints


class _Walk(NamedTuple):
    """Where the depth-first walk stands, between slices."""

    box: Box
    #: Per test on the path: its edge, the bound that it replaced, and whether its left is done.
    path: Array
    outline: Ints


class _Scratch(NamedTuple):
    #: Lines 0 and 1: the least and greatest, over all trees and within the current one.
    sums: Floats
    votes: Floats
    #: Per score: whether it surely gets a vote, and whether it may.
    voted: Array
    #: Per score, the reachable leaves of the current tree that vote for it.
    voters: Ints
    #: Reachable nodes, their share of the tree, and the edge at which each is undecided.
    reached: Array
    #: Per edge, how much of the gap between the bounds hangs on it.
    weight: Floats


_STEP = np.dtype([("edge", "i4"), ("replaced", "i4"), ("on_right", "?")], align=True)
_REACHED = np.dtype([("node", "i4"), ("edge", "i4"), ("share", "f8")])


def faithful_outline(
    forest: Forest, cells: Cells, sets: CellSets, deadline: Deadline
) -> Ints | None:
    """None if the tree passes `MAX_NODES`."""
    readout, n_edges = forest.readout, len(cells.top)
    numbers = readout.start, [readout.divisor], readout.offset
    start, divisor, offset = (np.array(part, readout.dtype) for part in numbers)
    cut = np.nan if readout.cut is None else float(readout.cut)
    trees, feature_of_edge = forest.trees, cells.feature_of(np.arange(n_edges))
    rule = start, divisor, offset, cut, bool(readout.skips_absent)
    model = _Model(trees.root, trees.right, sets, forest.votes, *rule, feature_of_edge)
    walk = _Walk(cells.whole(), np.zeros(n_edges, _STEP), np.empty(MAX_NODES, np.int32))
    pair = (2, readout.n_scores)
    scratch = _Scratch(
        *(np.empty(pair, readout.dtype), np.empty(pair, readout.dtype), np.empty(pair, bool)),
        np.zeros(readout.n_scores, np.int64),
        np.empty(np.diff(forest.trees.root).max(), _REACHED),
        np.zeros(n_edges),
    )
    depth = size = 0
    with progress("finding a faithful tree", unit="nodes") as bar:
        while depth >= 0:
            deadline.check()
            if size == MAX_NODES:
                return None
            depth, size = _walk(model, walk, scratch, depth, size)
            bar.update(size - bar.n)
    return walk.outline[:size].copy()


@kernel
def _walk(model: _Model, walk: _Walk, scratch: _Scratch, depth: int, size: int) -> tuple[int, int]:
    """One slice. Returns the depth, which is -1 at the end, and the size of the outline."""
    (low, high), path, outline = walk
    visits = 0
    while visits < _VISITS_IN_A_SLICE and size < len(outline):
        visits += _bound_scores(model, walk.box, scratch) + len(scratch.weight) // 8
        label = _settled_label(model, scratch)
        size += 1
        if label == _UNSETTLED:
            edge = outline[size - 1] = scratch.weight.argmax()
            if scratch.weight[edge] == 0:
                raise ArithmeticError("every tree is decided, but the scores give no label")
            feature = model.feature_of_edge[edge]
            path[depth].edge, path[depth].replaced = edge, high[feature]
            path[depth].on_right = False
            high[feature] = edge
            depth += 1
            continue
        outline[size - 1] = ~label
        while depth and path[depth - 1].on_right:
            depth -= 1
            low[model.feature_of_edge[path[depth].edge]] = path[depth].replaced
            if outline[size - 3] >= 0 and outline[size - 2] == outline[size - 1]:  # twin leaves
                size -= 2
                outline[size - 1] = ~label
        if depth == 0:
            return -1, size
        step = path[depth - 1]
        feature = model.feature_of_edge[step.edge]
        high[feature], step.replaced = step.replaced, low[feature]
        low[feature], step.on_right = step.edge, True
    return depth, size


@kernel
def _bound_scores(model: _Model, box: Box, scratch: _Scratch) -> int:
    """Fill in `sums`, `voted` and `weight` for this box. Returns the count of nodes visited."""
    sums, extremes, voted, voters, reached, weight = scratch
    votes, visits = model.votes, 0
    weight[:] = 0
    for score in range(len(voters)):
        sums[0, score] = sums[1, score] = model.start[score]
        voted[0, score] = voted[1, score] = False
    for root in model.root[:-1]:
        n_reached, n_leaves = _reach(model, box, root, reached), 0
        for position in range(n_reached):
            node = reached[position].node
            n_leaves += model.sets.feature[node] == LEAF
            for entry in range(votes.start[node], votes.start[node + 1]):
                score, vote = votes.score[entry], sums.dtype.type(votes.value[entry])
                extremes[0, score] = min(extremes[0, score], vote) if voters[score] else vote
                extremes[1, score] = max(extremes[1, score], vote) if voters[score] else vote
                voters[score] += 1
        # Never 0, so that any undecided test outweighs the edges that are not in the box.
        gap = 1e-30
        for score in range(len(voters)):
            if voters[score]:
                least, most = extremes[0, score], extremes[1, score]
                if voters[score] < n_leaves:
                    least, most = min(least, sums.dtype.type(0)), max(most, sums.dtype.type(0))
                sums[0, score] += least
                sums[1, score] += most
                voted[0, score] |= voters[score] == n_leaves
                voted[1, score] = True
                gap += np.float64(most) - least
                voters[score] = 0
        for position in range(n_reached):
            if reached[position].edge != _UNSETTLED:
                weight[reached[position].edge] += gap * reached[position].share
        visits += n_reached
    return visits


@kernel
def _reach(model: _Model, box: Box, root: int, reached: Array) -> int:
    """List a tree's reachable leaves and the tests that the box does not decide."""
    feature_of, start, edges = model.sets
    reached[0].node, reached[0].share = root, 1.0
    n_reached, position = 1, 0
    while position < n_reached:
        here = reached[position]
        node, here.edge = here.node, _UNSETTLED
        while feature_of[node] != LEAF and here.edge == _UNSETTLED:
            low, high, right = box.low[feature_of[node]], box.high[feature_of[node]], False
            for entry in range(start[node], start[node + 1]):
                right ^= edges[entry] <= low
                if low < edges[entry] < high:
                    here.edge = edges[entry]
            if here.edge == _UNSETTLED:
                node = model.right[node] if right else node + 1
        here.node = node
        if feature_of[node] != LEAF:
            reached[n_reached].node, reached[n_reached + 1].node = node + 1, model.right[node]
            reached[n_reached].share = reached[n_reached + 1].share = here.share / 2
            n_reached += 2
        position += 1
    return n_reached


@kernel
def _settled_label(model: _Model, scratch: _Scratch) -> int:
    """The label of every input in the box, if the bounds leave no doubt."""
    scores = scratch.sums
    for side in range(2):
        for score in range(scores.shape[1]):
            scores[side, score] = scores[side, score] / model.divisor[0] + model.offset[score]
            if model.skips_absent and not scratch.voted[side, score]:
                scores[side, score] = -np.inf
    least, most = scores[0], scores[1]
    if not np.isnan(model.cut):
        return 1 if least[0] >= model.cut else 0 if most[0] < model.cut else _UNSETTLED
    best = int(least.argmax())
    for score in range(len(most)):
        if score != best and (
            most[score] > least[best] or (most[score] == least[best] and score < best)
        ):
            return _UNSETTLED
    return best
