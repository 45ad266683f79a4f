"""HistGradientBoosting, which compares in float64 and recodes its categorical columns."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from forest_encodings import floats
from forest_encodings.arrays import Array, Bools, Floats, Ints, starts_of
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Nodes, make_forest
from verifier.readers.limits import check_intact
from verifier.readers.margins import margin_votes
from verifier.readers.scikit_learn.boosting import ABOVE_ZERO, margin_readout
from verifier.readers.scikit_learn.categories import category_lists
from verifier.readers.scikit_learn.trees import (
    class_labels,
    estimator_source,
    feature_count,
    feature_names,
    predict_quietly,
)
from verifier.readers.source import Source
from verifier.readers.splits import stack_trees, with_sets

_CODES = 256


def open_histogram_boosting(estimator: Any) -> Source:
    """Trees are numbered iteration by iteration, then by class."""
    classes = class_labels(estimator)
    if classes is None and type(estimator._loss.link).__name__ != "IdentityLink":
        raise InputError(
            f"loss={estimator.loss!r} predicts through a log link, not a sum of leaves; "
            "such regressors are not supported"
        )
    start = np.ravel(estimator._baseline_prediction)
    stages = estimator._predictors
    check_intact(stages and all(len(stage) == len(start) for stage in stages), "trees are missing")
    trees = [one for stage in stages for one in stage]
    records = np.concatenate([one.nodes for one in trees])
    sizes = np.array([len(one.nodes) for one in trees])
    check_intact(sizes.all() and start.dtype == np.float64, "a tree or the baseline is missing")
    nodes = stack_trees(
        sizes,
        np.where(records["is_leaf"], LEAF, records["left"].astype(np.int64)),
        records["right"].astype(np.int64),
        np.where(records["is_leaf"], 0, records["feature_idx"]),
        records["missing_go_to_left"] != 0,
        records["num_threshold"],
    )
    tree = np.repeat(np.arange(len(trees)), sizes)
    accepts = Domain.every(feature_count(estimator), "float64", missing=True, infinite=True)
    categorical = (records["is_categorical"] != 0) & (nodes.left != LEAF)
    if estimator._preprocessor is None:
        check_intact(not categorical.any(), "a tree tests categories that the model lacks")
    else:
        bitsets = _bitsets(trees, tree[categorical], records["bitset_idx"][categorical])
        nodes, accepts = _with_categories(estimator, nodes, accepts, categorical, bitsets)
    votes = margin_votes(nodes, tree % len(start), records["value"])
    readout = margin_readout(start, classes, cut=ABOVE_ZERO)
    forest = make_forest(nodes, votes, readout, accepts, feature_names(estimator))
    return replace(estimator_source(estimator, forest), predict=partial(_predict, estimator))


def _predict(estimator: Any, rows: Floats) -> Array:
    estimator = copy.copy(estimator)
    vars(estimator).pop("_raw_predict", None)  # early stopping leaves a copy of this method behind
    with threadpool_limits(1, "openmp"):
        return predict_quietly(estimator, rows)


def _bitsets(trees: list[Any], tree: Ints, index: Ints) -> Bools:
    """For each categorical node, the codes that it sends left."""
    tables = [one.raw_left_cat_bitsets for one in trees]
    start = starts_of([len(table) for table in tables])
    check_intact(np.all(index < np.diff(start)[tree]), "a set of categories is missing")
    return _unpacked(np.concatenate(tables)[start[tree] + index])


def _unpacked(words: Array) -> Bools:
    octets = np.ascontiguousarray(words, dtype="<u4").view(np.uint8)
    bits = np.unpackbits(octets, axis=1, bitorder="little")
    check_intact(bits.shape[1] == _CODES, "a set of categories is cut short")
    return bits.astype(bool)


def _with_categories(
    estimator: Any, nodes: Nodes, accepts: Domain, categorical: Bools, goes_left: Bools
) -> tuple[Nodes, Domain]:
    """The trees see the categorical columns first, as codes; any other value there is NaN."""
    is_category = np.asarray(estimator.is_categorical_, bool)
    values = _category_values(estimator)
    inner = nodes.left != LEAF
    check_intact(
        len(is_category) == accepts.n_features
        and np.all((nodes.feature >= 0) & (nodes.feature < accepts.n_features))
        and np.array_equal(categorical, inner & (nodes.feature < len(values))),
        "a test does not fit its column",
    )
    tested = np.flatnonzero(categorical)
    column = nodes.feature[tested]
    known, known_row = estimator._bin_mapper.make_known_categories_bitsets()
    goes_right = _unpacked(known)[known_row[column]] & ~goes_left
    leaves_missing_side = np.where(nodes.nan_left[tested, None], goes_right, goes_left)
    row, code = np.nonzero(leaves_missing_side & ~np.isnan(values)[column])
    members = values[column[row], code]
    nodes = with_sets(
        nodes, categorical, ~nodes.nan_left, (tested[row], members, members), "float64"
    )
    source = np.argsort(~is_category, kind="stable")
    high = np.where(is_category, floats.largest("float64"), np.inf)
    return nodes._replace(feature=source[nodes.feature]), replace(accepts, low=-high, high=high)


def _category_values(estimator: Any) -> Floats:
    """The number behind each code of each categorical column; NaN for unused codes."""
    lists = category_lists(estimator, "encoder")
    values = np.full((len(lists), _CODES), np.nan)
    for row, categories in zip(values, lists, strict=True):
        row[: len(categories)] = categories
    return values
