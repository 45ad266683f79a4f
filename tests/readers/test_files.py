import os
import pickle
import subprocess
import sys
import warnings
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from scipy import stats
from sklearn import ensemble, model_selection, preprocessing
from sklearn import feature_selection as selection
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree._tree import Tree

from forest_encodings.errors import InputError
from readers.agreement import CATEGORICAL, assert_agrees, training_data
from readers.onnx_graphs import model_of, node, random_listed
from verifier.readers.opening import open_model

pytestmark = pytest.mark.filterwarnings("ignore")

SAVERS = {
    "joblib": joblib.dump,
    "compressed": lambda model, path: joblib.dump(model, path, compress=("xz", 1)),
    "pickle": lambda model, path: path.write_bytes(pickle.dumps(model)),
    "old pickle": lambda model, path: path.write_bytes(pickle.dumps(model, 2)),
    "skops": skops.io.dump,
}
MODELS = {
    "forest": (3, ensemble.RandomForestClassifier(2, random_state=np.random.RandomState(0))),
    "bagging": (3, ensemble.BaggingClassifier(n_estimators=2, random_state=0)),
    "adaboost": (2, ensemble.AdaBoostClassifier(n_estimators=2)),
    "boosting": (3, ensemble.GradientBoostingClassifier(n_estimators=1)),
    "exponential": (2, ensemble.GradientBoostingClassifier(n_estimators=1, loss="exponential")),
    "huber": (0, ensemble.GradientBoostingRegressor(n_estimators=1, loss="huber")),
    "histogram": (
        2,
        ensemble.HistGradientBoostingClassifier(
            max_iter=2, categorical_features=[CATEGORICAL], early_stopping=True, scoring="accuracy"
        ),
    ),
    "pipeline": (
        2,
        make_pipeline(
            SimpleImputer(),
            ColumnTransformer([("a", preprocessing.MinMaxScaler(), [1])], remainder="passthrough"),
            selection.SelectKBest(k=3),
            selection.RFE(DecisionTreeClassifier(), n_features_to_select=2),
            DecisionTreeClassifier(),
        ),
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_every_way_of_saving(tmp_path, kind):
    n_classes, model = MODELS[kind]
    model.fit(*training_data(0, n_classes))
    for name, save in SAVERS.items():
        if (kind, name) != ("histogram", "skops"):  # skops cannot save its preprocessing
            save(model, tmp_path / name)
            assert_agrees(tmp_path / name, reference=model.predict, count=40)


def test_frames_and_column_selectors_are_saved_too(tmp_path):
    rows, target = training_data(0)
    chosen = make_column_selector("[ab]", dtype_include=np.number)
    scaled = [("x", preprocessing.StandardScaler(), chosen)]
    columns = ColumnTransformer([*scaled, ("y", "passthrough", pd.Index(["d", "c"]))])
    model = make_pipeline(columns, DecisionTreeClassifier())
    model.fit(pd.DataFrame(rows, columns=list("abcd")), np.array(["no", "yes"], object)[target])
    joblib.dump(model, tmp_path / "model")
    assert assert_agrees(tmp_path / "model").read("float32").feature_names == tuple("abcd")


@pytest.mark.parametrize("saver", ["joblib", "pickle"])
@pytest.mark.parametrize(
    ("name", "depths", "options"),
    [
        ("GridSearchCV", [1, None], {"scoring": ["accuracy", "recall"], "refit": "recall"}),
        ("RandomizedSearchCV", stats.randint(1, 4), {"cv": model_selection.KFold(2), "n_iter": 2}),
        ("HalvingGridSearchCV", range(1, 3), {"cv": 2}),
    ],
)
def test_a_parameter_search_is_its_best_model(tmp_path, saver, name, depths, options):
    search = getattr(model_selection, name)(
        DecisionTreeClassifier(), {"max_depth": depths}, **options
    )
    with pytest.raises(InputError, match="holds no fitted model"):
        open_model(search)
    for model in (search.fit(*training_data(0)), FrozenEstimator(search)):
        SAVERS[saver](model, tmp_path / "model")
        assert_agrees(tmp_path / "model", reference=model.predict, count=40)


def test_a_signalling_nan_is_refused_without_a_warning(tmp_path):
    model = DecisionTreeClassifier().fit(*training_data(0))
    model.tree_.threshold.view(np.uint64)[0] = 0x7FF0_0000_0000_0001
    joblib.dump(model, tmp_path / "model")
    for given in (model, tmp_path / "model"):
        with warnings.catch_warnings(action="error"), pytest.raises(InputError, match="is NaN"):
            open_model(given)


class TreeOfAnotherVersion:
    def __reduce__(self):
        return Tree, (1,)


def test_a_file_that_another_version_saved_says_which(tmp_path):
    model = DecisionTreeClassifier().fit(*training_data(0))
    model.tree_, installed = TreeOfAnotherVersion(), sklearn.__version__
    (tmp_path / "same").write_bytes(pickle.dumps(model))
    with pytest.raises(InputError, match="not readable as a model"):
        open_model(tmp_path / "same")
    older = "0" + installed[1:]
    (tmp_path / "other").write_bytes(
        pickle.dumps(model).replace(installed.encode(), older.encode())
    )
    with pytest.raises(InputError, match=f"pip install scikit-learn=={older}"):
        open_model(tmp_path / "other")


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("saver", ["joblib", "compressed", "pickle"])
@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: np.array([one], object)])
def test_a_pickle_runs_no_code(tmp_path, saver, wrap):
    SAVERS[saver](wrap(MakesFolder(tmp_path / "made")), tmp_path / "model")
    with pytest.raises(InputError, match="mkdir, which is no part"):
        open_model(tmp_path / "model")
    assert not (tmp_path / "made").exists()


