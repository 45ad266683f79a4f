import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.linear_model import LogisticRegression

from forest_encodings import evaluate
from forest_encodings.errors import InputError
from readers.agreement import (
    CATEGORICAL,
    assert_accepts_exactly,
    assert_agrees,
    assert_same_scores,
    class_counts,
    seeds,
    training_data,
)
from verifier.readers.opening import open_model

few = settings(max_examples=6)
LABELS = [np.arange(4), np.array([7, -3, 0, 99]), np.array(["b", "a", "", "é"]), np.arange(4.0)]
AVERAGING = {
    "tree": tree.DecisionTreeClassifier,
    "extra tree": tree.ExtraTreeClassifier,
    "forest": lambda **given: ensemble.RandomForestClassifier(4, **given),
    "extra trees": lambda **given: ensemble.ExtraTreesClassifier(4, **given),
    "bagging": lambda random_state, **given: ensemble.BaggingClassifier(
        tree.DecisionTreeClassifier(**given),
        4,
        max_features=3,
        bootstrap_features=True,
        random_state=random_state,
    ),
}


@pytest.mark.parametrize("kind", AVERAGING)
@few
@given(seeds, class_counts, st.sampled_from(LABELS), st.booleans(), st.sampled_from([2, None]))
def test_averaging_classifiers(kind, seed, n_classes, labels, missing, depth):
    rows, target = training_data(seed, n_classes, missing=missing)
    weights = "balanced" if seed % 2 else None
    model = AVERAGING[kind](max_depth=depth, class_weight=weights, random_state=seed)
    model.fit(rows, labels[target])
    assert not assert_agrees(model, seed).hard_votes
    assert assert_agrees(model, seed, "hard").hard_votes
    assert_same_scores(model, model.predict_proba, seed)


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeRegressor(),
        ensemble.RandomForestRegressor(3),
        ensemble.ExtraTreesRegressor(3),
        ensemble.BaggingRegressor(n_estimators=3, max_features=2),
        ensemble.GradientBoostingRegressor(n_estimators=4),
        ensemble.GradientBoostingRegressor(n_estimators=4, loss="huber", init="zero"),
        ensemble.HistGradientBoostingRegressor(max_iter=4, categorical_features=[CATEGORICAL]),
    ],
    ids=repr,
)
@settings(max_examples=3)
@given(seeds)
def test_regressors(model, seed):
    model.set_params(random_state=seed).fit(*training_data(seed, 0))
    assert assert_agrees(model, seed, "hard").read("float32").readout.classes is None


@few
@given(seeds, class_counts)
def test_adaboost(seed, n_classes):
    rows, target = training_data(seed, n_classes)
    member = tree.DecisionTreeClassifier(max_depth=2)
    model = ensemble.AdaBoostClassifier(member, n_estimators=5, random_state=seed)
    assert_agrees(model.fit(rows, LABELS[2][target]), seed)
    half = 2 if n_classes == 2 else 1
    assert_same_scores(model, lambda rows: model.decision_function(rows) / half, seed)


@few
@given(seeds, class_counts, st.sampled_from([None, "zero"]))
def test_gradient_boosting(seed, n_classes, init):
    loss = "exponential" if n_classes == 2 and seed % 2 else "log_loss"
    model = ensemble.GradientBoostingClassifier(n_estimators=4, init=init, loss=loss)
    assert_agrees(model.fit(*training_data(seed, n_classes)), seed)
    assert_same_scores(model, model.decision_function, seed)


@few
@given(seeds, class_counts, st.booleans(), st.sampled_from([None, 1.0, 0.1, -300.0]))
def test_histogram_boosting(seed, n_classes, missing, spacing):
    rows, target = training_data(seed, n_classes, missing=missing)
    rows[:, CATEGORICAL] *= spacing or 1
    model = ensemble.HistGradientBoostingClassifier(
        max_iter=3, min_samples_leaf=4, categorical_features=spacing and [CATEGORICAL]
    )
    assert_agrees(model.fit(rows, target), seed)
    assert_same_scores(model, model.decision_function, seed)


