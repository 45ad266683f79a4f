"""Single trees, random forests and extra trees: the mean of the leaves, in tree order."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from forest_encodings.arrays import Array, Floats, starts_of
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, make_forest
from forest_encodings.readout import Readout, Votes
from verifier.readers.scikit_learn.trees import (
    feature_names,
    predict_quietly,
    stacked_nodes,
    takes_nan,
)
from verifier.readers.source import Source, native_first


def open_averaging(estimator: Any, *, hard: bool) -> Source:
    members = getattr(estimator, "estimators_", [estimator])
    classes = getattr(estimator, "classes_", None)
    hard = hard and classes is not None
    n_scores = 1 if classes is None else len(classes)
    trees = [member.tree_ for member in members]
    nodes = stacked_nodes(trees)
    zeros = np.zeros(n_scores)
    readout = Readout(zeros, zeros, classes, divisor=1.0 if hard else float(len(trees)))
    every = partial(Domain.every, estimator.n_features_in_, "float32")
    votes = _leaf_votes(trees, n_scores, hard)
    forest = make_forest(nodes, votes, readout, every(), feature_names(estimator))
    forest = replace(forest, accepts=every(missing=takes_nan(members[0])))
    count_votes = hard and len(members) > 1
    return Source(
        kind=type(estimator).__name__,
        dtypes=native_first("float32"),
        read=forest.before_cast,
        predict=partial(_majority if count_votes else predict_quietly, estimator),
        threaded=getattr(estimator, "n_jobs", None) not in (None, 1),
        hard_votes=hard,
    )


def _leaf_votes(trees: list[Any], n_scores: int, hard: bool) -> Votes:
    """Made tree by tree, since one dense table of many classes would dwarf the forest."""
    sizes, scores, values = [], [], []
    for tree in trees:
        if tree.value.shape[1:] != (1, n_scores):
            raise InputError("a tree's classes are not the model's; the model is damaged")
        leaves = np.flatnonzero(tree.children_left == LEAF)
        table = tree.value[leaves, 0]
        if hard:
            table = (table.argmax(axis=1)[:, None] == np.arange(n_scores)).astype(float)
        row, score = np.nonzero(table)
        sizes.append(np.bincount(leaves[row], minlength=tree.node_count))
        scores.append(score.astype(np.int32))
        values.append(table[row, score])
    return Votes(starts_of(np.concatenate(sizes)), np.concatenate(scores), np.concatenate(values))


def _majority(forest: Any, rows: Floats) -> Array:
    """The paper's forest, from the library's own trees. A tie goes to the first class."""
    counts = np.zeros((len(rows), len(forest.classes_)), np.int64)
    for member in forest.estimators_:
        counts[np.arange(len(rows)), predict_quietly(member, rows).astype(np.int64)] += 1
    return np.asarray(forest.classes_[counts.argmax(axis=1)])
