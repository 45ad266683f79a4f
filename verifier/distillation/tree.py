"""One classification tree as flat arrays, and its conversions."""

import copy
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree import _tree as sklearn_tree

from forest_encodings import floats
from forest_encodings.arrays import Array, Bools, Floats, Ints
from forest_encodings.forest import LEAF, Forest


class Tree(NamedTuple):
    """Node 0 is the root, and children come after their parent. `x <= cut` goes left."""

    feature: Ints
    cut: Floats
    nan_left: Bools
    left: Ints  # LEAF at a leaf
    right: Ints
    #: Per node and class, the rows that the teacher gave that label.
    counts: Array

    @classmethod
    def from_estimator(cls, estimator: Any, n_classes: int) -> Self:
        """From a scikit-learn tree that was fitted to positions of classes."""
        tree = estimator.tree_
        counts = np.zeros((tree.node_count, n_classes), np.int64)
        counts[:, estimator.classes_] = np.rint(tree.value[:, 0] * tree.n_node_samples[:, None])
        nan_left = tree.missing_go_to_left != 0
        children = tree.children_left.copy(), tree.children_right.copy()
        cut = floats.round_down(tree.threshold, "float32")  # the same test, also after an export
        return cls(tree.feature.copy(), cut, nan_left, *children, counts)

    @classmethod
    def single_leaf(cls, counts: Ints) -> Self:
        none = np.array([LEAF])
        return cls(none, np.zeros(1), np.zeros(1, bool), none, none, counts[None])

    @property
    def n_nodes(self) -> int:
        return len(self.left)

    @property
    def errors(self) -> Ints:
        """Per node, the rows that it would mislabel as a leaf."""
        return np.asarray(self.counts.sum(axis=1) - self.counts.max(axis=1), dtype=np.int64)

    def keeping(self, splits: Bools) -> Self:
        """The tree with only these nodes split, in preorder."""
        inner = splits & (self.left != LEAF)
        is_inner, left, right = inner.tolist(), self.left.tolist(), self.right.tolist()
        order, waiting = [], [0]
        while waiting:
            order.append(node := waiting.pop())
            if is_inner[node]:
                waiting += right[node], left[node]
        place = np.zeros(self.n_nodes, np.int64)
        place[order] = np.arange(len(order))
        linked = self._replace(
            left=np.where(inner, place[self.left], LEAF),
            right=np.where(inner, place[self.right], LEAF),
        )
        parts: list[Any] = [part[order] for part in linked]
        return type(self)(*parts)

    def label(self, rows: Array) -> Ints:
        """The position of each row's class."""
        leaves = self._library_tree(rows.shape[1]).apply(np.asarray(rows, np.float32))
        return np.asarray(self.counts.argmax(axis=1)[leaves])

    def to_estimator(self, teacher: Forest) -> Any:
        """A fitted `DecisionTreeClassifier` with the teacher's labels and feature names."""
        estimator = copy.copy(_fitted_stump(teacher.accepts.n_features))
        estimator.classes_ = np.array(teacher.readout.classes)
        estimator.n_classes_ = np.intp(self.counts.shape[1])
        estimator.tree_ = self._library_tree(teacher.accepts.n_features)
        if teacher.feature_names is not None:
            estimator.feature_names_in_ = np.array(teacher.feature_names, dtype=object)
        return estimator

    def _library_tree(self, n_features: int) -> Any:
        """scikit-learn has no constructor for a given tree, so this goes the way of unpickling."""
        _, (_, _, *others), state = _fitted_stump(n_features).tree_.__reduce__()
        leaf = self.left == LEAF
        sizes = self.counts.sum(axis=1)
        shares = self.counts / sizes[:, None]
        nodes = state["nodes"][leaf.astype(np.intp)]  # copies of the stump's root and leaf
        nodes["left_child"], nodes["right_child"] = self.left, self.right
        nodes["feature"] = np.where(leaf, sklearn_tree.TREE_UNDEFINED, self.feature)
        nodes["threshold"] = np.where(leaf, sklearn_tree.TREE_UNDEFINED, self.cut)
        nodes["missing_go_to_left"] = self.nan_left & ~leaf
        nodes["impurity"] = 1 - np.square(shares).sum(axis=1)
        nodes["n_node_samples"] = nodes["weighted_n_node_samples"] = sizes
        depth, level = 0, np.zeros(1, np.int64)
        while len(level := level[~leaf[level]]):
            depth, level = depth + 1, np.concatenate((self.left[level], self.right[level]))
        tree = sklearn_tree.Tree(n_features, np.array([shares.shape[1]], np.intp), *others)
        values = np.ascontiguousarray(shares[:, None, :])
        tree.__setstate__(
            {"max_depth": depth, "node_count": self.n_nodes, "nodes": nodes, "values": values}
        )
        return tree


@lru_cache(1)
def _fitted_stump(n_features: int) -> Any:
    """It has all the attributes and node fields that the installed version expects."""
    rows = np.eye(2, n_features, -1, np.float32)
    return DecisionTreeClassifier(random_state=0).fit(rows, [0, 1])
