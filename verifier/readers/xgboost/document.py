"""XGBoost's saved document, checked and turned into arrays.

XGBoost trusts the counts and indices in a file, so all of them are checked here first.
"""

import json
from typing import Any, NamedTuple

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, Bools, Floats, Ints, starts_of
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Nodes, make_forest
from forest_encodings.readout import Readout
from verifier.readers.limits import MAX_CLASSES, MAX_FEATURES, check_intact, check_size
from verifier.readers.margins import margin_votes
from verifier.readers.splits import below, stack_trees, truncating_to, with_sets
from verifier.readers.xgboost import ubjson
from verifier.support.files import check_bytes, unique_keys

_PER_NODE = (
    "left_children",
    "right_children",
    "parents",
    "split_indices",
    "split_conditions",
    "default_left",
    "base_weights",
    "loss_changes",
    "sum_hessian",
)
_NO_PARENT = 2**31 - 1
_MAX_CATEGORY = 2**24 - 1


class Boosted(NamedTuple):
    learner: dict[str, Any]
    n_features: int
    n_scores: int
    nodes: Nodes
    #: Per node: its tree, its tree's score, and its value if it is a leaf.
    tree: Ints
    score: Ints
    value: Floats
    #: The first tree of each round.
    round_start: Ints
    #: Per tree, for dart only.
    weights: Floats | None


def parse(data: bytes) -> Any:
    """The `learner` part of a model file, or of the snapshot inside a pickle."""
    binary = data.startswith(b"{L")
    document = ubjson.loads(data) if binary else json.loads(data, object_pairs_hook=unique_keys)
    return document.get("Model", document)["learner"]


def read_learner(learner: dict[str, Any]) -> Boosted:
    settings, booster = learner["learner_model_param"], learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart"):
        raise InputError(f"the booster {booster['name']!r} has no trees; use gbtree or dart")
    model = booster.get("gbtree", booster)["model"]
    trees = model["trees"]
    if len(trees) == 0:
        raise InputError("the model has no trees; train it first")
    if int(settings.get("num_target", 1)) != 1:
        raise InputError("this XGBoost model has several outputs; train one model per output")
    if any(int(tree["tree_param"]["size_leaf_vector"]) not in (0, 1) for tree in trees):
        raise InputError("multi_output_tree is not supported; train with one_output_per_tree")
    n_features = check_size(int(settings["num_feature"]), MAX_FEATURES, "features")
    n_scores = check_size(int(settings["num_class"]) or 1, MAX_CLASSES, "classes")
    for key in ("feature_names", "feature_types"):
        check_intact(len(learner.get(key, ())) in (0, n_features), f"{key} is cut short")
    sizes = _tree_sizes(model, n_features)
    tree = np.repeat(np.arange(len(trees)), sizes)
    group = _whole(model["tree_info"])
    in_range = np.all((group >= 0) & (group < n_scores))
    check_intact(len(group) == len(trees) and in_range, "a tree belongs to no class")
    value = floats.nearest(_joined(trees, "split_conditions"), "float32")
    weights = booster.get("weight_drop", model.get("weight_drop"))
    if weights is not None:
        weights = floats.nearest(weights, "float32")
        check_intact(weights.shape == (len(trees),), "dart weights are missing")
    nodes, rounds = _nodes(trees, sizes, value, n_features), _round_start(model, n_scores)
    return Boosted(learner, n_features, n_scores, nodes, tree, group[tree], value, rounds, weights)


def check_saved(data: bytes) -> None:
    """Raise unless XGBoost can safely load and run these bytes."""
    boosted = read_learner(parse(data))
    zeros = np.zeros(boosted.n_scores)
    votes = margin_votes(boosted.nodes, boosted.score, boosted.value)
    accepts = Domain.every(boosted.n_features, "float32")
    make_forest(boosted.nodes, votes, Readout(zeros, zeros, None), accepts)


def _whole(values: Any) -> Ints:
    array = np.asarray(values)
    check_intact(
        array.ndim == 1 and (array.dtype.kind in "biu" or not array.size), "an index is odd"
    )
    return array.astype(np.int64)


def _joined(trees: list[Any], key: str) -> Array:
    return np.concatenate([np.asarray(tree[key], np.float64) for tree in trees])


def _joined_whole(trees: list[Any], key: str) -> Ints:
    return np.concatenate([_whole(tree.get(key, ())) for tree in trees])


