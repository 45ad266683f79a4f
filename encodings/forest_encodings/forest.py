"""The one form that every tree model is read into."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from forest_encodings import floats
from forest_encodings.arrays import Bools, Floats, Ints, row_of_each_entry, take_rows
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.floats import FloatType
from forest_encodings.kernel import kernel
from forest_encodings.readout import Readout, Votes

LEAF = -1


class Trees(NamedTuple):
    """Binary trees in preorder: a node's left child is the next node.

    Tree `t` owns the nodes `root[t]:root[t + 1]`. A node with `feature != LEAF` owns ascending
    cuts. A number goes left if an even count of them lies below it, so one cut means `x <= cut`,
    several give a set of ranges, and none sends every number left. NaN follows `nan_left`.
    """

    root: Ints
    feature: Ints
    right: Ints
    nan_left: Bools
    cut_start: Ints
    cuts: Floats


@dataclass(frozen=True, eq=False)
class Forest:
    """A tree model on inputs of type `accepts.dtype`; casts and scalers are folded into cuts."""

    trees: Trees
    votes: Votes
    readout: Readout
    accepts: Domain
    #: Each node's number in its own tree in the user's model, for reports.
    node_id: Ints
    feature_names: tuple[str, ...] | None = None

    @property
    def n_trees(self) -> int:
        return len(self.trees.root) - 1

    @property
    def n_nodes(self) -> int:
        return len(self.trees.feature)

    @property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.trees.feature == LEAF)

    @property
    def leaf_votes(self) -> Votes:
        """The votes with a row per leaf."""
        return self.votes._replace(start=self.votes.start[np.r_[self.leaves, self.n_nodes]])

    def tree_of(self, nodes: ArrayLike) -> Ints:
        return np.asarray(np.searchsorted(self.trees.root, nodes, side="right") - 1)

    def before_cast(self, dtype: FloatType) -> Self:
        """This model behind a cast, as a function of inputs of type `dtype`."""
        if dtype == self.accepts.dtype:
            return self
        cuts = self.trees.cuts
        cuts = floats.last_cast_to(cuts) if dtype == "float64" else floats.round_down(cuts, dtype)
        return replace(
            self, trees=self.trees._replace(cuts=cuts), accepts=self.accepts.before_cast(dtype)
        )


class Nodes(NamedTuple):
    """Nodes in any order, as a reader finds them. Children index these same arrays.

    Cuts mean what they do in `Trees`. Without `cut_start`, every node has exactly one.
    """

    roots: Ints
    left: Ints  # LEAF at a leaf
    right: Ints
    feature: Ints
    nan_left: Bools
    cuts: Floats
    node_id: Ints
    cut_start: Ints | None = None


def make_forest(
    nodes: Nodes,
    votes: Votes,
    readout: Readout,
    accepts: Domain,
    feature_names: tuple[str, ...] | None = None,
) -> Forest:
    """Check a reader's nodes and put them in preorder. `votes` has a row per node.

    Cuts are rounded down to the input type. Nodes that no root reaches are dropped.
    """
    if len(nodes.roots) == 0:
        raise InputError("the model has no trees; train it first")
    order, root, right, broken = _preorder(
        *(np.ascontiguousarray(part, dtype=np.int64) for part in nodes[:3])
    )
    if broken >= 0:
        raise InputError(
            f"tree {broken} is not a tree (a cycle, a shared node or a child out of range); "
            "the model is damaged, so save it again"
        )
    inner = nodes.left[order] != LEAF
    feature = np.where(inner, nodes.feature[order], LEAF)
    if np.any(inner & ((feature < 0) | (feature >= accepts.n_features))):
        raise InputError(
            f"a node tests a feature outside the model's {accepts.n_features}; "
            "the model is damaged, so save it again"
        )
    owned = np.arange(len(nodes.left) + 1) if nodes.cut_start is None else nodes.cut_start
    cut_start, entries = _take_rows_where(owned, order, inner)
    cuts = floats.round_down(nodes.cuts[entries], accepts.dtype)
    vote_start, entries = _take_rows_where(votes.start, order, ~inner)
    votes = Votes(vote_start, votes.score[entries], votes.value[entries])
    _check_numbers(cut_start, cuts, votes, readout)
    nan_left = nodes.nan_left[order].astype(bool)
    trees = Trees(root, feature.astype(np.int32), right, nan_left, cut_start, cuts)
    return Forest(trees, votes, readout, accepts, nodes.node_id[order], feature_names)


def _take_rows_where(start: Ints, rows: Ints, kept: Bools) -> tuple[Ints, Ints]:
    """Like `take_rows`, but rows that are not kept come out empty."""
    kept_start, entries = take_rows(start, rows[kept])
    return kept_start[np.concatenate(([0], np.cumsum(kept)))], entries


def _check_numbers(cut_start: Ints, cuts: Floats, votes: Votes, readout: Readout) -> None:
    unsorted = np.diff(cut_start).max() > 1 and np.any(
        (cuts[1:] < cuts[:-1]) & (np.diff(row_of_each_entry(cut_start)) == 0)
    )
    if unsorted or np.isnan(cuts).any():
        raise InputError("a threshold is NaN or out of order; the model is damaged")
    check_votes(votes, readout)


def check_votes(votes: Votes, readout: Readout) -> None:
    numbers = (votes.value, readout.start, readout.offset, readout.divisor)
    if not all(np.isfinite(part).all() for part in numbers) or readout.divisor <= 0:
        raise InputError("a leaf value, base score or divisor is not a usable number; retrain")
    if np.any((votes.score < 0) | (votes.score >= readout.n_scores)):
        raise InputError("a leaf votes for a class that the model lacks; the model is damaged")


@kernel
def _preorder(roots: Ints, left: Ints, right: Ints) -> tuple[Ints, Ints, Ints, int]:
    """Old numbers in preorder, new roots, new right children, and the broken tree or -1."""
    size = len(left)
    order = np.empty(size, np.int64)
    new_root = np.zeros(len(roots) + 1, np.int64)
    new_right = np.full(size, LEAF, np.int32)
    seen = np.zeros(size, np.bool_)
    waiting = np.empty(size, np.int64)  # placed nodes whose right child is still to come
    placed = 0
    for tree in range(len(roots)):
        node, depth = roots[tree], 0
        while True:
            if node < 0 or node >= size or seen[node]:
                return order, new_root, new_right, tree
            seen[node] = True
            order[placed] = node
            placed += 1
            if left[node] != LEAF:
                waiting[depth] = placed - 1
                depth += 1
                node = left[node]
            elif depth == 0:
                break
            else:
                depth -= 1
                new_right[waiting[depth]] = placed
                node = right[order[waiting[depth]]]
        new_root[tree + 1] = placed
    return order[:placed], new_root, new_right[:placed], -1