@pytest.mark.parametrize(
    ("model", "label"),
    [
        (ensemble.GradientBoostingClassifier(n_estimators=1), 1),
        (ensemble.HistGradientBoostingClassifier(max_iter=1), 0),
        (tree.DecisionTreeClassifier(), 0),
    ],
    ids=repr,
)
def test_one_leaf_with_tied_classes(model, label):
    forest = assert_agrees(model.fit(np.zeros((4, 2)), [0, 1, 0, 1])).read("float32")
    assert forest.n_nodes == 1
    assert evaluate.predict(forest, np.zeros((1, 2))).tolist() == [label]


def test_one_class():
    rows, _ = training_data(0)
    assert_agrees(ensemble.RandomForestClassifier(2).fit(rows, ["only"] * len(rows)))


def test_tree_thousands_of_levels_deep():
    model = tree.DecisionTreeClassifier().fit(np.arange(2500.0)[:, None], np.arange(2500) % 2)
    assert model.get_depth() > 2000
    assert_agrees(model, count=50)


def test_bagging_member_that_missed_a_class():
    class Unweighted(tree.DecisionTreeClassifier):  # bagging then passes only the drawn rows
        def fit(self, rows, target):
            return super().fit(rows, target)

    model = ensemble.BaggingClassifier(Unweighted(), 6, max_samples=4, random_state=0)
    model.fit(*training_data(0, 4))
    for member in model.estimators_:
        member.__class__ = tree.DecisionTreeClassifier
    assert any(len(member.classes_) < 4 for member in model.estimators_)
    assert_same_scores(model, model.predict_proba)
    assert_agrees(model, vote="hard")


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(2),
        ensemble.ExtraTreesClassifier(2),
        ensemble.BaggingClassifier(n_estimators=1, max_features=2),
        ensemble.AdaBoostClassifier(n_estimators=2),
        ensemble.GradientBoostingClassifier(n_estimators=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2, categorical_features=[CATEGORICAL]),
    ],
    ids=repr,
)
def test_accepted_inputs(model):
    assert_accepts_exactly(open_model(model.fit(*training_data(0))))


def test_names_threads_and_node_ids():
    rows, target = training_data(0)
    model = ensemble.RandomForestClassifier(2, max_leaf_nodes=6, n_jobs=2, random_state=0)
    source = assert_agrees(model.fit(pd.DataFrame(rows, columns=list("abcd")), target))
    forest = source.read("float64")
    assert source.threaded
    assert forest.feature_names == tuple("abcd")
    reached = forest.node_id[evaluate.reached_leaves(forest, rows)]
    np.testing.assert_array_equal(reached, model.apply(pd.DataFrame(rows, columns=list("abcd"))))


ROWS, TARGET = training_data(0)


class Subclass(tree.DecisionTreeClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (ensemble.RandomForestClassifier(), None, "not fitted"),
        (ensemble.HistGradientBoostingClassifier(), None, "not fitted"),
        (tree.DecisionTreeClassifier(), np.c_[TARGET, TARGET], "several outputs"),
        (LogisticRegression(max_iter=999), TARGET, "LogisticRegression is not a supported"),
        (Subclass(), TARGET, "Subclass is not a supported"),
        (ensemble.AdaBoostRegressor(n_estimators=2), TARGET, "weighted median"),
        (ensemble.HistGradientBoostingRegressor("poisson", max_iter=1), TARGET, "log link"),
        (
            ensemble.BaggingClassifier(ensemble.ExtraTreesClassifier(1), 1),
            TARGET,
            "over ExtraTreesClassifier",
        ),
        (
            ensemble.GradientBoostingRegressor(init=tree.ExtraTreeRegressor(), n_estimators=1),
            TARGET,
            "not constant",
        ),
    ],
)
def test_refusals(model, target, message):
    with pytest.raises(InputError, match=message):
        open_model(model if target is None else model.fit(ROWS, target))


def test_text_categories_are_refused():
    frame = pd.DataFrame({"colour": pd.Categorical(np.where(TARGET, "red", "blue"))})
    with pytest.raises(InputError, match="not plain numbers"):
        open_model(ensemble.HistGradientBoostingClassifier(max_iter=1).fit(frame, TARGET))


@pytest.mark.parametrize(
    ("field", "value"), [("left_child", 0), ("right_child", 10**6), ("feature", 4), ("feature", -1)]
)
def test_damaged_nodes_are_refused(field, value):
    model = tree.DecisionTreeClassifier(max_depth=2).fit(ROWS, TARGET)
    model.tree_.__getstate__()["nodes"][field][0] = value
    with pytest.raises(InputError, match="damaged"):
        open_model(model)
