import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forest_encodings import evaluate
from forest_encodings.errors import InputError
from readers.agreement import assert_agrees, seeds
from readers.onnx_graphs import MODES, leaf, listed, model_of, node, random_indexed, random_listed
from verifier.readers.limits import MAX_ONNX_DEPTH
from verifier.readers.onnx.runtime import predictor
from verifier.readers.onnx.scores import EXP_ERROR, SIGMOID_ERROR
from verifier.readers.opening import open_model

many = settings(max_examples=60)
float_types = st.sampled_from(["float32", "float64"])
input_types = st.sampled_from(["float32", "float64", "int64", "int32"])
mode_sets = st.sampled_from([MODES, *([mode] for mode in MODES), ["BRANCH_EQ", "BRANCH_LEQ"]])
STUMP = [(0, 0, "BRANCH_LEQ", 0, 1.0, 1, 2, 0), leaf(1), leaf(2)]
STUMP_WEIGHTS = [(0, 1, 0, 0.25), (0, 2, 0, 0.75)]


def regressor(nodes=STUMP, weights=STUMP_WEIGHTS, names=("X", "Y"), **attributes):
    attributes = listed("target", nodes, weights) | {"n_targets": 1} | attributes
    return node("TreeEnsembleRegressor", *names, **attributes)


@many
@given(seeds, float_types, mode_sets, st.sampled_from(["SUM", "AVERAGE"]))
def test_regressor(seed, dtype, modes, aggregate):
    trees = random_listed(np.random.default_rng(seed), "target", lambda: [0], modes)
    operator = regressor(aggregate_function=aggregate, base_values=[0.3], **trees)
    assert not assert_agrees(model_of([operator], dtype), seed).read("float32").readout.ordered


@many
@given(
    seeds,
    input_types,
    st.sampled_from([[0], [1], [0, 1]]),
    st.sampled_from([-0.5, 0.0]),
    st.integers(0, 2),
    st.sampled_from([{"classlabels_int64s": [7, 5]}, {"classlabels_strings": ["no", "yes"]}]),
)
def test_binary_labels(seed, dtype, used, low, n_bases, labels):
    trees = random_listed(np.random.default_rng(seed), "class", lambda: used, low=low)
    base = {"base_values": [-0.2, 0.1][:n_bases]} if n_bases else {}
    operator = node(
        "TreeEnsembleClassifier", "X", "Y P", post_transform="LOGISTIC", **trees, **base, **labels
    )
    assert_agrees(model_of([operator], dtype), seed)


@many
@given(seeds, input_types, st.sampled_from([-2.0, 0.0]), st.booleans())
def test_classes_without_a_weight_are_skipped(seed, dtype, low, based):
    random = np.random.default_rng(seed)
    trees = random_listed(random, "class", lambda: random.permutation(4)[:2].tolist(), low=low)
    base = {"base_values": [0.0, 0.1, -0.1, 0.0]} if based else {}
    operator = node(
        "TreeEnsembleClassifier", "X", "Y P", classlabels_int64s=[3, 1, 4, 9], **trees, **base
    )
    source = assert_agrees(model_of([operator], dtype), seed)
    assert not source.read("float32").readout.skips_absent or (low < 0 and not based)


@many
@given(seeds, float_types, st.sampled_from([1, 3]), st.integers(0, 1))
def test_tree_ensemble(seed, dtype, n_targets, aggregate):
    attributes = random_indexed(np.random.default_rng(seed), dtype, n_targets)
    nodes = [
        node("TreeEnsemble", "X", "S", aggregate_function=aggregate, **attributes),
        node("ArgMax", "S", "Y", axis=1) if n_targets > 1 else node("Identity", "S", "Y"),
    ]
    assert_agrees(model_of(nodes, dtype, ml_opset=5), seed)


@pytest.mark.parametrize("comparison", ["Greater", "GreaterOrEqual", "Less", "LessOrEqual"])
@pytest.mark.parametrize("factor", [3.0, -3.0])
def test_steps_after_one_margin_fold_into_the_cut(comparison, factor):
    limit = np.float32(0.7)
    near = (limit / np.float32(factor)).view(np.int32) + np.arange(-3, 4, dtype=np.int32)
    for margin in near.view(np.float32).tolist():
        nodes = [
            regressor(weights=[(0, 1, 0, margin), (0, 2, 0, -margin)], names=("X", "S")),
            node("Mul", "S factor", "M"),
            node(comparison, "M limit", "B"),
            node("Cast", "B", "Y", to=7),
        ]
        source = assert_agrees(model_of(nodes, factor=np.float32(factor), limit=limit), count=20)
        assert source.read("float32").readout.slack == 0


