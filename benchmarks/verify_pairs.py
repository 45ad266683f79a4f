"""Two models against each other, as whole processes: leafparity, CP-SAT, and large exports.

python benchmarks/verify_pairs.py [--only exports|edits|hard|large] [--seed N]
"""

import argparse
import copy
import json
import statistics
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from measure import VERIFIER, print_table, run_process, timed
from verifier import distill, verify
from verify_networks import CAP, n_nodes

LEAFPARITY = Path(sys.executable).with_name("leafparity")
CP_SAT = """
import sys, time, joblib
from ortools.sat.python import cp_model
sys.path.insert(0, sys.argv[1])
from plain_solvers import cp_sat_two_forests
models = [joblib.load(path) for path in sys.argv[2:]]
started = time.perf_counter()
print(cp_sat_two_forests(*models), time.perf_counter() - started)
"""


def table(n_rows, seed, n_features=20):
    shape = {"n_informative": n_features // 2, "flip_y": 0.05, "random_state": seed}
    x, y = datasets.make_classification(n_rows, n_features, **shape)
    return x.astype(np.float32), y


def forest_on(data, seed, n_trees=100, **options):
    return RandomForestClassifier(n_trees, random_state=seed, **options).fit(*data)


def saved(folder, first, second):
    joblib.dump(first, folder / "first.joblib")
    if hasattr(second, "SerializeToString"):
        (folder / "second.onnx").write_bytes(second.SerializeToString())
        return folder / "first.joblib", folder / "second.onnx"
    joblib.dump(second, folder / "second.joblib")
    return folder / "first.joblib", folder / "second.joblib"


def ours(paths, *options, repeat=2):
    run = run_process(VERIFIER, "verify", *paths, "--json", *options, repeat=repeat, cap=2 * CAP)
    checks = json.loads(run.output)["checks"] if run.output else []
    return run, " / ".join(check["verdict"].replace("_", " ") for check in checks)


def exported(forest):
    from versions import to_onnx

    return to_onnx(forest, np.zeros((1, forest.n_features_in_), np.float32))


def exports(folder, seed):
    def rows():
        for n_rows in (130, 2_000, 4_800):
            forest = forest_on(table(n_rows, seed), seed)
            paths = saved(folder, forest, exported(forest))
            run, verdict = ours(paths)
            peer = run_process(LEAFPARITY, "check", *paths, cap=300)
            assert peer.output
            times = (
                f"{peer.seconds:.1f}",
                f"{run.seconds:.2f}",
                f"{peer.seconds / run.seconds:.1f}x",
            )
            yield f"{n_nodes(forest):,}", *times, verdict

    header = ["Nodes", "leafparity s", "Ours s", "Speed-up", "Finite / NaN"]
    print_table("A forest against its ONNX export", header, rows())


def against_cp_sat(folder, title, pairs):
    """Whole processes, and beside them the time inside each, without imports and loading."""
    ratios = []

    def rows():
        for name, first, second in pairs:
            paths = saved(folder, first, second)
            run, verdict = ours(paths, "--finite")
            inside, _ = timed(verify, first, second, finite=True, timeout=CAP)
            peer = run_process(sys.executable, "-c", CP_SAT, Path(__file__).parent, *paths, cap=CAP)
            answer, solving = peer.output.split() or (verdict, CAP)
            assert answer == verdict
            ratios.append((peer.seconds / run.seconds, float(solving) / inside))
            over = "" if peer.output else "over "
            cells = (
                (f"{over}{theirs:.2f}", f"{mine:.2f}", f"{over}{theirs / mine:.1f}x")
                for theirs, mine in ((peer.seconds, run.seconds), (float(solving), inside))
            )
            yield name, verdict, *(cell for group in cells for cell in group)
        whole, inner = (
            f"{statistics.geometric_mean(part):.1f}x" for part in zip(*ratios, strict=True)
        )
        yield "Geometric mean", "", "", "", whole, "", "", inner

    times = ["CP-SAT s", "Ours s", "Speed-up", "CP-SAT inside", "Ours inside", "Speed-up"]
    print_table(title, ["Pair", "Verdict", *times], rows())


def with_members(forest, members):
    changed = copy.copy(forest)
    changed.estimators_, changed.n_estimators = list(members), len(members)
    return changed


def with_deep_leaf_flipped(forest, tree):
    members = copy.deepcopy(forest.estimators_)
    leaf = members[tree].tree_.compute_node_depths().argmax()
    members[tree].tree_.value[leaf] = members[tree].tree_.value[leaf, :, ::-1].copy()
    return with_members(forest, members)


def edits(folder, seed):
    forest = forest_on(table(4_800, seed), seed)
    order = np.random.default_rng(seed).permutation(100)
    pairs = [
        ("reordered", forest, with_members(forest, [forest.estimators_[i] for i in order])),
        ("deepest leaf of one tree flipped", forest, with_deep_leaf_flipped(forest, order[0])),
    ]
    against_cp_sat(folder, f"100 trees, {n_nodes(forest):,} nodes", pairs)


def hardened(forest):
    """Pure leaves, as the CP-SAT model counts votes."""
    for member in forest.estimators_:
        values = member.tree_.value
        values[:] = values.argmax(axis=2)[..., None] == np.arange(2)
    return forest


def exact_tree(forest):
    return distill(forest, exact=True, timeout=4).tree


def regrouped(forest):
    """The same votes from other trees: each pair of trees becomes their AND and their OR."""
    one_class = DecisionTreeClassifier().fit(np.zeros((2, forest.n_features_in_)), [0, 1])
    members = list(forest.estimators_[len(forest.estimators_) // 2 * 2 :])
    for pair in zip(forest.estimators_[::2], forest.estimators_[1::2], strict=False):
        for label in (0, 1):
            constant = copy.deepcopy(one_class)
            constant.tree_.value[:] = np.arange(2) == label
            members.append(
                distill(with_members(forest, [*pair, constant]), exact=True, timeout=0.3).tree
            )
    return with_members(forest, members)


def hard(folder, seed):
    def pairs():
        cancer = datasets.load_breast_cancer(return_X_y=True)
        wide, narrow = table(2_000, seed), table(1_000, seed, n_features=6)
        yield "retrained, 101 trees", forest_on(wide, seed, 101), forest_on(wide, seed + 1, 101)
        small = hardened(forest_on(narrow, seed, 11, max_depth=3))
        tree = exact_tree(small)
        yield f"11 trees against their exact tree ({tree.get_n_leaves():,} leaves)", small, tree
        wrong = with_deep_leaf_flipped(with_members(small, [tree]), 0).estimators_[0]
        yield "the same, with one leaf flipped", small, wrong
        small = hardened(forest_on(cancer, seed, 7, max_depth=3))
        tree = exact_tree(small)
        yield f"7 trees against their exact tree ({tree.get_n_leaves():,} leaves)", small, tree
        for name, data, n_trees, depth in (
            ("6 features", narrow, 21, 4),
            ("20 features", wide, 11, 3),
            ("30 features", cancer, 15, 3),
            ("30 features", cancer, 31, 3),
        ):
            forest = hardened(forest_on(data, seed, n_trees, max_depth=depth))
            yield f"{n_trees} trees regrouped, {name}", forest, regrouped(forest)

    against_cp_sat(folder, "Pairs that share few trees", pairs())


def large(folder, seed):
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from xgboost import XGBClassifier

    def rows():
        data = table(90_000, seed)
        boosted = XGBClassifier(n_estimators=500, max_depth=8, random_state=seed).fit(*data)
        export = convert_xgboost(boosted, initial_types=[("X", FloatTensorType([None, 20]))])
        forest = forest_on(data, seed, n_jobs=-1)
        for name, *models in (
            ("XGBoost, 500 trees of depth 8", boosted, export),
            (f"Forest of {n_nodes(forest):,} nodes", forest, exported(forest)),
        ):
            run, verdict = ours(saved(folder, *models), repeat=1)
            yield name, f"{run.seconds:.1f}", f"{run.peak_mb:.0f}", verdict

    print_table("Large exports", ["Model", "Seconds", "Peak MB", "Finite / NaN"], rows())


def main():
    parts = {"exports": exports, "edits": edits, "hard": hard, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seed", type=int, default=11)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else parts:
            parts[name](Path(folder), arguments.seed)


if __name__ == "__main__":
    main()
