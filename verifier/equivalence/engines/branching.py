"""Branch and bound over boxes of cells.

For the current box, each tree's reachable leaves bound every channel. A box in which the question
cannot hold is dropped; any other is split at the top test of the tree that leaves most open. A box
in which every tree has one leaf is a candidate. The search runs in slices and resumes.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Floats, Ints
from forest_encodings.cells import Box
from forest_encodings.comparison import Comparison, Joint, Question, may_hold
from forest_encodings.forest import LEAF
from forest_encodings.kernel import kernel, lean_kernel
from forest_encodings.overlay import BOTH, LEFT, branch_of, settled_node

# A tree's summary: its first undecided node, a bit per undecided feature (modulo 63), its count
# of reachable leaves, and its rank for splitting.
_TOP, _FEATURES, _LEAVES, _RANK = range(4)
_SUMMARY = 4
# A decision: the feature, its range before, the edge, whether the upper part is under way, and
# the length of the trail before.
_FEATURE, _LOW, _HIGH, _EDGE, _SECOND, _MARK = range(6)
# The search's registers.
_DEPTH, _TRAIL, _STATE, _FOUND = range(4)
# While a tree is walked, per channel: the least and most that a leaf adds, and how many name it.
_LEAST, _MOST, _NAMED = range(3)
_FRESH, _EXPLORING, _LEAVING, _FINISHED = range(4)


class _State(NamedTuple):
    box: Box
    summaries: Ints
    #: Tree `t` adds between `bounds[j, 0]` and `bounds[j, 1]` to `channel[j]`, for each `j` in
    #: `start[t]:start[t + 1]`. A boosted tree names few of many channels.
    start: Ints
    channel: Ints
    bounds: Ints
    low: Ints
    high: Ints
    decisions: Ints
    #: To undo each change: the bounds and summary before it, then the tree.
    trail: Ints
    registers: Ints
    weight: Floats
    stack: Ints
    walked: Ints


class BranchAndBound:
    def __init__(self, comparison: Comparison, question: Question, box: Box | None = None) -> None:
        joint = self._joint = comparison.joint
        self._question = question
        n_trees, n_channels = len(joint.trees.root) - 1, len(joint.base)
        summaries = np.zeros((n_trees, _SUMMARY), np.int64)
        summaries[:, _TOP] = joint.trees.root[:-1]
        start, channel = _channels_by_tree(joint)
        box = box or comparison.cells.whole()
        self._state = _State(
            Box(box.low.copy(), box.high.copy()),
            summaries,
            start,
            channel,
            np.zeros((len(channel), 2), np.int64),
            joint.base.copy(),
            joint.base.copy(),
            np.empty((len(comparison.cells.top) + 1, 6), np.int64),
            np.empty(4 * (2 * len(channel) + (_SUMMARY + 1) * n_trees), np.int64),
            np.zeros(4, np.int64),
            _channel_weights(comparison, question),
            np.empty(np.diff(joint.trees.root).max() + 1, np.int64),
            np.zeros((n_channels, 3), np.int64),
        )

    @property
    def finished(self) -> bool:
        return bool(self._state.registers[_STATE] == _FINISHED)

    def advance(self, work: int, most: int) -> Box:
        """Visit about `work` nodes, or stop at `most` candidates. Returns them, a row each."""
        found = Box(*np.empty((2, most, len(self._state.box.low)), np.int64))
        self._state.registers[_FOUND] = 0
        while True:
            work = _advance(self._joint, self._question, self._state, work, found)
            count = self._state.registers[_FOUND]
            if work <= 0 or count == most or self.finished:
                return Box(found.low[:count], found.high[:count])
            self._state = self._state._replace(trail=np.tile(self._state.trail, 2))


def _channel_weights(comparison: Comparison, question: Question) -> Floats:
    """Where the models share most trees, the few that differ are split first."""
    n_labels = len(question.gap)
    scores = 0.0 if comparison.tolerance is not None else 1.0
    shared = np.mean(comparison.partner >= 0) > 0.5
    weights = scores, scores, 4.0 if shared else 1.0, 2.0**58 * question.changes
    return np.repeat(weights, [n_labels, n_labels, n_labels, 1])


@kernel
def _channels_by_tree(joint: Joint) -> tuple[Ints, Ints]:
    root, entries = joint.trees.root, joint.entries
    start, named = np.zeros(len(root), np.int64), np.empty(len(entries.channel), np.int32)
    latest, size = np.full(len(joint.base), -1), 0
    for tree in range(len(root) - 1):
        for entry in range(entries.start[root[tree]], entries.start[root[tree + 1]]):
            channel = entries.channel[entry]
            if latest[channel] != tree:
                latest[channel], named[size] = tree, channel
                size += 1
        start[tree + 1] = size
    return start, named[:size]


@lean_kernel
def _advance(joint: Joint, question: Question, state: _State, work: int, found: Box) -> int:
    """Returns the work left over; some is left if the trail needs more room."""
    registers, box, n_trees = state.registers, state.box, len(state.summaries)
    if registers[_STATE] == _FRESH:
        for tree in range(n_trees):
            work -= _summarise(joint, state, tree)
        registers[_STATE] = _EXPLORING
        work = max(work, 1)
    while work > 0 and registers[_FOUND] < len(found.low):
        if registers[_TRAIL] + state.bounds.size + (_SUMMARY + 1) * n_trees > len(state.trail):
            break
        work -= n_trees // 4 + len(state.low)
        if registers[_STATE] == _EXPLORING and may_hold(question, state.low, state.high):
            tree = _tree_to_split(state.summaries)
            if tree >= 0:
                work -= _split(joint, state, state.summaries[tree, _TOP])
                continue
            for feature in range(len(box.low)):
                found.low[registers[_FOUND], feature] = box.low[feature]
                found.high[registers[_FOUND], feature] = box.high[feature]
            registers[_FOUND] += 1
        if registers[_DEPTH] == 0:
            registers[_STATE] = _FINISHED
            break
        work -= _backtrack(joint, state)
    return work


@lean_kernel
def _tree_to_split(summaries: Ints) -> int:
    best = -1
    for tree in range(len(summaries)):
        if summaries[tree, _LEAVES] > 1 and (
            best < 0 or summaries[tree, _RANK] > summaries[best, _RANK]
        ):
            best = tree
    return best


@lean_kernel
def _split(joint: Joint, state: _State, node: int) -> int:
    tests, box = joint.trees.tests, state.box
    feature, entry = tests.feature[node], tests.start[node]
    while tests.edges[entry] <= box.low[feature]:
        entry += 1
    decision = state.decisions[state.registers[_DEPTH]]
    decision[_FEATURE], decision[_EDGE] = feature, tests.edges[entry]
    decision[_LOW], decision[_HIGH] = box.low[feature], box.high[feature]
    decision[_SECOND], decision[_MARK] = False, state.registers[_TRAIL]
    state.registers[_DEPTH] += 1
    box.high[feature] = decision[_EDGE]
    return _update(joint, state, feature)


@lean_kernel
def _backtrack(joint: Joint, state: _State) -> int:
    """Undo the last decision; then take its upper part, or go on leaving."""
    registers = state.registers
    decision = state.decisions[registers[_DEPTH] - 1]
    while registers[_TRAIL] > decision[_MARK]:
        _restore(state)
    feature = decision[_FEATURE]
    state.box.high[feature] = decision[_HIGH]
    if decision[_SECOND]:
        state.box.low[feature] = decision[_LOW]
        registers[_DEPTH] -= 1
        registers[_STATE] = _LEAVING
        return 0
    decision[_SECOND], state.box.low[feature] = True, decision[_EDGE]
    registers[_STATE] = _EXPLORING
    return _update(joint, state, feature)


@lean_kernel
def _update(joint: Joint, state: _State, feature: int) -> int:
    work, bit = 0, 1 << (feature % 63)
    for tree in range(len(state.summaries)):
        if state.summaries[tree, _FEATURES] & bit:
            _remember(state, tree)
            work += _summarise(joint, state, tree)
    return work


@lean_kernel
def _remember(state: _State, tree: int) -> None:
    trail, end = state.trail, state.registers[_TRAIL]
    for own in range(state.start[tree], state.start[tree + 1]):
        trail[end], trail[end + 1] = state.bounds[own, 0], state.bounds[own, 1]
        end += 2
    for column in range(_SUMMARY):
        trail[end + column] = state.summaries[tree, column]
    trail[end + _SUMMARY], state.registers[_TRAIL] = tree, end + _SUMMARY + 1


@lean_kernel
def _restore(state: _State) -> None:
    trail, end = state.trail, state.registers[_TRAIL] - _SUMMARY - 1
    tree = trail[end + _SUMMARY]
    for column in range(_SUMMARY):
        state.summaries[tree, column] = trail[end + column]
    for own in range(state.start[tree + 1] - 1, state.start[tree] - 1, -1):
        end -= 2
        _set_bounds(state, own, trail[end], trail[end + 1])
    state.registers[_TRAIL] = end


@lean_kernel
def _set_bounds(state: _State, own: int, low: int, high: int) -> None:
    state.low[state.channel[own]] += low - state.bounds[own, 0]
    state.high[state.channel[own]] += high - state.bounds[own, 1]
    state.bounds[own, 0], state.bounds[own, 1] = low, high


@lean_kernel
def _summarise(joint: Joint, state: _State, tree: int) -> int:
    """Walk the nodes that the box reaches, and bring the totals up to date. Returns their count."""
    trees, entries, box, summaries = joint.trees, joint.entries, state.box, state.summaries
    walked = state.walked
    node = summaries[tree, _TOP] = settled_node(trees, summaries[tree, _TOP], box)
    visited = depth = n_leaves = features = 0
    while True:
        visited += 1
        feature = trees.tests.feature[node]
        if feature != LEAF:
            branch = branch_of(trees.tests, node, box.low[feature], box.high[feature])
            if branch == BOTH:
                features |= 1 << (feature % 63)
                state.stack[depth] = trees.right[node]
                depth += 1
            node = node + 1 if branch in (LEFT, BOTH) else trees.right[node]
            continue
        n_leaves += 1
        for entry in range(entries.start[node], entries.start[node + 1]):
            channel, low, high = entries.channel[entry], entries.low[entry], entries.high[entry]
            if walked[channel, _NAMED]:
                low, high = min(low, walked[channel, _LEAST]), max(high, walked[channel, _MOST])
            walked[channel, _LEAST], walked[channel, _MOST] = low, high
            walked[channel, _NAMED] += 1
        if depth == 0:
            break
        depth -= 1
        node = state.stack[depth]
    spread = 0.0
    for own in range(state.start[tree], state.start[tree + 1]):
        channel = state.channel[own]
        low, high, count = walked[channel, _LEAST], walked[channel, _MOST], walked[channel, _NAMED]
        if count < n_leaves:  # a leaf that does not name the channel adds 0
            low, high = (min(low, 0), max(high, 0)) if count else (0, 0)
        _set_bounds(state, own, low, high)
        spread += state.weight[channel] * (high - low)
        walked[channel, _NAMED] = 0
    summaries[tree, _FEATURES], summaries[tree, _LEAVES] = features, n_leaves
    summaries[tree, _RANK] = int(spread / 64 * (1 + 0.01 / n_leaves))
    return int(visited + state.start[tree + 1] - state.start[tree])
