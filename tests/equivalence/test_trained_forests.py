import copy
from dataclasses import replace

import numpy as np
import pytest
from pysat.solvers import Glucose4
from sklearn import datasets
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier

from differential import solve_file
from forest_encodings import evaluate, lifting
from forest_encodings.arrays import row_of_each_entry
from forest_encodings.cnf import lemmas
from verifier import convert, verify
from verifier.equivalence import stages
from verifier.readers.opening import open_model

TABLES = ["iris", "wine", "breast_cancer", "digits"]


def trained(name, n_trees=10, **options):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return RandomForestClassifier(n_trees, random_state=0, **options).fit(x, y), x


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("vote", ["soft", "hard"])
@pytest.mark.parametrize("min_samples_leaf", [1, 5])
def test_both_networks_prove_everywhere_and_on_rows(name, vote, min_samples_leaf):
    forest, x = trained(name, min_samples_leaf=min_samples_leaf)
    everywhere = verify(forest, vote=vote)
    assert (everywhere.verdict, everywhere.domain) == ("equivalent", "every finite float32 input")
    assert [check.against for check in everywhere.checks] == ["Heaviside network", "ReLU network"]
    assert verify(forest, vote=vote, data=x).verdict == "equivalent"


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(("engine", "solver"), [("sat", "CaDiCaL"), ("smt", "Z3")])
def test_solvers_prove_with_the_rows_in_the_formula(name, engine, solver):
    forest, x = trained(name, 3)
    result = verify(forest, data=x[:300], engine=engine)
    assert result.verdict == "equivalent"
    assert all(solver in check.method for check in result.checks)


@pytest.mark.parametrize("engine", ["sat", "smt"])
def test_solvers_catch_a_wrong_match(engine, monkeypatch):
    def crossed(*arguments):
        swept = lifting.sweep(*arguments)
        return replace(swept, unit_of_leaf=np.r_[1, 0, swept.unit_of_leaf[2:]])

    monkeypatch.setattr(stages, "sweep", crossed)
    with pytest.raises(AssertionError, match="refutes"):
        verify(trained("iris")[0], engine=engine)


@pytest.mark.parametrize("activation", ["leaky_relu", "abs", "-1:-0.2,0:0,1:1,3:1.5"])
@pytest.mark.parametrize("name", ["iris", "breast_cancer"])
@pytest.mark.parametrize("min_samples_leaf", [1, 3])
def test_other_activations_prove_on_rows_with_ties(activation, name, min_samples_leaf):
    forest, x = trained(name, 4, min_samples_leaf=min_samples_leaf)
    rows = np.random.default_rng(0).permuted(x, axis=0)
    top = np.sort(forest.predict_proba(rows))
    assert np.any(top[:, -1] - top[:, -2] < 1e-12)
    network = convert(forest, activation=activation, data=rows).network
    assert np.array_equal(evaluate.predict(network, rows), forest.predict(rows))
    assert verify(forest, activation=activation, data=rows).verdict == "equivalent"


def test_a_network_built_for_some_rows_differs_elsewhere():
    forest, x = trained("iris", 3)
    result = verify(forest, convert(forest, activation="abs", data=x).network, timeout=60)
    assert result.verdict == "different"


@pytest.mark.parametrize("suffix", [".cnf", ".smt2"])
@pytest.mark.parametrize("activation", ["heaviside", "relu"])
@pytest.mark.parametrize("on_rows", [False, True])
def test_emitted_files_agree_with_the_verdict(suffix, activation, on_rows, tmp_path):
    forest, x = trained("iris", 3)
    path, data = tmp_path / f"miter{suffix}", x if on_rows else None
    network = convert(forest, activation=activation).network
    assert verify(forest, network, emit=path, data=data).verdict == "equivalent"
    assert not solve_file(path)
    swapped = replace(network, votes=network.votes._replace(score=2 - network.votes.score))
    assert verify(forest, swapped, emit=path, data=data).verdict == "different"
    assert solve_file(path)


