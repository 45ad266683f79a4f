import copy
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from small_models import World
from verifier import InputError, assert_equivalent, convert, verify
from verifier.readers.opening import open_model
from versions import to_onnx

X, Y = datasets.make_classification(
    200, 4, n_informative=3, n_redundant=0, flip_y=0.1, random_state=0
)
X = X.astype(np.float32)


def forest(n_trees, **options):
    return RandomForestClassifier(n_trees, random_state=0, **options).fit(X, Y)


def export(model):
    return to_onnx(model, X[:1])


def onnx_output(model, row):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.ravel(session.run(None, {"X": np.array([row], np.float32)})[0])[0]


def test_a_nan_difference_does_not_hide_the_finite_proof():
    model = forest(11)
    result = verify(model, export(model))
    finite, missing = result.checks
    assert (finite.verdict, missing.verdict, result.verdict) == (
        "equivalent",
        "different",
        "different",
    )
    row = result.counterexample.input
    assert np.isnan(row).sum() == 1
    assert result.counterexample.labels == (
        model.predict([row])[0],
        onnx_output(export(model), row),
    )
    assert result.counterexample.cause.startswith("NaN routed differently: tree")


def test_tied_votes_are_settled_where_the_order_cannot_matter():
    assert verify(forest(10), export(forest(10)), finite=True).verdict == "equivalent"
    twenty = verify(forest(20), export(forest(20)), finite=True)
    assert twenty.counterexample.cause.startswith("tie rule")
    assert forest(20).predict_proba([twenty.counterexample.input]).tolist() == [[0.5, 0.5]]
    allowed = verify(forest(20), export(forest(20)), finite=True, allow_ties=True)
    assert (allowed.verdict, allowed.ok, allowed.counterexample) == (
        "equivalent_up_to_ties",
        True,
        None,
    )


def test_ties_that_depend_on_threads_are_not_called_equivalent():
    result = verify(forest(100), export(forest(100)), finite=True)
    assert (result.verdict, result.ok) == ("equivalent_up_to_ties", False)
    assert 0 < result.tie_bound < 1e-4


def test_allowing_ties_excuses_no_confident_model():
    one = DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])
    undecided = copy.deepcopy(one)
    undecided.tree_.value[:] = 0.5
    assert verify(one, undecided, allow_ties=True).verdict == "different"
    assert verify(undecided, one, allow_ties=True).verdict == "different"


def test_reordered_trees_prove_and_a_flipped_leaf_is_named():
    model = forest(31)
    other = copy.deepcopy(model)
    other.estimators_.reverse()
    assert_equivalent(model, other)
    tree = other.estimators_[3].tree_
    leaf = tree.compute_node_depths().argmax()
    tree.value[leaf] = 1 - tree.value[leaf]
    with pytest.raises(AssertionError, match=rf"changed leaf: tree 27, node {leaf} \(there tree 3"):
        assert_equivalent(model, other)


def test_a_rounded_threshold_is_found_near_a_real_row(tmp_path):
    model = forest(5)
    other = copy.deepcopy(model)
    for member in other.estimators_:
        member.tree_.threshold[:] = member.tree_.threshold.astype(np.float32)
    rows = pd.DataFrame(X, columns=["a", "b", "c", "=d"])
    result = verify(model, other, finite=True, like=rows)
    found = result.counterexample
    assert found.cause.startswith("threshold rounded")
    assert np.flatnonzero(X[found.row] != found.input).tolist() == list(found.changed)
    assert len(found.changed) <= 2
    result.save_counterexamples(tmp_path / "found.csv")
    assert (tmp_path / "found.csv").read_text().startswith("a,b,c,'=d")
    assert verify(model, other, data=tmp_path / "found.csv").counterexample.input == found.input


def test_a_changed_base_score_is_named():
    model = GradientBoostingClassifier(n_estimators=5, random_state=0).fit(X, Y)
    other = copy.deepcopy(model)
    other.init_.class_prior_ = np.array([0.3, 0.7])
    assert verify(model, other).counterexample.cause.startswith("base score")


def test_regressors_are_compared_within_a_tolerance():
    model = GradientBoostingRegressor(n_estimators=10, random_state=0).fit(X, X[:, 0] * X[:, 1])
    result = verify(model, export(model))
    assert result.verdict == "equivalent"
    assert 0 < result.tolerance < 1e-4
    strict = verify(model, export(model), tolerance=0).counterexample
    assert strict.labels == (
        model.predict([strict.input])[0],
        onnx_output(export(model), strict.input),
    )
    other = copy.deepcopy(model)
    other.estimators_[4, 0].tree_.value[-1] += 1.0  # worth 0.1 after the learning rate
    assert verify(model, other, tolerance=0.101).verdict == "equivalent"
    first, second = verify(model, other, tolerance=0.099).counterexample.labels
    assert second - first == pytest.approx(0.1)
    assert verify(model).tolerance == 0


def test_a_misread_model_gets_no_verdict():
    source = open_model(forest(3))
    newer = replace(source, predict=lambda rows: 1 - source.predict(rows))
    result = verify(newer, source)
    assert result.verdict == "unknown"
    assert "does not predict as we read it" in result.checks[0].reason


def test_labels_are_compared_by_value(tmp_path):
    def stump(labels):
        return DecisionTreeClassifier().fit([[0.0], [1.0]], labels)

    assert verify(stump(["a", "b"]), stump(["a", "c"])).counterexample.labels == ("b", "c")
    assert verify(stump([1, 2]), stump([1.0, 2.0]))
    with pytest.raises(InputError, match="share no label"):
        verify(stump(["a", "b"]), stump([0, 1]))
    model = XGBClassifier(n_estimators=3, n_jobs=1).fit(X, Y)
    model.save_model(tmp_path / "model.ubj")
    assert verify(model, tmp_path / "model.ubj")


def test_a_rounded_softmax_counts_as_a_tie():
    model = XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1).fit(X, Y + (X[:, 0] > 1))
    assert verify(model, copy.deepcopy(model)).verdict == "equivalent"
    assert verify(model, activation="heaviside", allow_ties=True)


def test_only_a_booster_is_matched_by_position():
    rows, labels = np.array([[0.0], [1.0]] * 20), np.array([0, 1] * 20)
    boosted = XGBClassifier(n_estimators=1, n_jobs=1).fit(rows, labels)
    shifted, domain = DecisionTreeClassifier().fit(rows, labels + 1), {"*": "binary"}
    found = verify(shifted, boosted, bounds=domain).counterexample
    assert found.labels[0] == found.labels[1] + 1
    by_position = verify(shifted, boosted.get_booster(), bounds=domain)
    assert by_position.verdict == "equivalent"
    assert "matched by position" in by_position.domain


def test_features_in_another_order_are_refused_however_they_are_spelled():
    rows = pd.DataFrame({"mean radius": [0.0, 1.0], "age": [1.0, 0.0]})
    swapped = rows.iloc[:, ::-1].rename(columns={"mean radius": "Mean_radius"})
    with pytest.raises(InputError, match="different orders"):
        verify(*(DecisionTreeClassifier().fit(table, [0, 1]) for table in (rows, swapped)))


@pytest.mark.filterwarnings("error")
def test_scores_that_may_overflow_are_refused_in_one_line():
    world = World(0, dtype="float64")
    forest = world.forest(world.readout(plain=True), leaves="pure", n_trees=3)
    huge = replace(forest, votes=forest.votes._replace(value=forest.votes.value * 1.7e308))
    with pytest.raises(InputError, match="may overflow"):
        verify(forest, convert(huge).network)
