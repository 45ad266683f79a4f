"""`distill` as users meet it: the function, the command and the estimator."""

import json
import threading
from types import SimpleNamespace

import joblib
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine, make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text, plot_tree
from sklearn.utils.estimator_checks import check_estimator

from verifier import DistilledTreeClassifier, InputError, distill
from verifier.distillation import autoencoder
from verifier.distillation.exact import proved
from verifier.distillation.waiting import run_aside
from verifier.support.deadline import Deadline, OutOfTime
from versions import to_onnx

QUICK = {"samples": 3000, "prove_leaves": False}


@pytest.fixture(scope="module")
def iris():
    data = load_iris(as_frame=True)
    rows = data.data.set_axis(["sepal", "$width$", "petal\x1b", "area"], axis=1)
    labels = data.target_names[data.target]
    return RandomForestClassifier(5, max_depth=3, random_state=0).fit(rows, labels), rows, labels


@pytest.fixture
def files(iris, tmp_path):
    forest, rows, labels = iris
    joblib.dump(forest, tmp_path / "forest.joblib")
    rows.assign(kind=labels).iloc[:, ::-1].to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "forest.joblib", tmp_path / "rows.csv", tmp_path / "tree.joblib"


def probes(forest, columns, count=5000):
    """Rows made of the floats on both sides of the forest's thresholds, and huge ones."""
    random, values = np.random.default_rng(0), {}
    trees = [member.tree_ for member in np.ravel(forest.estimators_)]
    for feature, name in enumerate(columns):
        cuts = np.float32(np.concatenate([t.threshold[t.feature == feature] for t in trees]))
        near = np.r_[cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf), -1e30, 1e30]
        values[name] = random.choice(near, count)
    return pd.DataFrame(values)


def test_the_default_beats_cart_and_reports_what_the_library_measures():
    rows, labels = make_classification(1600, 8, n_informative=5, random_state=0)
    train, test = rows[:600], rows[600:]
    forest = RandomForestClassifier(30, random_state=0).fit(train, labels[:600])
    options = {"test": test, "test_target": labels[600:], "prove_leaves": False}
    result = distill(forest, train, max_nodes=63, samples=30_000, **options)
    assert result.nodes == result.tree.tree_.node_count <= 63
    assert result.fidelity == result.tree.score(test, forest.predict(test))
    assert result.accuracy == result.tree.score(test, labels[600:])
    assert result.held_out.teacher_accuracy == forest.score(test, labels[600:])
    assert dict(result.held_out.curve)[result.nodes] == result.fidelity
    cart = DecisionTreeClassifier(max_leaf_nodes=32, random_state=0).fit(train, labels[:600])
    assert 1 - result.fidelity < 0.8 * (1 - cart.score(test, forest.predict(test)))
    assert not result.held_out.teacher_saw_rows
    assert "teacher was trained on these" in str(distill(forest, train, **QUICK))
    assert "teacher was trained on these" not in str(distill(forest, test, **QUICK))


@pytest.mark.parametrize("method", ["auto", "cart", "born-again", "autoencoder"])
def test_every_method_takes_missing_values_and_keeps_a_rare_class(method, monkeypatch):
    monkeypatch.setattr(autoencoder, "_UPDATES", 100)
    rows, labels = load_wine(return_X_y=True)
    rows[labels == 1, 0], labels[0] = np.nan, 9
    forest = RandomForestClassifier(5, bootstrap=False, random_state=0).fit(rows, labels)
    options = QUICK | {"method": method, "samples": None if method == "cart" else 3000}
    first, second = (distill(forest, rows, max_nodes=20, **options) for _ in range(2))
    assert first.nodes <= 19
    assert first.tree.classes_.tolist() == [0, 1, 2, 9]
    assert first.tree.score(rows, forest.predict(rows)) > 0.85
    assert first.rules() == second.rules()
    assert "missing" in first.rules()
    assert distill(forest, rows, max_nodes=2, **options).nodes == 1


def test_the_seed_changes_the_generated_rows(iris):
    forest, rows, _ = iris
    sizes = [distill(forest, rows, seed=s, **QUICK).tree.tree_.n_node_samples[1] for s in (0, 1)]
    assert sizes[0] != sizes[1]


