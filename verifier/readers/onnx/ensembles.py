"""The three tree operators: their sums, and the label that onnxruntime takes from them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, Bools, Floats, starts_of
from forest_encodings.floats import FloatType
from forest_encodings.forest import LEAF
from forest_encodings.readout import Votes
from verifier.readers.columns import Column, fold_nodes
from verifier.readers.limits import MAX_CLASSES, check_intact, check_size
from verifier.readers.onnx.branches import END, Branches, merge_chains, to_nodes, tree_of_each_node
from verifier.readers.onnx.decisions import Decision
from verifier.readers.onnx.scores import Block, Curve, Part, Share, Sum, Unmodelled
from verifier.readers.onnx.tensors import Tensor, feature_columns, row_of
from verifier.readers.onnx.tree_attributes import (
    Weights,
    numbers,
    read_indexed,
    read_listed,
)

_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")


class _Ensemble(NamedTuple):
    sums: list[Sum]
    weights: Weights
    branches: Branches

    def always_reaches(self, entries: Bools | slice) -> bool:
        """Whether some tree has one of these weights at each of its leaves."""
        block = self.sums[0].parts[0].block
        bare = (block.nodes.left == LEAF) & (block.tree >= 0)
        bare[self.weights.leaf[entries]] = False
        return len(np.unique(block.tree[bare])) < len(block.nodes.roots)


def classifier(rows: Tensor, **attributes: Any) -> tuple[Any, Any]:
    columns = feature_columns(rows)
    dtype = columns[0].dtype
    names = [name.decode() for name in attributes.get("classlabels_strings", ())]
    labels = np.array(names, object) if names else attributes["classlabels_int64s"]
    ensemble = _ensemble(columns, *read_listed(attributes, "class", dtype), len(labels))
    base, transform = (
        numbers(attributes, "base_values", dtype),
        attributes.get("post_transform", "NONE"),
    )
    check_intact(
        len(base) in (0, len(labels)) or len(base) < len(labels) == 2, "base_values is cut short"
    )
    if len(labels) == 1:
        raise Unmodelled("with one class, onnxruntime returns 0 or 1 in place of its label")
    label, scores = (_binary if len(labels) == 2 else _multiclass)(
        ensemble, labels, base, transform
    )
    return Tensor(row_of([label]).cells[0], 0), scores


def regressor(rows: Tensor, **attributes: Any) -> Tensor:
    columns = feature_columns(rows)
    dtype = columns[0].dtype
    ensemble = _ensemble(
        columns, *read_listed(attributes, "target", dtype), attributes["n_targets"]
    )
    # With one target, onnxruntime takes the threshold of a leaf that has no weight for its value.
    bare = ensemble.branches.mode == END
    bare[ensemble.weights.leaf] = False
    check_intact(not ensemble.branches.value[bare].any(), "a leaf has a threshold and no weight")
    base = numbers(attributes, "base_values", dtype)
    check_intact(len(base) in (0, len(ensemble.sums)), "base_values is cut short")
    settings = attributes.get("aggregate_function", "SUM"), attributes.get("post_transform", "NONE")
    return row_of([_as_float32(one) for one in _shifted(_aggregated(ensemble, *settings), base)])


def tree_ensemble(rows: Tensor, **attributes: Any) -> Tensor:
    columns = feature_columns(rows)
    ensemble = _ensemble(
        columns, *read_indexed(attributes, columns[0].dtype), attributes["n_targets"]
    )
    aggregate = dict(enumerate(_AGGREGATES))[attributes.get("aggregate_function", 1)]
    transform = dict(enumerate(_TRANSFORMS))[attributes.get("post_transform", 0)]
    return row_of(_aggregated(ensemble, aggregate, transform))


def block_of(branches: Branches, columns: Sequence[Column]) -> Block:
    feature = branches.feature[branches.mode != END]
    check_intact(np.all((feature >= 0) & (feature < len(columns))), "a tested feature is unknown")
    tree = tree_of_each_node(branches)
    return Block(fold_nodes(columns, to_nodes(branches, columns[0].dtype)), tree)


def _ensemble(
    columns: list[Column], branches: Branches, weights: Weights, n_targets: int
) -> _Ensemble:
    check_size(n_targets, MAX_CLASSES, "classes or targets")
    leaf, target, value = weights
    check_intact(np.all(branches.mode[leaf] == END), "a weight belongs to a node that is no leaf")
    check_intact(np.all((target >= 0) & (target < n_targets)), "a weight belongs to no class")
    check_intact(np.isfinite(value).all(), "a weight is not finite")
    order = np.argsort(leaf * n_targets + target, kind="stable")
    leaf, target, value = leaf[order], target[order], value[order]
    repeated = (leaf[1:] == leaf[:-1]) & (target[1:] == target[:-1])
    check_intact(not repeated.any(), "a leaf has two weights for one class")
    votes = Votes.from_entries(len(branches.mode), leaf, target, value)
    first = np.full(len(branches.mode), np.nan)
    runs = votes.start[:-1][np.diff(votes.start) > 0]
    first[leaf[runs]] = weights.value[np.minimum.reduceat(order, runs)]
    dtype: FloatType = columns[0].dtype
    block = block_of(merge_chains(branches, votes, first, dtype), columns)
    reached = np.flatnonzero(block.tree[leaf] >= 0)
    reached = reached[np.argsort(target[reached].astype(np.int16), kind="stable")]
    groups = np.split(reached, starts_of(np.bincount(target[reached], minlength=n_targets))[1:-1])
    sums = [Sum((Part(block, leaf[group], value[group]),), dtype) for group in groups]
    return _Ensemble(sums, weights, branches)


def _aggregated(ensemble: _Ensemble, aggregate: str, transform: str) -> list[Sum]:
    sums = ensemble.sums
    if aggregate not in ("SUM", "AVERAGE"):
        raise Unmodelled(f"the aggregate function {aggregate} is not a sum of leaves")
    # With one target, onnxruntime ignores these transforms.
    if transform not in (("NONE", "SOFTMAX", "LOGISTIC") if len(sums) == 1 else ("NONE",)):
        raise Unmodelled(f"the post_transform {transform} is not a sum of leaves")
    return [replace(one, divisor=one.n_trees if aggregate == "AVERAGE" else 1.0) for one in sums]


def _shifted(sums: list[Sum], base: Floats) -> list[Sum]:
    offsets = np.pad(base, (0, len(sums) - len(base))).tolist()
    return [replace(one, offset=offset) for one, offset in zip(sums, offsets, strict=True)]


def _as_float32(score: Any) -> Any:
    if score.dtype == "float32":
        return score
    return (score if isinstance(score, Curve) else Curve(score)).then("Cast", dtype="float32")


def _multiclass(
    ensemble: _Ensemble, labels: Array, base: Floats, transform: str
) -> tuple[Decision, Any]:
    sums, weights = _shifted(ensemble.sums, base), ensemble.weights
    # A skipped class would count as 0, which cannot win while some class is above 0.
    skips_absent = not (
        len(base)
        or (weights.value.min() >= 0 and ensemble.always_reaches(weights.value > 0))
        or all(ensemble.always_reaches(weights.target == target) for target in range(len(sums)))
    )
    if skips_absent and not ensemble.always_reaches(slice(None)):
        raise Unmodelled("some input may reach no weight at all, and then gets no defined label")
    label = Decision(tuple(sums), labels, skips_absent=skips_absent)
    if transform == "NONE":
        return label, row_of([_as_float32(one) for one in sums])
    if transform == "SOFTMAX" and sums[0].dtype == "float32":
        group = tuple(sums)
        return label, row_of([Share(group, index) for index in range(len(group))])
    return label, _unmodelled_scores(transform)


def _binary(
    ensemble: _Ensemble, labels: Array, base: Floats, transform: str
) -> tuple[Decision, Any]:
    """Never an argmax: one sum is compared with 0 or 0.5. See docs/models.md."""
    weights, (zeroth, first) = ensemble.weights, ensemble.sums
    used = np.unique(weights.target).tolist()
    positive = len(used) == 1 and weights.value.min() >= 0
    if used == [0]:
        margin, deciding = replace(zeroth, offset=float(base[0]) if len(base) else 0.0), 0
    else:
        margin, deciding = replace(zeroth, offset=float(base[1])) if len(base) == 2 else first, 1
    if (len(base) or len(used) == 2) and not ensemble.always_reaches(weights.target == deciding):
        raise Unmodelled(f"the rule for the label changes where no leaf weighs class {deciding}")
    if len(used) == 2 and labels.dtype != object:
        labels = np.arange(2)
    cut = float(floats.after(0.5 if positive else 0.0, margin.dtype))
    label = Decision((margin,), labels, cut=cut)
    pairs: dict[str, Callable[[Curve], list[Any]]] = {
        "NONE": lambda curve: [curve.then("From", float(positive)), margin],
        "LOGISTIC": lambda curve: [curve.then("From", 0.0).then("Sigmoid"), curve.then("Sigmoid")],
    }
    if used != [0] or len(base) == 2 or transform not in pairs:
        return label, _unmodelled_scores(transform)
    return label, row_of([_as_float32(score) for score in pairs[transform](Curve(margin))])


def _unmodelled_scores(transform: str) -> Unmodelled:
    return Unmodelled(
        f"the scores of this TreeEnsembleClassifier (post_transform {transform}) are used"
    )