def _tree_sizes(model: dict[str, Any], n_features: int) -> Ints:
    trees = model["trees"]
    check_intact(int(model["gbtree_model_param"]["num_trees"]) == len(trees), "trees are missing")
    sizes = np.array([int(tree["tree_param"]["num_nodes"]) for tree in trees])
    for number, (tree, size) in enumerate(zip(trees, sizes, strict=True)):
        lengths = {len(tree[key]) for key in [*_PER_NODE, "split_type"] if key in tree}
        whole = size > 0 and lengths == {size} and all(key in tree for key in _PER_NODE)
        fits = tree["id"] == number and 0 <= int(tree["tree_param"]["num_feature"]) <= n_features
        check_intact(whole and fits, f"tree {number} is cut short or out of place")
    return sizes


def _round_start(model: dict[str, Any], n_scores: int) -> Ints:
    parallel, count = (
        int(model["gbtree_model_param"].get("num_parallel_tree", 1)),
        len(model["trees"]),
    )
    check_intact(0 < parallel <= count, "num_parallel_tree is out of range")
    start = _whole(model.get("iteration_indptr", np.arange(0, count + 1, parallel * n_scores)))
    ordered = (
        len(start) > 1 and start[0] == 0 and start[-1] == count and np.all(np.diff(start) >= 0)
    )
    check_intact(ordered, "the rounds do not match the trees")
    return start


def _nodes(trees: list[Any], sizes: Ints, thresholds: Floats, n_features: int) -> Nodes:
    keys = "left_children", "right_children", "split_indices", "default_left", "parents"
    left, right, feature, nan_left, parent = (_joined_whole(trees, key) for key in keys)
    nodes = stack_trees(sizes, left, right, feature, nan_left != 0, thresholds)
    inner, size = left != LEAF, np.repeat(sizes, sizes)
    # Prediction takes the node after the left child for the right one.
    children = np.where(inner, (left > 0) & (right == left + 1) & (right < size), right == LEAF)
    parents = np.where(
        nodes.node_id == 0, np.isin(parent, (-1, _NO_PARENT)), (parent >= 0) & (parent < size)
    )
    check_intact(children.all() and parents.all(), "a node's children or parent are out of place")
    check_intact(np.all(~inner | ((feature >= 0) & (feature < n_features))), "a feature is unknown")
    kinds = _joined_whole(trees, "split_type")
    check_intact(len(kinds) in (0, len(left)) and np.isin(kinds, (0, 1)).all(), "a test is unknown")
    categorical = kinds == 1 if len(kinds) else np.zeros(len(left), bool)
    owner, members = _categories(trees, nodes.roots, categorical)
    low, high = truncating_to(members, "float32")
    nodes = nodes._replace(cuts=below(thresholds, "float32"))
    return with_sets(nodes, categorical, False, (owner, np.maximum(low, 0), high), "float32")


def _categories(trees: list[Any], roots: Ints, categorical: Bools) -> tuple[Ints, Ints]:
    """Each category that some node sends right, and that node."""
    keys = "categories_nodes", "categories_segments", "categories_sizes", "categories"
    tested, segment, size, members = (_joined_whole(trees, key) for key in keys)
    counts = [[len(tree.get(key, ())) for tree in trees] for key in keys]
    check_intact(counts[0] == counts[1] == counts[2], "a set of categories is missing")
    tested = tested + np.repeat(roots, counts[0])
    segment = segment + np.repeat(starts_of(counts[3])[:-1], counts[0])
    check_intact(
        np.array_equal(tested, np.flatnonzero(categorical))
        and np.array_equal(np.searchsorted(tested, roots), starts_of(counts[0])[:-1])
        and np.all((size > 0) & (size <= len(members)))
        and np.array_equal(np.append(segment, len(members)), starts_of(size))
        and np.array_equal(starts_of(size)[starts_of(counts[0])], starts_of(counts[3]))
        and np.all((members >= 0) & (members <= _MAX_CATEGORY)),
        "a set of categories is out of place",
    )
    if len(size):  # XGBoost keeps a bit for every category up to each node's largest
        check_bytes(np.maximum.reduceat(members, starts_of(size)[:-1]).sum() // 8)
    packed = np.unique(np.repeat(tested, size) * (_MAX_CATEGORY + 1) + members)
    return packed // (_MAX_CATEGORY + 1), packed % (_MAX_CATEGORY + 1)