@pytest.mark.parametrize("engine", ["auto", "sat"])
def test_a_relu_unit_that_grows_without_bound(engine):
    """One sign makes a unit a ramp. Whether that matters depends on the class that it feeds."""
    tree = DecisionTreeClassifier().fit([[0.0], [1.0], [2.0]], [0, 1, 2])
    network = convert(tree, activation="relu").network
    flipped = network.second.weight * np.where(row_of_each_entry(network.second.start) == 0, -1, 1)
    ramp = replace(network, second=network.second._replace(weight=flipped))
    assert verify(tree, ramp, engine=engine).counterexample.labels[1] == 0

    tree = DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])
    tree.tree_.value[1] = tree.tree_.value[2]
    network = convert(tree, activation="relu").network
    ramp = replace(network, second=network.second._replace(weight=-network.second.weight))
    assert verify(tree, ramp, engine=engine).verdict == "equivalent"


def test_the_papers_relu_step_is_not_taken_for_exact():
    """relu(z + 1) - relu(z) is a step over the reals, but not on huge floats."""
    tree = DecisionTreeClassifier().fit([[0.0], [1.0]], [1, 0])
    rows = np.array([[0.0], [1.0]])
    network = convert(tree, activation=[(-1, 0), (0, 0), (2, 2.5)], data=rows).network
    assert verify(tree, network, bounds=[[-1e30, 0]]).verdict == "different"


def test_a_unit_that_varies_too_finely_gives_unknown():
    tree = DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])
    network = convert(tree, activation="leaky_relu", data=np.array([[0.0], [1.0]])).network
    assert verify(tree, network, bounds=[[-1e6, 0]]).verdict == "unknown"


def test_missing_values_need_a_masked_network():
    x, y = datasets.load_wine(return_X_y=True)
    x[np.random.default_rng(0).random(x.shape) < 0.1] = np.nan
    forest = ExtraTreesClassifier(5, random_state=0).fit(x, y)
    result = verify(forest, missing=True)
    assert (result.verdict, result.domain) == ("equivalent", "every finite float32 input, and NaN")
    assert verify(forest, missing=True, data=x, activation="abs").verdict == "equivalent"


def test_float64_model_with_categories_and_a_cut_at_zero():
    random = np.random.default_rng(0)
    x = np.c_[random.choice([-1.0, 1.0], 300), random.integers(6, size=300)]
    y = (x[:, 0] > 0) ^ np.isin(x[:, 1], [1, 4])
    model = HistGradientBoostingClassifier(max_iter=4, categorical_features=[1]).fit(x, y)
    for engine in ("auto", "sat", "smt"):
        result = verify(model, missing=True, engine=engine)
        assert (result.verdict, result.dtype) == ("equivalent", "float64")


def test_one_leaf_and_very_deep_trees():
    assert verify(DecisionTreeClassifier().fit([[0.0], [1.0]], ["only", "only"]))
    deep = DecisionTreeClassifier().fit(np.arange(2000.0)[:, None], np.arange(2000) % 2)
    assert deep.get_depth() > 1500
    assert verify(deep)
    other = copy.deepcopy(deep)
    leaf = other.tree_.compute_node_depths().argmax()
    other.tree_.value[leaf] = 1 - other.tree_.value[leaf]
    assert other.apply([verify(deep, other).counterexample.input]) == leaf


def test_the_domain_says_when_threads_would_change_the_sums():
    assert "n_jobs=1" in verify(trained("iris", n_jobs=2, max_depth=2)[0]).domain
    assert "n_jobs" not in verify(trained("iris", n_jobs=2)[0]).domain


def test_the_lemmas_leave_out_no_leaf(monkeypatch):
    """Runs of nodes begin and end inside trees; a wrong unit on any one leaf must be noticed."""
    monkeypatch.setattr(lemmas, "_NODES_AT_ONCE", 7)
    forest = trained("iris", 3)[0]
    network = convert(forest).network
    swept = lifting.sweep(network, open_model(forest).read("float32"), network.accepts)

    def satisfiable(swept):
        return [Glucose4(circuit.clauses).solve() for circuit in lemmas.sweep_lemmas(swept)]

    assert not any(satisfiable(swept))
    for leaf in range(len(swept.unit_of_leaf)):
        wrong = swept.unit_of_leaf.copy()
        wrong[leaf] = wrong[leaf - 1]
        assert sum(satisfiable(replace(swept, unit_of_leaf=wrong))) == 1
