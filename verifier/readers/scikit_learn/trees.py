"""What all scikit-learn tree models share: node arrays, feature names and calling `predict`."""

import copy
import operator
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import tree
from sklearn.base import is_classifier

from forest_encodings.arrays import Array, Floats, Ints, starts_of
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Forest, Nodes, make_forest
from forest_encodings.readout import Readout, Votes
from verifier.readers.limits import MAX_CLASSES, MAX_FEATURES, check_intact, check_size
from verifier.readers.source import Source, native_first
from verifier.readers.splits import stack_trees

# Exact types only: a subclass may predict differently.
TREE_TYPES = (
    tree.DecisionTreeClassifier,
    tree.DecisionTreeRegressor,
    tree.ExtraTreeClassifier,
    tree.ExtraTreeRegressor,
)


def member_trees(estimator: Any, members: Sequence[Any]) -> list[Any]:
    """The `sklearn.tree._tree.Tree` of each member."""
    for member in members:
        if type(member) not in TREE_TYPES:
            raise InputError(
                f"{type(estimator).__name__} over {type(member).__name__} is not supported; "
                "its members must be decision trees"
            )
    trees = [member.tree_ for member in members]
    # Tree's arrays trust node_count, and its predict trusts the children.
    whole = all(0 < one.node_count <= one.capacity and one.n_outputs == 1 for one in trees)
    check_intact(trees and whole, "a tree is empty or cut short")
    return trees


def stacked_nodes(trees: Sequence[Any]) -> Nodes:
    """The nodes of `Tree` objects, one tree after another."""
    fields = "children_left", "children_right", "feature", "missing_go_to_left", "threshold"
    left, right, feature, nan_left, cuts = (
        np.concatenate([getattr(one, field) for one in trees]) for field in fields
    )
    sizes = np.array([one.node_count for one in trees])
    return stack_trees(sizes, left, right, feature, nan_left != 0, cuts)


def leaf_table(one: Any, width: int) -> tuple[Ints, Floats]:
    """A tree's leaves, and the row of values at each."""
    check_intact(one.value.shape[1:] == (1, width), "a tree's classes are not the model's")
    leaves = np.flatnonzero(one.children_left == LEAF)
    return leaves, one.value[leaves, 0]


def stacked_votes(trees: Sequence[Any], tables: Iterable[tuple[Ints, Floats]]) -> Votes:
    """Made tree by tree, since one dense table of many classes would dwarf the forest."""
    sizes, scores, values = [], [], []
    for one, (leaves, table) in zip(trees, tables, strict=True):
        row, score = np.nonzero(table)
        sizes.append(np.bincount(leaves[row], minlength=one.node_count))
        scores.append(score.astype(np.int32))
        values.append(table[row, score])
    return Votes(starts_of(np.concatenate(sizes)), np.concatenate(scores), np.concatenate(values))


def float32_forest(estimator: Any, nodes: Nodes, votes: Votes, readout: Readout) -> Forest:
    """A model on finite float32 inputs."""
    accepts = Domain.every(feature_count(estimator), "float32")
    return make_forest(nodes, votes, readout, accepts, feature_names(estimator))


def admitting_nan(forest: Forest, estimator: Any) -> Forest:
    """Asked of the library itself, since it depends on the version and the settings.

    Takes the forest because native code may run only on trees that were checked.
    """
    try:
        predict_quietly(estimator, np.full((1, estimator.n_features_in_), np.nan))
    except (ValueError, TypeError):  # the second from an encoder of text
        return forest
    return replace(forest, accepts=replace(forest.accepts, missing=~forest.accepts.missing))


def estimator_source(estimator: Any, forest: Forest) -> Source:
    return Source(
        kind=type(estimator).__name__,
        dtypes=native_first(forest.accepts.dtype),
        read=forest.before_cast,
        predict=partial(predict_quietly, estimator),
    )


def class_labels(estimator: Any) -> Array | None:
    if not is_classifier(estimator):
        return None
    classes = np.asarray(estimator.classes_)
    check_intact(classes.ndim == 1, "the labels are not a list")
    check_size(len(classes), MAX_CLASSES, "classes")
    return classes


def feature_count(estimator: Any) -> int:
    return check_size(operator.index(estimator.n_features_in_), MAX_FEATURES, "features")


def feature_names(estimator: Any) -> tuple[str, ...] | None:
    names = getattr(estimator, "feature_names_in_", None)
    if names is None:
        return None
    check_intact(len(names) == estimator.n_features_in_, "the feature names are cut short")
    return tuple(map(str, names))


def predict_quietly(estimator: Any, rows: Floats) -> Array:
    """`predict` on one thread, so in tree order, and without notices about feature names."""
    estimator = copy.copy(estimator)
    estimator.n_jobs, estimator.verbose = 1, 0
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(estimator.predict(rows))
