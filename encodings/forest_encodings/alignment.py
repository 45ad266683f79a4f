"""Guessing which tree of one model goes with which tree of the other.

Only speed depends on the guess: any pairing, and any ratio of scales, leads to a sound proof.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from forest_encodings import evaluate, floats
from forest_encodings.arrays import Floats, Ints, row_of_each_entry
from forest_encodings.cells import Cells, CellSets
from forest_encodings.forest import LEAF, Forest
from forest_encodings.pairing import NONE, Items, pair_items
from forest_encodings.tally import Side

_PROBES = 256
_MOST_COMPARISONS = 4_000_000
_TREES_AT_ONCE = 64
_LIKENESS = 0.9


class Alignment(NamedTuple):
    #: For each tree of the first model, a tree of the second or `NONE`.
    partner: Ints
    #: How much larger the first model's margins are.
    ratio: float


def align(sides: tuple[Side, Side], tests: list[CellSets], cells: Cells) -> Alignment:
    first, second = (side.forest for side in sides)
    partner, _ = pair_items(_as_items(first, tests[0]), _as_items(second, tests[1]))
    marks = [leaf_marks(side) for side in sides]
    _pair_by_behaviour(first, second, marks, cells, partner)
    _pair_by_position(first, second, partner)
    mine, theirs = _spreads(first, marks[0]), _spreads(second, marks[1])
    usable = (partner != NONE) & (mine > 0) & (theirs[partner] > 0)
    with np.errstate(all="ignore"):
        if usable.any():
            ratio = np.quantile(mine[usable] / theirs[partner[usable]], 0.5, method="lower")
        else:
            ratio = mine.sum() / theirs.sum()
    return Alignment(partner, float(ratio) if 2.0**-30 < ratio < 2.0**30 else 1.0)


def leaf_marks(side: Side) -> Floats:
    """One number per node that stands for its votes, comparable between the two models."""
    (channel, sign), votes = side.channels, side.forest.votes
    weight = sign * (1 + np.sqrt(channel + 0.5) % 1)
    values = np.nan_to_num(side.ranges[0], neginf=0) * weight[votes.score]
    return np.bincount(row_of_each_entry(votes.start), values, side.forest.n_nodes).astype(float)


def past_guards(forest: Forest) -> Ints:
    """For each node, the first node from there on that tells finite numbers apart, or a leaf."""
    trees, target = forest.trees, np.arange(forest.n_nodes)
    owner, lowest = row_of_each_entry(trees.cut_start), trees.cuts == -np.inf
    real = ~lowest & (trees.cuts < floats.largest(forest.accepts.dtype))
    guard = (trees.feature != LEAF) & (np.bincount(owner[real], minlength=len(target)) == 0)
    goes_right = np.bincount(owner[lowest], minlength=len(target)) % 2 == 1
    target = np.where(guard, np.where(goes_right, trees.right, target + 1), target)
    while guard[target].any():
        target = target[target]
    return target


def _as_items(forest: Forest, tests: CellSets) -> Items:
    """A tree's shape is each node's feature followed by its edges, in preorder."""
    root = forest.trees.root
    words = np.insert(tests.edges, tests.start[:-1], -2 - tests.feature)
    votes = forest.votes._replace(start=forest.votes.start[root])
    return Items(tests.start[root] + root, words, votes, np.ones(forest.n_trees, bool))


def _unpaired(second: Forest, partner: Ints) -> tuple[Ints, Ints]:
    return np.flatnonzero(partner == NONE), np.setdiff1d(np.arange(second.n_trees), partner)


def _pair_by_behaviour(
    first: Forest, second: Forest, marks: list[Floats], cells: Cells, partner: Ints
) -> None:
    mine, theirs = _unpaired(second, partner)
    if not 0 < len(mine) * len(theirs) <= _MOST_COMPARISONS:
        return
    whole = cells.whole()
    numbers_end = whole.high - cells.domain.missing
    rows = cells.top[
        np.random.default_rng(0).integers(whole.low, numbers_end, (_PROBES, len(whole.low)))
    ]
    profiles = []
    for forest, mark, trees in zip((first, second), marks, (mine, theirs), strict=True):
        outputs = mark[evaluate.reached_leaves(forest, rows)[:, trees]]
        outputs -= outputs.mean(axis=0)
        profiles.append(outputs / np.maximum(np.linalg.norm(outputs, axis=0), 1e-300))

    def likenesses(rows: Ints) -> Iterator[Floats]:
        """Made in blocks, since the whole table would dwarf two forests of stumps."""
        for block in np.array_split(rows, -(-len(rows) // _TREES_AT_ONCE)):
            yield from profiles[0][:, block].T @ profiles[1] + 1e-6 * (mine[block, None] == theirs)

    order = np.argsort([-likeness.max() for likeness in likenesses(np.arange(len(mine)))])
    free = np.ones(len(theirs), bool)
    for row, likeness in zip(order, likenesses(order), strict=True):
        column = (likeness * free).argmax()
        if free[column] and likeness[column] >= _LIKENESS:
            partner[mine[row]], free[column] = theirs[column], False


def _pair_by_position(first: Forest, second: Forest, partner: Ints) -> None:
    trees = np.intersect1d(*_unpaired(second, partner))
    if len(trees) == 0:
        return
    features = [f.trees.feature[past_guards(f)[f.trees.root[trees]]] for f in (first, second)]
    alike = trees[features[0] == features[1]]
    partner[alike] = alike


def _spreads(forest: Forest, marks: Floats) -> Floats:
    first_leaf = np.searchsorted(forest.leaves, forest.trees.root[:-1])
    at_leaves = marks[forest.leaves]
    spreads = np.maximum.reduceat(at_leaves, first_leaf) - np.minimum.reduceat(
        at_leaves, first_leaf
    )
    return np.asarray(spreads)
