import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from forest_encodings import evaluate
from forest_encodings.errors import InputError
from readers.agreement import (
    CATEGORICAL,
    assert_accepts_exactly,
    assert_agrees,
    seeds,
    training_data,
)
from verifier import distill, verify
from verifier.readers.opening import open_model
from versions import TREES_TAKE_CATEGORIES

pytestmark = pytest.mark.skipif(
    not TREES_TAKE_CATEGORIES,
    reason="trees take categories from scikit-learn 1.10 on, which needs Python 3.12",
)

MODELS = {
    "tree": tree.DecisionTreeClassifier,
    "extra tree": tree.ExtraTreeClassifier,
    "forest": lambda **given: ensemble.RandomForestClassifier(4, **given),
    "extra trees": lambda **given: ensemble.ExtraTreesClassifier(4, **given),
    "regressor": lambda **given: ensemble.RandomForestRegressor(3, **given),
    "bagging": lambda random_state, **given: ensemble.BaggingClassifier(
        tree.DecisionTreeClassifier(**given), 3, random_state=random_state
    ),
    # Each member takes the third of its own columns for the categorical one.
    "bagged columns": lambda random_state, **given: ensemble.BaggingClassifier(
        tree.ExtraTreeClassifier(**given),
        4,
        max_features=3,
        bootstrap_features=True,
        random_state=random_state,
    ),
    "pipeline": lambda **given: make_pipeline(MinMaxScaler(), tree.DecisionTreeClassifier(**given)),
    "adaboost": lambda random_state, **given: ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=2, **given), n_estimators=3, random_state=random_state
    ),
}


def fitted(kind, seed=0, spacing=37.0, *, missing=False, categories=8):
    rows, target = training_data(seed, missing=missing, n_rows=300, categories=categories)
    rows[:, CATEGORICAL] *= spacing
    model = MODELS[kind](categorical_features=[CATEGORICAL], random_state=seed)
    return model.fit(rows, target), rows


@pytest.mark.parametrize("kind", MODELS)
@settings(max_examples=6)
@given(seeds, st.sampled_from([1.0, 0.1, -300.0]), st.booleans(), st.sampled_from([2, 8, 70]))
def test_categories_are_routed_as_the_library_does(kind, seed, spacing, missing, categories):
    missing &= kind != "adaboost"
    model, rows = fitted(kind, seed, spacing, missing=missing, categories=categories)
    assert_agrees(model, seed, "hard")
    source = assert_agrees(model, seed)
    # Boundary rows come from our reading, so they could miss a category.
    for dtype in source.dtypes:
        own = rows.astype(dtype)
        np.testing.assert_array_equal(evaluate.predict(source.read(dtype), own), model.predict(own))


def test_hashed_tests_take_more_categories_than_a_bitset():
    model, rows = fitted("extra trees", categories=5000)
    rows[:, CATEGORICAL] = rows[::-1, CATEGORICAL]
    assert len(np.unique(rows[:, CATEGORICAL])) > 256
    forest = open_model(model).read("float64")
    np.testing.assert_array_equal(evaluate.predict(forest, rows), model.predict(rows))


@pytest.mark.parametrize("kind", ["tree", "forest", "bagged columns", "adaboost"])
def test_accepted_inputs(kind):
    assert_accepts_exactly(open_model(fitted(kind)[0]))


def test_models_that_differ_on_one_category_only():
    rows = np.repeat([[10.0], [20.0], [30.0], [np.nan]], 3, axis=0)
    one, other = (
        tree.DecisionTreeClassifier(categorical_features=[0]).fit(rows, np.repeat(labels, 3))
        for labels in ([1, 0, 0, 0], [1, 1, 0, 0])
    )
    assert verify(one, other).counterexample.input == (20.0,)


def test_a_saved_forest_is_proved_and_distilled(tmp_path):
    rows, target = training_data(0)
    frame = pd.DataFrame({"a": rows[:, 0], "b": pd.Categorical(rows[:, CATEGORICAL].astype(int))})
    model = ensemble.RandomForestClassifier(3, max_depth=2, categorical_features="from_dtype")
    joblib.dump(model.fit(frame, target), tmp_path / "model")
    assert verify(tmp_path / "model").verdict == "equivalent"
    student = distill(tmp_path / "model", exact=True).tree
    np.testing.assert_array_equal(student.predict(frame.astype(float)), model.predict(frame))


def test_text_categories_are_refused():
    frame = pd.DataFrame({"colour": pd.Categorical(["red", "blue"])})
    with pytest.raises(InputError, match="not plain numbers"):
        open_model(tree.DecisionTreeClassifier(categorical_features=[0]).fit(frame, [0, 1]))


def test_a_test_on_categories_that_the_model_lacks_is_refused():
    model = tree.DecisionTreeClassifier().fit(*training_data(0))
    model.tree_.__getstate__()["nodes"]["split_kind"][0] = 1
    with pytest.raises(InputError, match="damaged"):
        open_model(model)
