import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from sklearn import datasets
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from verifier import InputError, convert, verify
from verifier.readers.opening import open_model
from verifier.readers.probing import boundary_rows

X, Y = datasets.load_wine(return_X_y=True)
STORED = Path(__file__).parent / "stored"
MODELS = {
    "impure": lambda: RandomForestClassifier(20, min_samples_leaf=4, random_state=0).fit(X, Y),
    "words": lambda: RandomForestClassifier(4, random_state=0).fit(X, np.array(["a", "é", "c"])[Y]),
    "margin": lambda: GradientBoostingClassifier(n_estimators=5).fit(X, Y == 1),
    "float32 sums": lambda: XGBClassifier(n_estimators=5, n_jobs=1).fit(X, Y == 1),
    "regressor": lambda: RandomForestRegressor(5, random_state=0).fit(X, X[:, 0]),
    "one leaf": lambda: DecisionTreeClassifier().fit(X, 0 * Y),
}


def run_onnx(path, rows):
    return onnxruntime.InferenceSession(path).run(None, {"X": rows.astype(np.float32)})[0]


@pytest.mark.parametrize("activation", ["heaviside", "relu"])
@pytest.mark.parametrize("name", MODELS)
def test_saved_networks_keep_the_forests_labels(name, activation, tmp_path):
    model = MODELS[name]()
    missing = name != "margin"
    for file in ("net.npz", "net.onnx"):
        network = convert(model, tmp_path / file, activation=activation, missing=missing).network
        assert verify(model, tmp_path / file).verdict == "equivalent"
    onnx.checker.check_model(tmp_path / "net.onnx", full_check=True)
    rows = boundary_rows(open_model(model).read("float32"), network.accepts, 1500)
    assert run_onnx(tmp_path / "net.onnx", rows).tolist() == model.predict(rows).tolist()


@pytest.mark.parametrize("activation", ["leaky_relu", "abs"])
def test_other_activations_run_in_onnxruntime(activation, tmp_path):
    model = MODELS["impure"]()
    convert(model, tmp_path / "net.onnx", activation=activation, data=X)
    assert np.array_equal(run_onnx(tmp_path / "net.onnx", X), model.predict(X))


def edited(path, **changes):
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {name: change(arrays[name]) for name, change in changes.items()})
    return path


@pytest.fixture
def tree_and_file(tmp_path):
    tree = DecisionTreeClassifier(random_state=0).fit(X, Y)
    return tree, convert(tree, tmp_path / "net.npz").path


def test_an_edited_file_is_judged_by_its_weights(tree_and_file):
    tree, path = tree_and_file
    result = verify(tree, edited(path, first_bias=lambda bias: bias + (np.arange(len(bias)) == 2)))
    assert "layer-1 unit 2 switches" in result.counterexample.cause


@pytest.mark.parametrize(
    "change",
    [
        {"second_source": lambda source: source + 1000},
        {"first_source": lambda source: -source - 1},
        {"second_start": lambda start: start[::-1]},
        {"first_weight": lambda weight: weight * np.nan},
        {"output_score": lambda score: score + 3},
        {"second_bias": lambda bias: bias[1:]},
        {"header": lambda text: json.dumps(json.loads(str(text)) | {"version": 2})},
        {"header": lambda text: "{"},
    ],
)
def test_a_damaged_file_is_refused(tree_and_file, change):
    tree, path = tree_and_file
    with pytest.raises(InputError, match=r"net\.npz"):
        verify(tree, edited(path, **change))


def test_an_edited_onnx_network(tree_and_file, tmp_path):
    tree, _ = tree_and_file
    graph = onnx.load(convert(tree, tmp_path / "net.onnx", activation="relu").path)
    bias = next(tensor for tensor in graph.graph.initializer if tensor.name == "second_bias")
    bias.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(bias) * 0, bias.name))
    assert verify(tree, graph).verdict == "different"
    next(node for node in graph.graph.node if node.op_type == "ArgMax").op_type = "ArgMin"
    with pytest.raises(InputError, match="more than its weights"):
        verify(tree, graph)


@pytest.mark.parametrize("file", ["version-1.npz", "version-1.onnx"])
def test_released_formats_still_open(file):
    tree = DecisionTreeClassifier().fit([[0.0], [1.0], [2.0]], ["a", "b", "c"])
    assert verify(tree, STORED / file).verdict == "equivalent"
