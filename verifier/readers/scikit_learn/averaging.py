"""Single trees, forests and bagging: the mean of the leaves, in tree order."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from forest_encodings.arrays import Array, Floats, Ints, starts_of
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Forest, Nodes
from forest_encodings.readout import Readout
from verifier.readers.limits import check_intact
from verifier.readers.scikit_learn.categories import has_categories, with_category_tests
from verifier.readers.scikit_learn.trees import (
    admitting_nan,
    class_labels,
    estimator_source,
    float32_forest,
    leaf_table,
    member_trees,
    stacked_nodes,
    stacked_votes,
)
from verifier.readers.source import Source


def open_averaging(estimator: Any, *, hard: bool) -> Source:
    if getattr(estimator, "n_outputs_", 1) != 1:
        name = type(estimator).__name__
        raise InputError(f"this {name} has several outputs; train one model per output")
    members = getattr(estimator, "estimators_", [estimator])
    trees, classes = member_trees(estimator, members), class_labels(estimator)
    hard = hard and classes is not None
    n_scores = 1 if classes is None else len(classes)
    bagged = hasattr(estimator, "estimators_features_")
    nodes = stacked_nodes(trees)
    if bagged:
        nodes = _on_all_columns(estimator, nodes)
    tables = (_leaves(member, n_scores, bagged and classes is not None, hard) for member in members)
    zeros = np.zeros(n_scores)
    readout = Readout(zeros, zeros, classes, divisor=1.0 if hard else float(len(trees)))
    forest = float32_forest(estimator, nodes, stacked_votes(trees, tables), readout)
    if bagged:
        forest = _bagging_domain(estimator, admitting_nan(forest, estimator))
    else:
        width = estimator.n_features_in_
        check_intact(all(m.n_features_in_ == width for m in members), "a tree has other features")
        forest = admitting_nan(forest, estimator if has_categories(estimator) else members[0])
    source = with_category_tests(estimator_source(estimator, forest), estimator, members)
    return replace(
        source,
        predict=partial(_majority, estimator) if hard and len(members) > 1 else source.predict,
        threaded=getattr(estimator, "n_jobs", None) not in (None, 1),
        hard_votes=hard,
    )


def _leaves(member: Any, n_scores: int, own_classes: bool, hard: bool) -> tuple[Ints, Floats]:
    """With `own_classes`, the member may have seen only some of the model's."""
    leaves, table = leaf_table(member.tree_, len(member.classes_) if own_classes else n_scores)
    if hard:
        table = (table.argmax(axis=1)[:, None] == np.arange(table.shape[1])).astype(float)
    if table.shape[1] == n_scores:
        return leaves, table
    wide = np.zeros((len(leaves), n_scores))
    wide[:, member.classes_] = table
    return leaves, wide


def _on_all_columns(bagging: Any, nodes: Nodes) -> Nodes:
    """Each member numbers the columns that it was given from 0."""
    given = bagging.estimators_features_
    check_intact(len(given) == len(nodes.roots) == bagging.n_estimators, "members are missing")
    start = starts_of([len(columns) for columns in given])
    tree = np.cumsum(nodes.node_id == 0) - 1
    feature = np.where(nodes.left == LEAF, 0, nodes.feature)
    inside = (feature >= 0) & (feature < np.diff(start)[tree])
    check_intact(inside.all(), "a tree tests a column that it was not given")
    return nodes._replace(feature=np.concatenate(given)[start[tree] + feature])


def _bagging_domain(bagging: Any, forest: Forest) -> Forest:
    """Only the members check the input, so a column that none of them gets may hold anything."""
    accepts = forest.accepts
    unused = np.ones(accepts.n_features, bool)
    unused[np.concatenate(bagging.estimators_features_)] = False
    high = np.where(unused, np.inf, accepts.high)
    accepts = replace(accepts, low=-high, high=high, missing=accepts.missing | unused)
    return replace(forest, accepts=accepts)


def _majority(forest: Any, rows: Floats) -> Array:
    """The paper's forest, from the library's own trees. A tie goes to the first class."""
    counts = np.zeros((len(rows), len(forest.classes_)), np.int64)
    with warnings.catch_warnings(action="ignore"):
        for labels in _member_labels(forest, rows):
            counts[np.arange(len(rows)), labels.astype(np.int64)] += 1
    return np.asarray(forest.classes_[counts.argmax(axis=1)])


def _member_labels(forest: Any, rows: Floats) -> Iterator[Array]:
    if hasattr(forest, "estimators_features_"):
        pairs = zip(forest.estimators_, forest.estimators_features_, strict=True)
        return (member.predict(rows[:, columns]) for member, columns in pairs)
    recoded = forest._validate_X_predict(rows)
    return (member.predict(recoded, check_input=False) for member in forest.estimators_)
