"""Labelled points, the trees that classify them, and the sets of the paper."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from forest_encodings.arrays import Ints


class Split(NamedTuple):
    """A point goes left if its rank in `feature` is at most `threshold`."""

    feature: int
    threshold: int
    left: "Tree"
    right: "Tree"


#: A leaf is the position of its class.
Tree: TypeAlias = int | Split


@dataclass(frozen=True, eq=False)
class Problem:
    """Find `n_trees` trees whose most common vote, ties to the lowest class, is each label.

    Only the order of a feature's values matters to a tree, so `ranks` has a row per point with
    each value's rank in its column. Rows are distinct, and no column is constant.
    """

    ranks: Ints
    labels: Ints
    n_trees: int

    @property
    def n_points(self) -> int:
        return len(self.labels)

    @property
    def n_features(self) -> int:
        return int(self.ranks.shape[1])

    @cached_property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def n_thresholds(self) -> Ints:
        """How many tests each feature offers."""
        return np.asarray(self.ranks.max(axis=0))

    @cached_property
    def room(self) -> Ints:
        """The most trees that can be wrong on each point, with their votes spread at best.

        With `v` right votes, each lower class may get `v - 1` and each higher class `v`.
        Staying within the room is necessary, and with two classes also sufficient.
        """
        right_votes = -(-(self.n_trees + self.labels) // self.n_classes)
        return self.n_trees - right_votes

    @cached_property
    def digest(self) -> str:
        parts = ([self.n_trees, *self.ranks.shape], self.ranks, self.labels)
        return hashlib.sha256(b"".join(np.asarray(p, "<i8").tobytes() for p in parts)).hexdigest()


def majority_points(n: int, *, cube: bool = False) -> tuple[Ints, Ints]:
    """The rows and labels of X_n, the two middle layers of the cube, or of the whole cube."""
    rows = (np.arange(2**n)[:, None] >> np.arange(n)[::-1]) & 1
    lead = 2 * rows.sum(axis=1) - n
    kept = cube | (np.abs(lead) == 1)
    return rows[kept], (lead[kept] > 0).astype(np.int64)


def preorder(tree: Tree) -> Iterator[Tree]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, Split):
            waiting += [node.right, node.left]


def count_leaves(*trees: Tree) -> int:
    return sum(not isinstance(node, Split) for tree in trees for node in preorder(tree))
