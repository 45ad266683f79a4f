import copy
import json
import pickle
import signal
import subprocess
import sys
import time

import joblib
import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from small_models import World, with_trees
from verifier import verify
from verifier.solvers.sat import SatSolver
from verifier.solvers.smt import SmtSolver
from verifier.support.deadline import Deadline, OutOfTime

IRIS = load_iris(as_frame=True)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = IRIS.target_names[IRIS.target]
    for name, seed in (("forest", 0), ("other", 1)):
        model = RandomForestClassifier(5, random_state=seed).fit(IRIS.data, labels)
        joblib.dump(model, f"{name}.joblib")
    IRIS.data.assign(species=labels).iloc[:, ::-1].to_csv("rows.csv", index=False)
    return tmp_path


def test_demo(cli, tmp_path):
    run = cli("demo", "--plot", tmp_path / "demo.svg")
    assert run.code == 0
    assert run.out.index("EQUIVALENT") < run.out.index("DIFFERENT") < run.out.index("layer-1")
    assert "#f6b26b" in (tmp_path / "demo.svg").read_text()  # the marked path


def test_json_and_exit_codes(cli, folder):
    run = cli("verify", "forest.joblib", "--data", "rows.csv", "--json")
    report = json.loads(run.out)
    assert (run.code, report["verdict"], report["counterexample"]) == (0, "equivalent", None)
    assert report["domain"] == "the 150 listed rows, as float32"

    run = cli("verify", "forest.joblib", "other.joblib", "--json", "--save", "found.csv")
    found = json.loads(run.out)["counterexample"]
    row = pd.DataFrame([found["input"]], columns=IRIS.data.columns)
    labels = [joblib.load(f"{name}.joblib").predict(row)[0] for name in ("forest", "other")]
    assert (run.code, found["labels"]) == (1, labels)
    assert labels[0] != labels[1]
    assert cli("verify", "forest.joblib", "other.joblib", "--data", "found.csv").code == 1

    run = cli(
        "verify",
        "forest.joblib",
        "other.joblib",
        "--engine",
        "sat",
        "--timeout",
        "1e-9",
        "--json",
        "--finite",
    )
    assert (run.code, json.loads(run.out)["verdict"]) == (3, "unknown")


def test_nan_is_a_string_in_json(cli, folder):
    model = DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])
    other = copy.deepcopy(model)
    other.tree_.missing_go_to_left[0] ^= 1
    joblib.dump(model, "a.joblib")
    joblib.dump(other, "b.joblib")
    report = json.loads(cli("verify", "a.joblib", "b.joblib", "--json").out)
    assert report["counterexample"]["input"] == ["nan"]
    assert cli("verify", "a.joblib", "b.joblib", "--finite").code == 0


def test_names_stay_text(cli, folder):
    rows = pd.DataFrame({"\x1b[31m$\\frac$": [0.0, 1.0]})
    joblib.dump(DecisionTreeClassifier().fit(rows, ["$\\x$", "b\n"]), "a.joblib")
    joblib.dump(DecisionTreeClassifier().fit(rows * 2, ["$\\x$", "b\n"]), "b.joblib")
    assert "\\x1b[31m$\\frac$=" in cli("verify", "a.joblib", "b.joblib").out
    assert cli("verify", "a.joblib", "--plot", "tree.png").code == 0


def _cyclic():
    tree = DecisionTreeClassifier().fit(IRIS.data, IRIS.target)
    tree.tree_.children_left[2] = 0
    return pickle.dumps(tree)


