"""AdaBoost and GradientBoosting."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from forest_encodings import floats
from forest_encodings.arrays import Array, Floats, Ints
from forest_encodings.errors import InputError
from forest_encodings.readout import Readout
from verifier.readers.limits import check_intact
from verifier.readers.margins import margin_votes
from verifier.readers.scikit_learn.categories import with_category_tests
from verifier.readers.scikit_learn.trees import (
    admitting_nan,
    class_labels,
    estimator_source,
    feature_count,
    float32_forest,
    leaf_table,
    member_trees,
    stacked_nodes,
    stacked_votes,
)
from verifier.readers.source import Source

ABOVE_ZERO = float(floats.after(0.0, "float64"))


def open_adaboost(estimator: Any) -> Source:
    members, weights = estimator.estimators_, estimator.estimator_weights_
    trees, classes = member_trees(estimator, members), class_labels(estimator)
    assert classes is not None
    check_intact(
        all(m.n_features_in_ == estimator.n_features_in_ for m in members), "a tree differs"
    )
    # With two classes the scores are each other's negatives, so the second says it all.
    scored = classes[1:] if len(classes) == 2 else classes

    def table(member: Any, weight: float) -> tuple[Ints, Floats]:
        leaves, shares = leaf_table(member.tree_, len(member.classes_))
        against = -1 / max(len(classes) - 1, 1) * weight
        return leaves, np.where(
            member.classes_[shares.argmax(axis=1), None] == scored, weight, against
        )

    zeros = np.zeros(len(scored))
    cut = ABOVE_ZERO if len(classes) == 2 else None
    readout = Readout(zeros, zeros, classes, divisor=float(weights.sum()), cut=cut)
    votes = stacked_votes(trees, map(table, members, weights))
    forest = float32_forest(estimator, stacked_nodes(trees), votes, readout)
    source = estimator_source(estimator, admitting_nan(forest, estimator))
    return with_category_tests(source, estimator, members)


def open_gradient_boosting(estimator: Any) -> Source:
    """Trees are numbered stage by stage, as in `estimators_.ravel()`."""
    trees = member_trees(estimator, estimator.estimators_.ravel())
    check_intact(all(one.value.shape[2] == 1 for one in trees), "a leaf has several values")
    start = _initial_scores(estimator)
    check_intact(estimator.estimators_.shape[1:] == start.shape, "a stage lacks trees")
    nodes = stacked_nodes(trees)
    score = np.repeat(np.arange(len(trees)) % len(start), [one.node_count for one in trees])
    value = float(estimator.learning_rate) * np.concatenate([one.value[:, 0, 0] for one in trees])
    readout = margin_readout(start, class_labels(estimator), cut=0.0)
    forest = float32_forest(estimator, nodes, margin_votes(nodes, score, value), readout)
    return estimator_source(estimator, admitting_nan(forest, estimator))


def margin_readout(start: Floats, classes: Array | None, *, cut: float) -> Readout:
    """The largest margin wins; a single one is compared with `cut`."""
    if classes is not None and len(classes) == 1:
        raise InputError("this boosted model saw only one class; train it on two or more")
    expected = 1 if classes is None or len(classes) == 2 else len(classes)
    check_intact(len(start) == expected, "the scores do not match the classes")
    binary = classes is not None and len(classes) == 2
    return Readout(start, np.zeros(len(start)), classes, cut=cut if binary else None)


def _initial_scores(estimator: Any) -> Floats:
    init = estimator.init_
    constant = type(init) in (str, DummyRegressor) or (
        type(init) is DummyClassifier and init.strategy not in ("stratified", "uniform")
    )
    if not constant:
        raise InputError(
            f"the initial score comes from init={type(init).__name__}, which is not constant; "
            "train with the default init"
        )
    row = np.zeros((1, feature_count(estimator)), np.float32)
    return np.asarray(estimator._raw_predict_init(row)[0], np.float64)
