"""For every size at once, the pruning of a tree that mislabels the fewest rows."""

import numpy as np

from forest_encodings.arrays import Ints, starts_of
from forest_encodings.forest import LEAF
from forest_encodings.kernel import kernel
from verifier.distillation.tree import Tree

#: Without a budget, the knee is sought among trees of up to this many leaves.
KNEE_RANGE = 256


class Prunings:
    """A knapsack over the tree. Unlike cost-complexity pruning, it skips no size."""

    def __init__(self, tree: Tree, max_leaves: int) -> None:
        self._tree = tree
        widths = _leaves_below(tree.left, tree.right).clip(max=min(max_leaves, tree.n_nodes))
        self._start = starts_of(widths)
        errors, self._left_share = _knapsack(tree.left, tree.right, tree.errors, self._start)
        #: Entry `i` is the fewest errors with at most `i + 1` leaves.
        self.errors = np.minimum.accumulate(errors[: widths[0]])

    def best(self, max_leaves: int) -> Tree:
        """The smallest of the prunings with the fewest errors."""
        tree, splits = self._tree, np.zeros(self._tree.n_nodes, bool)
        waiting = [(0, int(self.errors[:max_leaves].argmin()) + 1)]
        while waiting:
            node, leaves = waiting.pop()
            if leaves > 1:
                splits[node] = True
                share = self._left_share[self._start[node] + leaves - 1]
                waiting += (tree.left[node], share), (tree.right[node], leaves - share)
        return tree.keeping(splits)

    def price(self, leaves: int) -> float:
        """The errors that one more leaf saves, around this size."""
        more = min(leaves, len(self.errors)) - 1
        fewer = more * 3 // 4
        return float(self.errors[fewer] - self.errors[more]) / max(more - fewer, 1)

    def knee(self) -> int:
        """The number of leaves at which the errors lie farthest below the chord of their curve."""
        errors = self.errors[:KNEE_RANGE]
        chord = np.linspace(errors[0], errors[-1], KNEE_RANGE)[: len(errors)]
        return int((chord - errors).argmax()) + 1


@kernel
def _leaves_below(left: Ints, right: Ints) -> Ints:
    leaves = np.ones(len(left), np.int64)
    for node in range(len(left) - 1, -1, -1):
        if left[node] != LEAF:
            leaves[node] = leaves[left[node]] + leaves[right[node]]
    return leaves


@kernel
def _knapsack(left: Ints, right: Ints, as_leaf: Ints, start: Ints) -> tuple[Ints, Ints]:
    """Per node and number of leaves: the fewest errors, and how many of the leaves go left."""
    errors, left_share = np.full(start[-1], 2**31 - 1, np.int32), np.zeros(start[-1], np.int32)
    for node in range(len(left) - 1, -1, -1):
        own, shares = errors[start[node] : start[node + 1]], left_share[start[node] :]
        own[0] = as_leaf[node]
        if left[node] != LEAF:
            on_left = errors[start[left[node]] : start[left[node] + 1]]
            on_right = errors[start[right[node]] : start[right[node] + 1]]
            for i in range(len(on_left)):
                for j in range(min(len(on_right), len(own) - i - 1)):
                    if on_left[i] + on_right[j] < own[i + j + 1]:
                        own[i + j + 1], shares[i + j + 1] = on_left[i] + on_right[j], i + 1
    return errors, left_share