BAD_FILES = {
    "empty.csv": lambda: ",".join(IRIS.data.columns).encode(),
    "narrow.csv": lambda: b"1,2\n3,4\n",
    "holes.csv": lambda: b"1,2,,4\n",
    "unfitted.pkl": lambda: pickle.dumps(RandomForestClassifier()),
    "outputs.pkl": lambda: pickle.dumps(DecisionTreeClassifier().fit([[0], [1]], [[0, 1], [1, 0]])),
    "linear.pkl": lambda: pickle.dumps(LogisticRegression()),
    "narrow.pkl": lambda: pickle.dumps(DecisionTreeClassifier().fit([[0], [1]], [0, 1])),
    "cut.pkl": lambda: _cyclic()[:300],
    "cyclic.pkl": _cyclic,
    "backwards.json": lambda: b'{"*": [2, 1]}',
}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("forest.joblib --data empty.csv", "is empty"),
        ("forest.joblib --data narrow.csv", "has 2 columns"),
        ("forest.joblib --data holes.csv", "--missing"),
        ("unfitted.pkl", "not fitted"),
        ("outputs.pkl", "outputs"),
        ("linear.pkl", "LogisticRegression"),
        ("cut.pkl", "cut.pkl"),
        ("cyclic.pkl", "cycle"),
        ("absent.pkl", "No such file"),
        ("forest.joblib narrow.pkl", "4 and 1 features"),
        ("forest.joblib --bounds backwards.json", "hold no float32 value"),
        ("forest.joblib --activation abs", "add --data"),
        ("forest.joblib --activation tanh", "unknown activation"),
        ("forest.joblib --activation 0:0,1:1,2:1,3:2 --data rows.csv", "equal end slopes"),
        ("forest.joblib --tolerance 1", "for regressors"),
        ("forest.joblib --timeout 0", "positive"),
        ("forest.joblib --emit miter.txt", ".cnf"),
        ("forest.joblib --data rows.csv --save rows.csv", "also an input"),
        ("forest.joblib --engine fast", "--engine"),
    ],
)
def test_bad_input_gets_one_line(cli, folder, arguments, message):
    for name in set(arguments.split()) & BAD_FILES.keys():
        (folder / name).write_bytes(BAD_FILES[name]())
    run = cli("verify", *arguments.split())
    assert (run.code, run.out) == (2, "")
    assert message in run.err
    assert run.err.count("\n") == 1


def test_a_timeout_after_the_clear_part_reports_what_was_proved(monkeypatch):
    from verifier.equivalence.engines.auto import AutoEngine

    def until_the_ties(engine, comparison, question, judge, effort):
        if effort is not None:
            raise OutOfTime
        return explore(engine, comparison, question, judge, effort)

    explore = AutoEngine.explore
    monkeypatch.setattr(AutoEngine, "explore", until_the_ties)
    world = World(1, missing=False)
    forest = world.forest(leaves="tenths", n_trees=4)
    result = verify(forest, with_trees(forest, [3, 2, 1, 0]))
    assert (result.verdict, result.checks[0].reason) == ("equivalent_up_to_ties", "time ran out")


def test_a_timeout_names_the_leaves_that_are_left():
    tree = DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])
    other = copy.deepcopy(tree)
    other.tree_.value[1] = [0.75, 0.25]
    (check,) = verify(tree, other, finite=True, engine="sat", timeout=1e-9).checks
    assert check.verdict == "unknown"
    assert "proved equal outside 1 leaf" in check.reason


def pigeonhole(holes):
    """Far too hard to finish."""
    seat = np.arange(1, holes * (holes + 1) + 1).reshape(holes + 1, holes).tolist()
    clashes = [[-a[h], -b[h]] for i, a in enumerate(seat) for b in seat[:i] for h in range(holes)]
    return seat + clashes


def hard_solver(kind, deadline):
    clauses = pigeonhole(20)
    if kind == "sat":
        solver = SatSolver(deadline)
        solver.add(clauses)
        return solver
    solver = SmtSolver(deadline)
    solver.add("".join(f"(declare-const v{v} Bool)" for v in range(1, 421)))
    words = (" ".join(f"v{v}" if v > 0 else f"(not v{-v})" for v in clause) for clause in clauses)
    solver.add("".join(f"(assert (or {text}))" for text in words))
    return solver


@pytest.mark.parametrize("kind", ["sat", "smt"])
def test_a_deadline_stops_a_solver(kind):
    with hard_solver(kind, Deadline(1.0)) as solver, pytest.raises(OutOfTime):
        solver.solve()


_INTERRUPTED = """
import runpy, sys
sys.path[:0] = {path!r}
tests = runpy.run_path({file!r})
with tests["hard_solver"]({kind!r}, tests["Deadline"]()) as solver:
    try:
        print("solving", flush=True)
        solver.solve()
    except KeyboardInterrupt:
        print("stopped")
"""


@pytest.mark.parametrize("kind", ["sat", "smt"])
def test_ctrl_c_stops_a_solver(kind):
    script = _INTERRUPTED.format(path=sys.path, file=__file__, kind=kind)
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as child:
        try:
            assert child.stdout.readline() == "solving\n"
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "stopped\n"
        finally:
            child.kill()


def test_a_large_tree_is_drawn_in_part(tmp_path):
    tree = DecisionTreeClassifier().fit(np.arange(80.0)[:, None], np.arange(80) % 2)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert verify(tree, activation="heaviside", plot=tmp_path / "tree.svg")
    assert "Tree 0, below node" in (tmp_path / "tree.svg").read_text()
