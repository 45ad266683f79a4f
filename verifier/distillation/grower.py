"""Growing a tree on a sample, greedily or with lookahead.

Entropy only guesses which split leads to a small tree. With lookahead, each of the best few is
tried: both sides are grown greedily and pruned, and the split with the cheapest result stays.
"""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from forest_encodings.arrays import Array, Ints
from forest_encodings.forest import LEAF
from verifier.distillation import histograms
from verifier.distillation.bins import Slots, encode
from verifier.distillation.histograms import Branch, Sample
from verifier.distillation.teacher import Teacher
from verifier.distillation.tree import Tree
from verifier.support.deadline import Deadline
from verifier.support.progress import progress

# One call of a kernel grows a branch on at most this many rows, between checks of the clock.
_ROWS_IN_A_SLICE = 2**16
# A trial that prices a leaf below this many errors would only measure noise.
_LOWEST_TRIAL_PRICE = 4.0
_LEAVES_WORTH_A_TRIAL = 4


class Lookahead(NamedTuple):
    #: How many splits to try at a node.
    width: int
    #: The errors that a leaf must save to be worth having.
    price: float
    #: From then on, splits are greedy.
    deadline: Deadline


def make_sample(teacher: Teacher, slots: Slots, blocks: Iterable[Array], most: int) -> Sample:
    """Label and code up to `most` rows. Only the codes are kept."""
    codes, labels = np.empty((most, slots.row_bytes), np.uint8), np.empty(most, np.int32)
    size = 0
    for block in blocks:
        part = slice(size, size + len(block))
        labels[part] = teacher.label(block)
        encode(slots, block, codes[part])
        size = part.stop
    sizes = np.arange(size + 1.0)
    return Sample(slots, codes[:size], labels[:size], len(teacher.classes), xlogy(sizes, sizes))


def grow(
    sample: Sample, tolerated: float, deadline: Deadline, lookahead: Lookahead | None = None
) -> Tree:
    """Split until no leaf mislabels more than `tolerated` rows, or time is up."""
    # Each branch takes the place of a node that an earlier one left open.
    branches: list[Branch] = []
    places: list[int] = []
    waiting = deque([(0, np.arange(len(sample.labels), dtype=np.int32))])
    n_nodes = 1
    with progress("growing", total=len(sample.labels), unit="rows") as bar:
        while waiting:
            place, rows = waiting.popleft()
            trying = lookahead if lookahead and lookahead.deadline.remaining else None
            branch, sides = _next_branch(
                sample, rows, tolerated if deadline.remaining else np.inf, trying
            )
            waiting.extend(enumerate(sides, n_nodes))
            branches.append(branch)
            places.append(place)
            n_nodes += len(sides) or len(branch.slot) - 1
            bar.update(0 if sides else len(rows))
    return _joined(sample, branches, places, n_nodes)


def _next_branch(
    sample: Sample, rows: Ints, tolerated: float, lookahead: Lookahead | None
) -> tuple[Branch, tuple[Ints, ...]]:
    """A whole branch, or else one split and the rows on each side of it."""
    totals = np.bincount(sample.labels[rows], minlength=sample.n_classes).astype(np.int32)
    errors = len(rows) - totals.max()
    leaf = Branch(np.array([LEAF]), np.array([LEAF]), totals[None])
    if errors <= tolerated:
        return leaf, ()
    if lookahead and errors <= _LEAVES_WORTH_A_TRIAL * lookahead.price:
        lookahead = None
    if not lookahead and len(rows) <= _ROWS_IN_A_SLICE:
        return histograms.grow_greedily(sample, rows, float(tolerated)), ()
    candidates = _best_splits(sample, rows, lookahead.width if lookahead else 1)
    if not candidates:
        return leaf, ()
    slot = candidates[0]
    if lookahead and len(candidates) > 1:
        slot = min(candidates, key=lambda slot: _trial(sample, rows, slot, lookahead.price))
    n_left = histograms.partition(sample, rows, slot)
    return Branch(np.array([slot]), np.array([1]), totals[None]), (rows[:n_left], rows[n_left:])


def _best_splits(sample: Sample, rows: Ints, most: int) -> list[int]:
    """The slots of least entropy, no two on one feature."""
    histogram = np.empty((sample.n_classes, len(sample.slots.cut)), np.int32)
    totals = np.empty(sample.n_classes, np.int32)
    histograms.count(sample, rows, histogram, totals)
    entropy = histograms.entropies(sample, histogram, totals)
    best: list[int] = []
    while len(best) < most and entropy[slot := int(entropy.argmin())] < np.inf:
        best.append(slot)
        entropy[sample.slots.feature == sample.slots.feature[slot]] = np.inf
    return best


def _trial(sample: Sample, rows: Ints, slot: int, price: float) -> float:
    """The cost of the greedy branch under this split, on a slice's worth of the rows."""
    tried = rows[:: -(-len(rows) // _ROWS_IN_A_SLICE)].copy()
    price = max(price * len(tried) / len(rows), _LOWEST_TRIAL_PRICE)
    n_left = histograms.partition(sample, tried, slot)
    sides = (side for side in (tried[:n_left], tried[n_left:]) if len(side))
    branches = (histograms.grow_greedily(sample, side, 2 * price) for side in sides)
    return sum(histograms.pruned_cost(branch, price) for branch in branches)


def _joined(sample: Sample, branches: list[Branch], places: list[int], n_nodes: int) -> Tree:
    slot, left = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    counts = np.empty((n_nodes, sample.n_classes), np.int32)
    last = 0
    for branch, place in zip(branches, places, strict=True):
        nodes = last + np.arange(len(branch.slot))
        nodes[0] = place
        slot[nodes], counts[nodes] = branch.slot, branch.counts
        left[nodes] = np.where(branch.child == LEAF, LEAF, last + branch.child)
        last += 2 * int(np.count_nonzero(branch.child != LEAF))
    slots, right = sample.slots, np.where(left == LEAF, LEAF, left + 1)
    # Where the rows had no NaN, it joins the larger side, as in scikit-learn.
    learnt = np.isin(slots.feature[slot], slots.feature[slots.nan_left])
    sizes = counts.sum(axis=1)
    nan_left = np.where(learnt, slots.nan_left[slot], sizes[left] > sizes[right])
    return Tree(slots.feature[slot], slots.cut[slot], nan_left, left, right, counts)
