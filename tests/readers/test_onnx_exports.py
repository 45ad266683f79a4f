import numpy as np
import onnxmltools
import pandas as pd
import pytest
from hypothesis import given, settings
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from readers.agreement import CATEGORICAL, assert_agrees, seeds, training_data
from versions import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore")

twice = settings(max_examples=2)
INPUT = [("X", FloatTensorType([None, 4]))]


def shallow():
    return DecisionTreeClassifier(max_depth=4, random_state=0)


CLASSIFIERS = {
    "forest": ensemble.RandomForestClassifier(4, random_state=0),
    "adaboost": ensemble.AdaBoostClassifier(shallow(), n_estimators=3, random_state=0),
    "bagging": ensemble.BaggingClassifier(shallow(), 3, max_features=3, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=3, random_state=0),
    "histogram": ensemble.HistGradientBoostingClassifier(max_iter=3),
    "scalers": make_pipeline(
        preprocessing.MinMaxScaler(clip=True),
        preprocessing.RobustScaler(),
        SelectKBest(k=3),
        shallow(),
    ),
    "branches": make_pipeline(
        ColumnTransformer([("a", preprocessing.StandardScaler(), [2, 0])], remainder="passthrough"),
        shallow(),
    ),
}


@pytest.mark.parametrize(
    ("kind", "labels", "dtype"),
    [(kind, labels, "float32") for kind in CLASSIFIERS for labels in ([5, 9], list("cab"))]
    # onnxruntime cannot load skl2onnx's AdaBoost for double inputs.
    + [(kind, [0, 1], "float64") for kind in CLASSIFIERS if kind != "adaboost"],
)
@twice
@given(seeds)
def test_scikit_learn_classifiers(kind, labels, dtype, seed):
    rows, target = training_data(seed, len(labels))
    model = CLASSIFIERS[kind].fit(rows, np.array(labels)[target])
    exported = to_onnx(model, rows[:1].astype(dtype), options={"zipmap": dtype == "float32"})
    if dtype == "float64":  # the scores are declared as double, but onnxruntime gives float
        exported.graph.output.pop()
    readout = assert_agrees(exported, seed).read(dtype).readout
    assert readout.labelled
    assert readout.classes.tolist() == sorted(labels)
    assert not readout.skips_absent


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestRegressor(3),
        ensemble.BaggingRegressor(n_estimators=3),
        ensemble.GradientBoostingRegressor(n_estimators=3),
        make_pipeline(SimpleImputer(), ensemble.ExtraTreesRegressor(2)),
    ],
    ids=repr,
)
def test_scikit_learn_regressors(model):
    rows, target = training_data(0, 0)
    assert_agrees(to_onnx(model.fit(rows, target), rows[:1].astype(np.float32)))


def test_named_inputs_of_mixed_types():
    rows, target = training_data(0)
    frame = pd.DataFrame(rows, columns=list("abcd")).astype(np.float32).astype({"c": np.int64})
    columns = ColumnTransformer([("x", preprocessing.StandardScaler(), [name]) for name in "a"])
    columns.transformers += [(name, preprocessing.StandardScaler(), [name]) for name in "bcd"]
    model = make_pipeline(columns, shallow()).fit(frame, target)
    forest = assert_agrees(to_onnx(model, frame[:1])).read("float32")
    assert forest.feature_names == tuple("abcd")
    assert forest.accepts.integer.tolist() == [False, False, True, False]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    "chosen",
    [
        {"categorical_column": [CATEGORICAL], "min_data_per_group": 2, "cat_smooth": 1},
        {"categorical_column": [CATEGORICAL], "max_cat_to_onehot": 99},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
    ],
    ids=str,
)
@twice
@given(seeds)
def test_lightgbm(n_classes, chosen, seed):
    kind = LGBMClassifier if n_classes else LGBMRegressor
    model = kind(n_estimators=3, min_child_samples=4, n_jobs=1, verbose=-1, **chosen)
    model.fit(*training_data(seed, n_classes, missing=True, n_rows=200, categories=40))
    zipmap = n_classes == 2
    assert_agrees(onnxmltools.convert_lightgbm(model, initial_types=INPUT, zipmap=zipmap), seed)


def test_lightgbm_summed_in_float64():
    model = LGBMRegressor(n_estimators=6, n_jobs=1, verbose=-1).fit(*training_data(0, 0))
    source = assert_agrees(onnxmltools.convert_lightgbm(model, initial_types=INPUT, split=2))
    assert 0 < source.read("float32").readout.slack < 1e-5


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@twice
@given(seeds)
def test_xgboost(n_classes, seed):
    kind = XGBClassifier if n_classes else XGBRegressor
    model = kind(n_estimators=3, n_jobs=1, enable_categorical=True, feature_types=list("qqcq"))
    model.fit(*training_data(seed, n_classes, missing=True, categories=40))
    assert_agrees(onnxmltools.convert_xgboost(model, initial_types=INPUT), seed)
