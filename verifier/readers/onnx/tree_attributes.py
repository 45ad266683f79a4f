"""The attributes of the tree operators, in the layouts of ai.onnx.ml 1 to 3 and of 5."""

from typing import Any, NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Floats, Ints, row_of_each_entry, starts_of
from forest_encodings.errors import InputError
from forest_encodings.floats import FloatType
from verifier.readers.limits import check_intact
from verifier.readers.onnx.branches import END, EQ, MEMBER, Branches
from verifier.readers.splits import truncating_to

Attributes = dict[str, Any]

_MODE_NAMES = b"BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ".split()
_MODES = {name: mode for mode, name in enumerate(_MODE_NAMES)} | {b"LEAF": END}
_NONE = np.zeros(0, np.int64)
# onnxruntime unrolls a set within these bounds into a chain of BRANCH_EQ. For any other set it
# truncates the input to a whole number.
_MAX_UNROLLED = 30


class Weights(NamedTuple):
    """In the file's order."""

    leaf: Ints
    target: Ints
    value: Floats


def numbers(attributes: Attributes, name: str, dtype: FloatType) -> Floats:
    """A list of floats, which may be given as a tensor of the operator's own type."""
    tensor = attributes.get(f"{name}_as_tensor")
    if tensor is None:
        return np.asarray(attributes.get(name, ()), np.float64)
    check_intact(name not in attributes and tensor.dtype == dtype, f"{name} has the wrong type")
    return np.ravel(tensor).astype(np.float64)


def read_listed(attributes: Attributes, prefix: str, dtype: FloatType) -> tuple[Branches, Weights]:
    """TreeEnsembleClassifier and TreeEnsembleRegressor: nodes are named by tree and id."""
    tree, node_id, feature, true, false = (
        attributes[f"nodes_{name}ids"]
        for name in ("tree", "node", "feature", "truenode", "falsenode")
    )
    unknown = set(attributes["nodes_modes"]) - set(_MODES)
    if unknown:
        raise InputError(f"the node mode {min(unknown)!r} is not supported; see docs/models.md")
    mode = np.fromiter(map(_MODES.__getitem__, attributes["nodes_modes"]), np.int8)
    value, nan_true = numbers(attributes, "nodes_values", dtype), _nan_flags(attributes, len(mode))
    _check_lengths(mode, tree, node_id, feature, true, false, value, nan_true)
    roots = np.flatnonzero(np.diff(tree, prepend=-1))
    check_intact(len(np.unique(tree[roots])) == len(roots), "a tree's nodes are not in one run")
    keys = _keys(tree, node_id)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    check_intact(np.all(keys[1:] != keys[:-1]), "two nodes have the same id")

    def position(trees: Ints, ids: Ints) -> Ints:
        wanted = _keys(trees, ids)
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        check_intact(np.array_equal(keys[found], wanted), "a child or a weight's node is missing")
        return order[found]

    true, false = (position(tree, np.where(mode == END, node_id, ids)) for ids in (true, false))
    trees, leaves, target = (
        attributes.get(f"{prefix}_{name}", _NONE) for name in ("treeids", "nodeids", "ids")
    )
    weight = numbers(attributes, f"{prefix}_weights", dtype)
    _check_lengths(trees, leaves, target, weight)
    branches = Branches(roots, mode, feature, value, true, false, nan_true, node_id)
    return branches, Weights(position(trees, leaves), target, weight)


