import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from forest_encodings import evaluate
from forest_encodings.errors import InputError
from readers.agreement import assert_agrees, seeds, training_data
from readers.onnx_graphs import gemm_model, gemm_weights, node
from verifier.readers.opening import open_model

ARG_MAX = [node("ArgMax", "scores", "Y", axis=1, keepdims=0)]
TAILS = {
    "argmax": (3, ARG_MAX),
    "softmax and labels": (
        3,
        [
            node("Softmax", "scores", "shares", axis=1),
            node("ArgMax", "shares", "position", axis=1, keepdims=0),
            node("Gather", "labels position", "Y"),
        ],
    ),
    "sigmoid": (
        0,
        [
            node("Sigmoid", "scores", "share"),
            node("Sub", "one share", "rest"),
            node("Concat", "rest share", "both", axis=1),
            node("ArgMax", "both", "Y", axis=1),
        ],
    ),
    "value": (0, [node("Add", "scores one", "shifted"), node("Squeeze", "shifted", "Y")]),
}


def weights_of(seed, n_classes, **given):
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    model = kind(3, **({"max_depth": 3} | given), random_state=seed)
    weights = gemm_weights([t.tree_ for t in model.fit(*training_data(seed, n_classes))], 4)
    weights["values"] = np.round(weights["values"] * 64) / 64  # exact in any order of summation
    return weights


@pytest.mark.parametrize("tail", TAILS)
@settings(max_examples=6)
@given(seeds, st.sampled_from(["LessOrEqual", "Less", "Greater", "GreaterOrEqual"]))
def test_trees_are_recovered(tail, seed, comparison):
    n_classes, nodes = TAILS[tail]
    constants = {"labels": np.array([4, 8, 2]), "one": np.float32(1)}
    model = gemm_model(weights_of(seed, n_classes), nodes, comparison, **constants)
    source = assert_agrees(model, seed)
    forest = source.read("float32")
    assert forest.n_trees == 3
    assert forest.readout.slack < 1e-6
    if forest.readout.slack == 0:
        poisoned = np.array(list(itertools.product([-np.inf, 0.5, np.inf, np.nan], repeat=4)))
        np.testing.assert_array_equal(evaluate.predict(forest, poisoned), source.predict(poisoned))


def test_one_leaf_trees_and_a_single_row():
    source = assert_agrees(gemm_model(weights_of(0, 3, min_samples_split=999), ARG_MAX))
    assert source.predict(np.zeros((1, 4))).shape == (1,)


def drop_a_turn(weights):
    test = np.flatnonzero(weights["paths"][0, 0] == -1)[-1]
    weights["paths"][0, 0, test] = 0


def repeat_a_path(weights):
    weights["paths"][0, 1] = weights["paths"][0, 0]
    weights["full"][1] = weights["full"][0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda weights: weights["pick"][0].fill(1), "choice of one feature"),
        (lambda weights: np.multiply.at(weights["pick"], 0, 2), "choice of one feature"),
        (lambda weights: weights["pick"][0].fill(0), "reads no feature"),
        (lambda weights: np.add.at(weights["full"], 0, 1), "do not stand for paths"),
        (lambda weights: np.multiply.at(weights["paths"], (0, 0), 0.5), "do not stand for paths"),
        (lambda weights: weights["values"][0].fill(np.inf), "not finite"),
        (drop_a_turn, "do not form a tree"),
        (repeat_a_path, "do not form a tree"),
    ],
)
def test_matrices_that_are_no_trees_are_refused(damage, message):
    weights = weights_of(0, 3)
    damage(weights)
    with pytest.raises(InputError, match=message):
        open_model(gemm_model(weights, ARG_MAX))