def test_the_tree_works_with_the_librarys_tools(iris):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    forest, rows, _ = iris
    result = distill(forest, rows, **QUICK)
    tree = result.tree
    assert type(tree) is DecisionTreeClassifier
    assert tree.feature_names_in_.tolist() == list(rows)
    assert "class: setosa" in export_text(tree)
    assert len(plot_tree(tree, ax=FigureCanvasAgg(Figure()).figure.subplots())) >= result.nodes
    assert tree.feature_importances_.sum() == pytest.approx(1)
    inputs = probes(forest, rows)
    matrix = inputs.to_numpy(np.float32)
    session = onnxruntime.InferenceSession(to_onnx(tree, matrix).SerializeToString())
    assert np.array_equal(session.run(None, {"X": matrix})[0], tree.predict(inputs))


def test_the_rules_label_rows_as_the_tree_does():
    rows, labels = load_wine(return_X_y=True)
    rows = rows.astype(np.float32)
    forest = RandomForestClassifier(5, random_state=0).fit(rows, labels)
    result = distill(forest, rows, max_nodes=41, **QUICK)
    frame, labelled = pd.DataFrame(rows).add_prefix("x"), []
    for rule in result.rules().splitlines():
        condition, label = rule.split(" -> ")
        labelled += [(row, int(label)) for row in frame.query(condition, engine="python").index]
    assert sorted(labelled) == list(enumerate(result.tree.predict(rows)))


def test_leaves_are_proved_or_have_a_true_counterexample(iris):
    forest, rows, _ = iris
    result = distill(forest, rows, max_nodes=21, samples=3000, timeout=np.inf)
    inputs = probes(forest, rows)
    refuted = set(result.tree.apply(inputs)[result.tree.predict(inputs) != forest.predict(inputs)])
    assert {check.verdict for check in result.leaf_checks} == {"equivalent", "different"}
    for check in result.leaf_checks:
        if check.verdict == "equivalent":
            assert check.node not in refuted
        else:
            row = pd.DataFrame([check.input], columns=rows.columns)
            assert result.tree.apply(row)[0] == check.node
            assert forest.predict(row)[0] == check.teacher_label != result.tree.predict(row)[0]


def test_the_command_writes_the_tree_the_rules_and_the_plot(cli, files):
    model, rows, output = files
    rules, plot = output.with_name("rules.txt"), output.with_name("curve.svg")
    arguments = (
        "distill",
        model,
        "--data",
        rows,
        "--target",
        "kind",
        "--samples",
        3000,
        "-o",
        output,
    )
    run = cli(*arguments, "--rules", rules, "--plot", plot, "--json")
    report, tree = json.loads(run.out), joblib.load(output)
    assert run.code == 0
    assert (report["nodes"], report["leaves"]) == (tree.tree_.node_count, tree.get_n_leaves())
    assert report["accuracy"] > 0.85
    assert rules.read_text().count(" -> ") == len(report["leaf_checks"]) == report["leaves"]
    assert "<svg" in plot.read_text()
    text = cli(*arguments).out
    assert "on 30 held-out rows" in text
    assert "\x1b" not in text
    assert r"petal\x1b" in text


@pytest.mark.parametrize("objective", ["leaves", "depth"])
def test_the_exact_command_gives_an_equal_tree(cli, files, iris, objective):
    model, _, output = files
    run = cli(
        "distill",
        model,
        "--exact",
        "--objective",
        objective,
        "--timeout",
        "inf",
        "-o",
        output,
        "--json",
    )
    report, inputs = json.loads(run.out), probes(iris[0], iris[1])
    assert (run.code, report["status"], report["verdict"]) == (0, "optimal", "equivalent")
    assert report["lower"] == report["upper"] == report[objective]
    assert np.array_equal(joblib.load(output).predict(inputs), iris[0].predict(inputs))


def test_exact_trees_of_boosting_and_within_bounds(iris):
    _, rows, labels = iris
    model = GradientBoostingClassifier(n_estimators=3, max_depth=2, random_state=0)
    inputs = probes(model.fit(rows, labels), rows)
    whole = distill(model, exact=True, timeout=np.inf)
    assert np.array_equal(whole.tree.predict(inputs), model.predict(inputs))
    part, inside = (
        distill(model, exact=True, bounds={"area": [1.7, 9]}),
        inputs.query("1.71 < area < 9"),
    )
    assert np.array_equal(part.tree.predict(inside), model.predict(inside))
    assert (whole.status, part.status) == ("optimal", "optimal")
    assert part.leaves < whole.leaves


