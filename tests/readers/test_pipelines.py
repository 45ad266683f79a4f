import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn import feature_selection as selection
from sklearn import preprocessing as scaling
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from forest_encodings.errors import InputError
from readers.agreement import assert_accepts_exactly, assert_agrees, seeds, training_data
from verifier.readers.opening import open_model

pytestmark = pytest.mark.filterwarnings("ignore")

STEPS = [
    scaling.StandardScaler(),
    scaling.StandardScaler(with_mean=False),
    scaling.MinMaxScaler((-1, 3.3), clip=True),
    scaling.MinMaxScaler(),
    scaling.MaxAbsScaler(clip=True),
    scaling.RobustScaler(),
    SimpleImputer(),
    SimpleImputer(missing_values=0, strategy="median"),
    SimpleImputer(strategy="constant", fill_value=-1),
    selection.SelectKBest(k=3),
    selection.VarianceThreshold(),
    selection.SelectFromModel(DecisionTreeClassifier(), threshold=0.0),
    ColumnTransformer(
        [
            ("a", make_pipeline(SimpleImputer(), scaling.StandardScaler()), [2, 0]),
            ("b", scaling.MinMaxScaler(), slice(0, 1)),
            ("c", scaling.RobustScaler(), []),
        ],
        remainder="passthrough",
    ),
    ColumnTransformer([("a", "passthrough", [1, 0]), ("b", scaling.MaxAbsScaler(), [2])]),
]
MODELS = [
    RandomForestClassifier(3, random_state=0),
    HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=4),
    XGBClassifier(n_estimators=3, n_jobs=1),
    LGBMClassifier(n_estimators=3, n_jobs=1, min_child_samples=4, verbose=-1),
]


@settings(max_examples=30)
@given(
    seeds,
    st.lists(st.sampled_from(STEPS), min_size=1, max_size=3),
    st.sampled_from(MODELS),
    st.sampled_from(["float32", "float64"]),
)
def test_steps_fold_into_cuts(seed, steps, model, dtype):
    rows, target = training_data(seed, 3)
    pipeline = make_pipeline(*map(clone, steps), "passthrough", clone(model))
    assert_agrees(pipeline.fit(rows.astype(dtype), target), seed, reference=pipeline.predict)


@pytest.mark.parametrize("step", STEPS, ids=lambda step: type(step).__name__)
def test_each_step_and_its_accepted_inputs(step):
    rows, target = training_data(1)
    pipeline = make_pipeline(clone(step), DecisionTreeClassifier()).fit(rows / 1e4, target)
    assert_accepts_exactly(assert_agrees(pipeline, reference=pipeline.predict))


def test_columns_chosen_by_name_and_an_empty_column():
    rows, target = training_data(0, missing=True)
    frame = pd.DataFrame(rows, columns=list("abcd")).assign(c=np.nan)
    inner = make_pipeline(SimpleImputer(), scaling.StandardScaler())
    columns = ColumnTransformer([("x", inner, ["d", "c", "a"])], remainder="passthrough")
    pipeline = make_pipeline(columns, make_pipeline(clone(MODELS[0])))
    source = assert_agrees(pipeline.set_output(transform="pandas").fit(frame, target), vote="hard")
    assert source.hard_votes
    assert source.read("float32").feature_names == tuple("abcd")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (PCA(), "PCA is not supported"),
        (scaling.FunctionTransformer(np.abs), "FunctionTransformer is not supported"),
        (SimpleImputer(add_indicator=True), "add_indicator"),
        (ColumnTransformer([("a", scaling.MaxAbsScaler(copy=False), [0])]), "copy=False"),
        (
            ColumnTransformer([("a", "passthrough", [0])], transformer_weights={"a": 2}),
            "transformer_weights",
        ),
    ],
)
def test_refusals(step, message):
    with pytest.raises(InputError, match=message):
        open_model(make_pipeline(step, DecisionTreeClassifier()).fit(*training_data(0)))