def test_error_bounds_of_approximated_functions():
    sizes = np.arange(0, np.float32(30).view(np.int32), 2003, dtype=np.int32).view(np.float32)
    inputs = np.concatenate([-sizes, sizes]).astype(np.float64)

    def run(operator):
        model = model_of([node(operator, "X", "Y")], width=1)
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = len(inputs)
        return predictor(model)(inputs[:, None])

    assert np.abs(run("Sigmoid") - 1 / (1 + np.exp(-inputs))).max() <= SIGMOID_ERROR
    assert np.abs(run("Exp") / np.exp(inputs) - 1).max() <= EXP_ERROR


def chain(second_weight, second_class=0):
    tests = [(0, 0, "BRANCH_EQ", 0, 1.0, 2, 1, 0), (0, 1, "BRANCH_EQ", 0, 2.0, 3, 4, 1)]
    weights = [(0, 2, 0, 1.0), (0, 3, second_class, second_weight), (0, 4, 2, 1.0)]
    trees = listed("class", [*tests, leaf(2), leaf(3), leaf(4)], weights)
    return model_of(
        [node("TreeEnsembleClassifier", "X", "Y P", classlabels_int64s=[0, 1, 2], **trees)]
    )


def test_a_chain_becomes_one_test_and_loses_later_nan_flags():
    forest = assert_agrees(chain(1.0)).read("float32")
    assert forest.n_nodes == 3
    rows = np.array([[1, 0], [2, 0], [2.5, 0], [np.nan, 0]])
    assert evaluate.predict(forest, rows).tolist() == [0, 0, 2, 2]
    assert assert_agrees(chain(0.5, 1)).read("float32").n_nodes == 5


def test_a_chain_that_onnxruntime_merges_wrongly_is_refused():
    with pytest.raises(InputError, match="true branches differ"):
        open_model(chain(1.0, 1))


def ladder(depth):
    tests = [(0, k, "BRANCH_LEQ", 0, float(k), depth + k + 1, k + 1, 0) for k in range(depth)]
    leaves = range(depth, 2 * depth + 1)
    nodes, weights = tests + [leaf(k) for k in leaves], [(0, k, 0, float(k)) for k in leaves]
    return model_of([regressor(nodes, weights)])


def test_depth_limit():
    assert_agrees(ladder(1500), count=10)
    with pytest.raises(InputError, match="levels deep"):
        open_model(ladder(MAX_ONNX_DEPTH + 1))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([regressor(names=("X", "S")), node("Tanh", "S", "Y")], "operator Tanh"),
        ([regressor(), node("Tanh", "Y", "unused")], "operator Tanh"),
        ([regressor(names=("X", "S")), node("Exp", "S", "Y")], "not a plain sum"),
        ([regressor(names=("X", "S")), node("ArgMax", "S", "Y", axis=0)], "across the rows"),
        ([regressor(names=("X", "S")), node("Concat", "S S", "Y", axis=1)], "not one label"),
        ([node("Mul", "X X", "M"), regressor(names=("M", "Y"))], "operator Mul"),
        ([regressor(colour="red")], "attribute 'colour'"),
        ([regressor(aggregate_function="MAX")], "MAX"),
        ([regressor(post_transform="PROBIT")], "PROBIT"),
        ([regressor(nodes_truenodeids=[0, 0, 0])], "not a tree"),
        ([regressor(nodes_truenodeids=[2, 0, 0])], "not a tree"),
        ([regressor(nodes_truenodeids=[9, 0, 0])], "missing"),
        ([regressor(nodes_featureids=[2, 0, 0])], "feature is unknown"),
        ([regressor(nodes_values=[1.0])], "cut short"),
        ([regressor(target_nodeids=[1, 1])], "two weights"),
        ([regressor(target_ids=[0, 5])], "no class"),
        (
            [node("Scaler", "X", "M", offset=[0.0], scale=[-1.0]), regressor(names=("M", "Y"))],
            "positive scales",
        ),
    ],
)
def test_refusals(nodes, message):
    with pytest.raises(InputError, match=message):
        open_model(model_of(nodes))


def test_external_data_is_not_opened(tmp_path):
    model = model_of([regressor(names=("X", "S")), node("Add", "S c", "Y")], c=np.float32([1]))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    with pytest.raises(InputError, match="external data"):
        open_model(tmp_path / "model.onnx")
