"""ONNX models built by hand: tree operators with random nodes, and Hummingbird's GEMM layout."""

import numpy as np
from onnx import helper, numpy_helper

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
THRESHOLDS = [-np.inf, -1.0, 0.0, 0.1, 1.0, 2.0, 2.5, 3.0, 32.0, 33.0, 64.0, 65.0, np.inf]
_ML = ("TreeEnsemble", "Scaler", "Imputer", "ArrayFeatureExtractor")


def node(kind, inputs, outputs, **attributes):
    domain = "ai.onnx.ml" if kind.startswith(_ML) else ""
    return helper.make_node(kind, inputs.split(), outputs.split(), domain=domain, **attributes)


def model_of(nodes, dtype="float32", width=2, ml_opset=3, **constants):
    """Takes `X`, and returns `Y`."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("X", element, [None, width])],
        [helper.make_empty_tensor_value_info("Y")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", ml_opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def listed(prefix, nodes, weights):
    """From (tree, id, mode, feature, value, true, false, flag) and (tree, id, class, weight)."""
    names = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names = [f"nodes_{name}" for name in (*names.split(), "missing_value_tracks_true")]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*weights, strict=True)]
    return {name: list(column) for name, column in zip(names, columns, strict=True)}


def leaf(number, tree=0):
    return tree, number, "LEAF", 0, 0.0, 0, 0, 0


def random_listed(random, prefix, targets, modes=MODES, low=-1.0, n_trees=3):
    """Each leaf weighs `targets()`. Most BRANCH_EQ nodes begin a chain."""
    nodes, weights = [], []

    def grow(tree, depth):
        number = len(nodes)
        nodes.append(leaf(number, tree))
        if depth == 0 or random.random() < 0.1:
            weights.extend((tree, number, k, random.uniform(low, 0.5)) for k in targets())
            return number
        mode, feature = str(random.choice(modes)), int(random.integers(2))
        links = 1 + int(random.integers(4)) * (mode == "BRANCH_EQ")
        nodes.extend([None] * (links - 1))
        true, false = grow(tree, depth - 1), grow(tree, depth - 1)
        for link in range(number, number + links):
            after = false if link == number + links - 1 else link + 1
            value, flag = float(random.choice(THRESHOLDS)), int(random.random() < 0.3)
            nodes[link] = tree, link, mode, feature, value, true, after, flag
        return number

    for tree in range(n_trees):
        grow(tree, 3)
    return listed(prefix, nodes, weights)


def random_indexed(random, dtype, n_targets):
    """The attributes of a TreeEnsemble."""
    tests, sets, n_leaves = [], {}, 12

    def grow(depth):
        if depth == 0:
            return int(random.integers(n_leaves)), 1
        number, mode = len(tests), int(random.choice([0, 1, 2, 3, 4, 5, 6, 6, 6]))
        tests.append(None)
        if mode == 6:
            pool = [[0, 1, 2, 2.5, 3, 30], [-2, 0, 1, 3, 31, 40]][random.integers(2)]
            sets[number] = random.choice(pool, random.integers(1, 5))
        test = mode, int(random.integers(2)), random.choice(THRESHOLDS), int(random.integers(2))
        tests[number] = *test, *grow(depth - 1), *grow(depth - 1)
        return number, 0

    roots = [grow(3)[0] for _ in range(3)]
    mode, feature, value, flag, *links = map(list, zip(*tests, strict=True))
    members = [member for key in sorted(sets) for member in (*sets[key], np.nan)]
    tensors = {
        "nodes_modes": np.array(mode, np.uint8),
        "nodes_splits": np.array(value, dtype),
        "leaf_weights": random.normal(size=n_leaves).astype(dtype),
    } | ({"membership_values": np.array(members, dtype)} if members else {})
    names = "nodes_truenodeids nodes_trueleafs nodes_falsenodeids nodes_falseleafs"
    return {
        "n_targets": n_targets,
        "tree_roots": roots,
        "nodes_featureids": feature,
        "nodes_missing_value_tracks_true": flag,
        "leaf_targetids": random.integers(n_targets, size=n_leaves).tolist(),
        **dict(zip(names.split(), links, strict=True)),
        **{name: numpy_helper.from_array(array) for name, array in tensors.items()},
    }


def gemm_weights(trees, n_features):
    """The matrices for scikit-learn `Tree` objects, padded with zeros to one size."""
    n_leaves, n_scores = max(tree.n_leaves for tree in trees), trees[0].value.shape[2]
    n_tests = max(n_leaves - 1, 1)
    pick = np.zeros((len(trees), n_tests, n_features), np.float32)
    threshold = np.zeros((len(trees), n_tests), np.float32)
    paths = np.zeros((len(trees), n_leaves, n_tests), np.float32)
    values = np.zeros((len(trees), n_scores, n_leaves), np.float32)
    for index, tree in enumerate(trees):
        tests, leaves, waiting = 0, 0, [(0, {})]
        while waiting:
            at, path = waiting.pop()
            if tree.children_left[at] < 0:
                paths[index, leaves, list(path)] = list(path.values())
                values[index, :, leaves] = tree.value[at, 0] / len(trees)
                leaves += 1
                continue
            pick[index, tests, tree.feature[at]], threshold[index, tests] = 1, tree.threshold[at]
            waiting.append((tree.children_left[at], path | {tests: 1}))
            waiting.append((tree.children_right[at], path | {tests: -1}))
            tests += 1
    return {
        "pick": pick.reshape(-1, n_features),
        "threshold": threshold.reshape(-1, 1),
        "paths": paths,
        "full": (paths == 1).sum(axis=2, dtype=np.float32).reshape(-1, 1),
        "values": values,
    }


def gemm_model(weights, tail, comparison="LessOrEqual", **constants):
    """`tail` leads from `scores`, by row and class, to `Y`."""
    n_trees, n_leaves, n_tests = weights["paths"].shape
    nodes = [
        node("Gemm", "pick X", "picked", alpha=1.0, beta=0.0, transB=1),
        node(comparison, "picked threshold", "tests"),
        node("Reshape", "tests by_test", "grouped_tests"),
        node("Cast", "grouped_tests", "test_bits", to=1),
        node("MatMul", "paths test_bits", "counts"),
        node("Reshape", "counts flat", "flat_counts"),
        node("Equal", "full flat_counts", "reached"),
        node("Reshape", "reached by_leaf", "grouped_leaves"),
        node("Cast", "grouped_leaves", "leaf_bits", to=1),
        node("MatMul", "values leaf_bits", "by_tree"),
        node("ReduceSum", "by_tree zero", "sums", keepdims=0),
        node("Transpose", "sums", "scores", perm=[1, 0]),
    ]
    shapes = {
        "by_test": [n_trees, n_tests, -1],
        "flat": [n_trees * n_leaves, -1],
        "by_leaf": [n_trees, n_leaves, -1],
        "zero": [0],
    }
    return model_of(nodes + tail, width=weights["pick"].shape[1], **weights, **shapes, **constants)
