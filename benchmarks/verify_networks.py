"""A forest against its networks: scale, plain solvers, the three engines, and start-up.

python benchmarks/verify_networks.py [--only scale|solvers|startup]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import joblib
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier

import plain_solvers
from measure import VERIFIER, print_table, run_process, timed
from verifier import verify

CAP = 60
ACTIVATIONS = ("heaviside", "relu")


def n_nodes(forest):
    return sum(member.tree_.node_count for member in forest.estimators_)


def proof_seconds(forest, repeat=3, **options):
    seconds, result = timed(verify, forest, repeat=repeat, **options)
    assert result.verdict == "equivalent", result
    return seconds


def scale(folder):
    def rows():
        for n_rows in (8_000, 105_000):
            x, y = datasets.make_classification(
                n_rows, 20, n_informative=10, flip_y=0.05, random_state=7
            )
            training, forest = timed(RandomForestClassifier(random_state=7).fit, x, y)
            joblib.dump(forest, folder / "forest.joblib")
            for activation in ACTIVATIONS:
                seconds = proof_seconds(forest, activation=activation)
                whole = run_process(
                    VERIFIER, "verify", folder / "forest.joblib", "--activation", activation
                )
                assert whole.code == 0
                yield (
                    f"{n_nodes(forest):,}",
                    activation,
                    f"{training:.1f}",
                    f"{seconds:.3f}",
                    f"{seconds / training:.3f}",
                    f"{1e6 * seconds / n_nodes(forest):.2f}",
                    f"{whole.seconds:.2f}",
                    f"{whole.peak_mb:.0f}",
                )

    header = ["Nodes", "Network", "Training s", "Build and prove s", "Ratio", "µs a node"]
    print_table("Scale", [*header, "Command s", "Peak MB"], rows())


def solvers(_):
    x, y = datasets.load_breast_cancer(return_X_y=True)

    def forest_of(n_trees):
        return RandomForestClassifier(n_trees, random_state=0).fit(x, y)

    def rows():
        ladders = {
            "Z3": (plain_solvers.z3_forest_against_network, (3, 5, 7, 9, 11)),
            "CaDiCaL": (plain_solvers.cadical_forest_against_network, (11, 21, 31, 41, 51, 71)),
        }
        for name, (baseline, sizes) in ladders.items():
            for forest in map(forest_of, sizes):
                theirs, verdict = plain_solvers.capped(CAP, baseline, forest)
                ours = proof_seconds(forest, activation="heaviside")
                assert verdict in ("equivalent", None)
                shown = (f"{theirs:.2f}", f"{theirs / ours:.0f}x") if verdict else ("no answer", "")
                yield name, len(forest.estimators_), shown[0], f"{ours:.4f}", shown[1]
                if verdict is None:
                    break

    print_table("One plain formula", ["Solver", "Trees", "Its s", "Ours s", "Speed-up"], rows())
    forest = forest_of(100)
    print_table(
        "100 trees, both networks",
        ["Engine", "Every finite input, s", "The 569 rows, s"],
        (
            (engine, *(f"{proof_seconds(forest, 1, engine=engine, data=s):.2f}" for s in (None, x)))
            for engine in ("auto", "sat", "smt")
        ),
    )


def startup(folder):
    joblib.dump(
        RandomForestClassifier(10).fit(*datasets.load_iris(return_X_y=True)), folder / "iris.joblib"
    )
    ours = run_process(VERIFIER, "verify", folder / "iris.joblib", repeat=7)
    theirs = run_process(sys.executable, "-c", "import sklearn.ensemble", repeat=7)
    assert ours.code == 0
    row = f"{ours.seconds:.2f}", f"{theirs.seconds:.2f}", f"{ours.seconds / theirs.seconds:.2f}"
    print_table("Start-up", ["verify, s", "import sklearn.ensemble, s", "Ratio"], [row])


def main():
    parts = {"scale": scale, "solvers": solvers, "startup": startup}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        for name in [only] if only else parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