class Restored:
    """Pickles as `original` does, with one entry of its state replaced."""

    def __init__(self, original, position, entry):
        self.build, self.arguments, state = original.__reduce__()
        self.state = (*state[:position], entry, *state[position + 1 :])

    def __reduce__(self):
        return self.build, self.arguments, self.state


RECORD = np.dtype([("a", "i8")])


@pytest.mark.parametrize(
    "damaged",
    [
        Restored(RECORD, 4, {"b": (np.dtype("i8"), 0)}),
        Restored(RECORD, 4, {"a": (np.dtype("i8"), 999)}),
        Restored(RECORD, 4, {"a": (np.dtype("O"), 0)}),
        Restored(np.array([1, 2], object), 1, (99,)),
    ],
)
@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: np.array([one], object)])
def test_numpy_gets_no_unchecked_state(tmp_path, damaged, wrap):
    joblib.dump(wrap(damaged), tmp_path / "model")
    with pytest.raises(InputError, match="save it again"):
        open_model(tmp_path / "model")


def test_a_pickle_cannot_change_a_class(tmp_path):
    sets_attribute = b"\x80\x02csklearn.pipeline\nPipeline\n(N}Vmarked\nK\x01stb."
    (tmp_path / "model").write_bytes(sets_attribute)
    with pytest.raises(InputError, match="would change a class"):
        open_model(tmp_path / "model")
    assert not hasattr(type(MODELS["pipeline"][1]), "marked")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "no joblib, skops, ONNX"),
        (b'{"trees": []}', "neither a saved forest nor"),
        (b'{"learner": {}}', "not readable"),
        (b"{L\x00\x00", "cut short"),
        (b"tree\nversion=v4\n", "cut short"),
        (b"\x08\x09\x3a\x7f", "not readable"),
        (pickle.dumps({"a": 1}), "dict is not a supported model"),
        (pickle.dumps(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))[:-99], "save it again"),
    ],
    ids=range(9),
)
def test_bad_files_get_one_line_with_their_name(tmp_path, content, message):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match=message) as raised:
        open_model(tmp_path / "model")
    assert str(raised.value).startswith(str(tmp_path / "model"))
    assert "\n" not in str(raised.value)


def test_missing_files_and_other_archives(tmp_path):
    with pytest.raises(InputError, match="check the path"):
        open_model(tmp_path / "absent")
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("a", "b")
    with pytest.raises(InputError, match="neither a saved network"):
        open_model(tmp_path / "other.zip")


def test_size_limits(tmp_path, monkeypatch):
    model = DecisionTreeClassifier().fit(*training_data(0))
    model.padding = np.zeros(100_000)
    monkeypatch.setattr("verifier.support.files.check_bytes.__defaults__", (500_000,))
    for saver in ("joblib", "compressed", "skops"):
        SAVERS[saver](model, tmp_path / saver)
        with pytest.raises(InputError, match="limit of 500,000 bytes"):
            open_model(tmp_path / saver)
    model.n_features_in_ = 10**9
    with pytest.raises(InputError, match="1,000,000,000 features"):
        open_model(model)


def test_an_onnx_file_imports_no_other_library(tmp_path):
    trees = random_listed(np.random.default_rng(0), "target", lambda: [0])
    model = model_of([node("TreeEnsembleRegressor", "X", "Y", n_targets=1, **trees)])
    (tmp_path / "model").write_bytes(model.SerializeToString())
    script = """
import sys
from verifier.readers.opening import open_model
first = open_model(sys.argv[1]).read("float32")
assert not {"onnx", "onnxruntime", "sklearn", "xgboost", "lightgbm", "pandas"} & set(sys.modules)
import onnx
assert open_model(onnx.load(sys.argv[1], "protobuf")).read("float32").n_nodes == first.n_nodes
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True, env=environment)


def test_a_pickle_cannot_make_an_array_from_raw_memory(tmp_path):
    class RawArray:
        def __reduce__(self):
            return np.ndarray, ((1,), "u1", b"x")

    (tmp_path / "raw.pkl").write_bytes(pickle.dumps(RawArray()))
    with pytest.raises(InputError, match="_Unused is not a supported model"):
        open_model(tmp_path / "raw.pkl")