def read_indexed(attributes: Attributes, dtype: FloatType) -> tuple[Branches, Weights]:
    """TreeEnsemble: tests and leaves are in separate lists. Leaf `i` gets the id `-1 - i`."""
    mode, value, weight = (
        attributes[name] for name in ("nodes_modes", "nodes_splits", "leaf_weights")
    )
    check_intact(value.dtype == weight.dtype == dtype, "the thresholds have the wrong type")
    feature, roots, target = (
        attributes[n] for n in ("nodes_featureids", "tree_roots", "leaf_targetids")
    )
    children = [attributes[f"nodes_{side}nodeids"] for side in ("true", "false")]
    are_leaves = [attributes[f"nodes_{side}leafs"] for side in ("true", "false")]
    nan_true = _nan_flags(attributes, len(mode))
    _check_lengths(mode, value, feature, nan_true, *children, *are_leaves)
    _check_lengths(weight, target)
    _check_lengths(roots)
    child, is_leaf = np.concatenate(children), np.concatenate(are_leaves) != 0
    check_intact(
        np.all((mode >= 0) & (mode <= MEMBER))
        and np.all((child >= 0) & (child < np.where(is_leaf, len(weight), len(mode))))
        and np.all((roots >= 0) & (roots < len(mode))),
        "a mode, child or root is out of range",
    )
    _check_lone_leaves(roots, child.reshape(2, -1), is_leaf.reshape(2, -1), target, weight)
    leaves = child[is_leaf]  # a node for each mention, since tests may share a leaf
    child[is_leaf] = len(mode) + np.arange(len(leaves))
    true, false = child.reshape(2, -1)
    tests = mode.astype(np.int8), feature, value.astype(np.float64), true, false, nan_true
    fillers = END, 0, 0, 0, 0, False
    mode, feature, value, true, false, nan_true = (
        np.pad(field, (0, len(leaves)), constant_values=filler)
        for field, filler in zip(tests, fillers, strict=True)
    )
    node_id = np.concatenate([np.arange(len(tests[0])), -1 - leaves])
    branches = Branches(roots, mode, feature, value, true, false, nan_true, node_id)
    members = np.ravel(attributes.get("membership_values", ())).astype(np.float64)
    weights = Weights(
        np.flatnonzero(mode == END), target[leaves], weight[leaves].astype(np.float64)
    )
    return _with_members(branches, members, dtype), weights


def _check_lone_leaves(
    roots: Ints, child: Ints, is_leaf: Array, target: Ints, weight: Floats
) -> None:
    """A root with one leaf on both sides is taken for a leaf, whose number may be the root's."""
    lone = roots[is_leaf[:, roots].all(axis=0) & (child[0, roots] == child[1, roots])]
    named = child[0, lone]
    if np.any(lone >= len(weight)) or np.any(
        (weight[lone] != weight[named]) | (target[lone] != target[named])
    ):
        raise InputError(
            "onnxruntime may read the wrong leaf for a tree that is a single leaf; "
            "give that tree's root two leaves of equal weight"
        )


def _with_members(branches: Branches, listed: Floats, dtype: FloatType) -> Branches:
    """`listed` holds each MEMBER node's set, and a NaN after each."""
    tests = np.flatnonzero(branches.mode == MEMBER)
    if len(tests) == 0:
        return branches
    gaps = np.isnan(listed)
    sizes = np.bincount(np.cumsum(gaps)[~gaps], minlength=len(tests))
    check_intact(len(sizes) == len(tests) and sizes.all(), "the sets do not match their nodes")
    members, row = listed[~gaps], row_of_each_entry(starts_of(sizes))
    outside = np.bincount(row, (members < 0) | (members > _MAX_UNROLLED)) > 0
    large = (outside | (sizes > _MAX_UNROLLED))[row]
    if np.any(large & ((members != np.floor(members)) | (np.abs(members) >= 2**24))):
        raise InputError("a large BRANCH_MEMBER set must hold whole numbers below 2**24")
    owner, whole = np.unique(np.stack([tests[row[large]], members[large].astype(np.int64)]), axis=1)
    branches = branches._replace(ranges=(owner, *truncating_to(whole, dtype)))
    return _unrolled(branches, tests[row[~large]], members[~large])


def _unrolled(branches: Branches, owner: Ints, members: Floats) -> Branches:
    """Each owner as a chain of EQ nodes, one per member."""
    later = np.diff(owner, prepend=-1) == 0
    copied = np.concatenate([np.arange(len(branches.mode)), owner[later]])
    mode, feature, value, true, false, nan_true, node_id = (
        field[copied] for field in branches[1:8]
    )
    link = np.where(later, len(branches.mode) + np.cumsum(later) - 1, owner)
    mode[link], value[link] = EQ, members
    false[link[:-1][later[1:]]] = link[later]
    tests = mode, feature, value, true, false, nan_true
    return Branches(branches.roots, *tests, node_id, branches.ranges)


def _nan_flags(attributes: Attributes, count: int) -> Array:
    flags = attributes.get("nodes_missing_value_tracks_true", _NONE)
    return np.asarray(flags == 1) if len(flags) else np.zeros(count, bool)


def _keys(tree: Ints, node_id: Ints) -> Ints:
    check_intact(np.all((tree | node_id) >> 31 == 0), "an id is out of range")
    return (tree << 31) | node_id


def _check_lengths(*lists: Array) -> None:
    shapes = {np.shape(one) for one in lists}
    check_intact(shapes == {(len(lists[0]),)} and len(lists[0]), "a list is empty or cut short")
