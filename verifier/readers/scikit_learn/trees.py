"""What all scikit-learn tree models share: node arrays, feature names and calling `predict`."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from forest_encodings.arrays import Array, Floats, starts_of
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Nodes


def stacked_nodes(trees: Sequence[Any]) -> Nodes:
    """The nodes of `sklearn.tree._tree.Tree` objects, one tree after another."""
    # Tree's arrays trust node_count, and its predict trusts the children.
    if not trees or any(not 0 < tree.node_count <= tree.capacity for tree in trees):
        raise InputError("a tree is empty or cut short; the model is damaged, so save it again")
    sizes = np.array([tree.node_count for tree in trees])
    roots = starts_of(sizes)[:-1]
    base, size = np.repeat(roots, sizes), np.repeat(sizes, sizes)

    def stacked(field: str) -> Array:
        return np.concatenate([getattr(tree, field) for tree in trees])

    def children(field: str) -> Array:
        child = stacked(field)
        out_of_range = len(base)
        inside = np.where((child >= 0) & (child < size), child + base, out_of_range)
        return np.where(child == LEAF, LEAF, inside)

    return Nodes(
        roots=roots,
        left=children("children_left"),
        right=children("children_right"),
        feature=stacked("feature"),
        nan_left=stacked("missing_go_to_left") != 0,
        cuts=stacked("threshold"),
        node_id=np.arange(len(base)) - base,
    )


def feature_names(estimator: Any) -> tuple[str, ...] | None:
    names = getattr(estimator, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def predict_quietly(estimator: Any, rows: Floats) -> Array:
    """`predict` on one thread, so in tree order, and without notices about feature names."""
    estimator = copy.copy(estimator)
    estimator.n_jobs, estimator.verbose = 1, 0
    with warnings.catch_warnings(action="ignore"):
        return np.asarray(estimator.predict(rows))


def takes_nan(estimator: Any) -> bool:
    """Asked of the library itself, since it depends on the version and the settings."""
    try:
        predict_quietly(estimator, np.full((1, estimator.n_features_in_), np.nan))
    except ValueError:
        return False
    return True