def test_a_wrong_exact_tree_is_never_written(cli, files, monkeypatch):
    def with_a_wrong_leaf(*arguments):
        shrunk = shrink(*arguments)
        shrunk.outline[-1] = ~((~shrunk.outline[-1] + 1) % 3)
        return shrunk

    shrink, (model, _, output) = proved.shrink, files
    monkeypatch.setattr(proved, "shrink", with_a_wrong_leaf)
    run = cli("distill", model, "--exact", "-o", output)
    assert (run.code, output.exists()) == (4, False)
    assert "differs from the model" in run.err


def test_an_unproved_exact_tree_is_never_written(cli, files, monkeypatch):
    model, _, output = files
    monkeypatch.setattr(proved, "verify", lambda *_, **__: SimpleNamespace(verdict="unknown"))
    run = cli("distill", model, "--exact", "-o", output, "--json")
    assert (run.code, json.loads(run.out)["status"], output.exists()) == (3, "bounded", False)


def test_an_unfinished_search_is_bounded(cli, files, monkeypatch):
    shrink, (model, _, output) = proved.shrink, files
    monkeypatch.setattr(proved, "shrink", lambda *arguments: shrink(*arguments, capacity=8))
    run = cli("distill", model, "--exact", "-o", output)
    assert (run.code, output.exists()) == (3, True)
    assert run.out.startswith("bounded")
    assert "between" in run.out


@pytest.mark.parametrize("method", ["auto", "autoencoder"])
def test_without_time_there_is_still_a_tree_and_a_note(iris, method):
    result = distill(iris[0], iris[1], method=method, timeout=1e-9)
    assert (result.nodes, result.generated) == (1, 0)
    assert "timeout" in result.notes[0]
    assert distill(iris[0], exact=True, timeout=1e-9).tree is None


def test_a_library_call_that_never_ends_is_left_at_the_deadline():
    release = threading.Event()
    with pytest.raises(OutOfTime):
        run_aside("waiting", release.wait, Deadline(0.01))
    release.set()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"data": None}, "either rows"),
        ({"exact": True}, "either rows"),
        ({"data": None, "exact": True, "max_nodes": 5}, "leave out"),
        ({"objective": "depth"}, "add --exact"),
        ({"method": "best"}, "choose one of"),
        ({"max_nodes": 0}, "at least 1"),
        ({"samples": 10**12}, "at most"),
        ({"holdout": 1}, "share"),
        ({"seed": -1}, "seed"),
        ({"target": "colour"}, "not among"),
        ({"target": np.zeros(150)}, "is a class of the model"),
        ({"target": ["setosa"]}, "one for each"),
        ({"data": [[1, 2]]}, "takes 4 features"),
        ({"data": [[1, 2, 3, 1e39]]}, "row 1, column 3"),
        ({"model": DecisionTreeRegressor().fit([[0], [1]], [0, 1])}, "regressor"),
    ],
)
def test_bad_input_is_refused(iris, options, words):
    with pytest.raises(InputError, match=words):
        distill(**{"model": iris[0], "data": iris[1]} | options)


def test_the_command_will_not_overwrite_its_model(cli, files):
    run = cli("distill", files[0], "--exact", "-o", files[0])
    assert run.code == 2
    assert "also an input" in run.err


@pytest.mark.filterwarnings("ignore")
def test_the_estimator_passes_the_librarys_checks():
    teacher = RandomForestClassifier(3)
    results = check_estimator(DistilledTreeClassifier(teacher, samples=200, max_nodes=15))
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_estimator_in_a_pipeline_and_a_grid_search(iris):
    forest, rows, labels = iris
    student = DistilledTreeClassifier(forest, samples=500, random_state=0)
    grid = {"distilledtreeclassifier__max_nodes": [1, 9]}
    search = GridSearchCV(make_pipeline(StandardScaler(), student), grid, cv=2).fit(rows, labels)
    assert search.best_params_ == {"distilledtreeclassifier__max_nodes": 9}
    assert search.best_score_ > 0.9


def test_the_estimator_keeps_a_frozen_teacher(iris):
    forest, rows, labels = iris
    shuffled = rows.iloc[:, ::-1]
    student = DistilledTreeClassifier(FrozenEstimator(forest), samples=2000, random_state=0)
    assert student.fit(shuffled, labels[::-1]).score(shuffled, forest.predict(rows)) > 0.95
