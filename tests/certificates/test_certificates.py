import copy
import json
import shutil
from itertools import product
from pathlib import Path

import dratify
import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from differential import faulty_network, two_forests
from small_models import World, brute_force
from verifier import InputError, check, distill, search, verify
from verifier.certificates import proofs
from verifier.certificates.folder import digest
from verifier.checking import drat
from verifier.equivalence.domains import describe_domain
from verifier.tables.bounds import read_bounds
from versions import to_onnx

X, Y = load_iris(return_X_y=True)
FOREST = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, Y)
STORED = Path(__file__).parent / "stored"
seeds = st.integers(0, 2**32)


def edit(folder, arrays=None, **changes):
    manifest = json.loads((folder / "certificate.json").read_text())
    (folder / "certificate.json").write_text(json.dumps(manifest | changes))
    np.savez(folder / "arrays.npz", **dict(np.load(folder / "arrays.npz")) | (arrays or {}))


@pytest.mark.parametrize("data", [None, X])
def test_a_default_forest_against_both_networks(data, tmp_path):
    forest = RandomForestClassifier(random_state=0).fit(X, Y)
    assert verify(forest, data=data, certificate=tmp_path).certificate.asserted == ()
    result = check(tmp_path, forest)
    assert (result.status, result.proofs) == ("valid", len(list(tmp_path.glob("*.drat"))))
    assert check(tmp_path, FOREST).status == "invalid"
    with pytest.raises(InputError, match="about 1 model"):
        check(tmp_path)


def test_an_equal_export_and_a_counterexample(tmp_path):
    forest = RandomForestClassifier(11, random_state=0).fit(X, Y == 1)
    export = to_onnx(forest, X[:1].astype(np.float32))
    assert verify(forest, export, finite=True, certificate=tmp_path)
    assert check(tmp_path, forest, export)
    assert verify(forest, export, certificate=tmp_path).verdict == "different"
    assert "differ" in check(tmp_path, forest, export).claim
    assert check(tmp_path, forest, export)
    edit(tmp_path, counterexample=X[0].tolist())
    assert "agree on the counterexample" in check(tmp_path, forest, export).fault


def test_an_exact_tree_is_proved_equal_and_only_asserted_minimal(cli, tmp_path):
    model, tree, proof = (tmp_path / name for name in ("model.joblib", "tree.joblib", "proof"))
    joblib.dump(FOREST, model)
    assert cli("distill", model, "--exact", "-o", tree, "--certificate", proof).code == 0
    run = cli("check", proof, model, tree, "--json")
    report = json.loads(run.out)
    assert (run.code, report["status"], len(report["asserted"])) == (3, "incomplete", 1)
    assert "leaves below" in report["asserted"][0]
    assert cli("check", proof, tree, model).code == 1
    verify(FOREST, distill(FOREST, exact=True).tree, finite=True, certificate=proof)
    assert cli("check", proof, model, tree).code == 0


@pytest.mark.parametrize(
    ("engine", "step"), [("sat", "at most 13 leaves"), ("auto", "margin bound")]
)
def test_a_minimum(engine, step, tmp_path):
    search(n=5, trees=3, engine=engine, jobs=1, certificate=tmp_path)
    result = check(tmp_path)
    assert (result.status, len(result.assumed)) == ("valid", engine == "sat")
    assert "has 14 leaves" in result.claim
    assert step in result.checked[-1]
    for false_claim in (
        {"majority": {"n": 7, "cube": False}},
        {"upper": 13, "lower": 13},
        {"trees": 5},
    ):
        shutil.copytree(tmp_path, tmp_path / "copy", ignore=lambda *_: ["copy"], dirs_exist_ok=True)
        edit(tmp_path / "copy", **false_claim)
        assert check(tmp_path / "copy").status == "invalid"


def test_a_table_above_the_margin_bound(tmp_path):
    rows = np.array(list(product((0, 1), repeat=3)))
    labels = np.array(["even", "odd", "odd", "other", "odd", "even", "other", "even"])
    found = search(rows, labels, trees=3, jobs=1, symmetry=False, certificate=tmp_path)
    result = check(tmp_path)
    assert (result.status, result.proofs, result.assumed) == ("valid", 1, [])
    edit(tmp_path, method="margin")
    assert "margin bound is lower" in check(tmp_path).fault
    padded = found.document | {
        "trees": [[0, t, t] if i == 0 else t for i, t in enumerate(found.forest)]
    }
    leaves = json.dumps(padded["trees"]).count('"') // 2
    edit(tmp_path, method="sat", forest=padded, lower=leaves, upper=leaves)
    assert check(tmp_path).status == "invalid"


def test_a_step_without_a_proof_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(proofs, "MOST_CONFLICTS", 1)
    assert search(n=5, trees=3, engine="sat", jobs=1, certificate=tmp_path).certificate.asserted
    result = check(tmp_path)
    assert (result.status, bool(result)) == ("incomplete", False)
    assert result.asserted == ["that no forest has fewer than 14 leaves"]


def test_an_outside_checker_accepts_the_proofs(tmp_path):
    verify(FOREST, certificate=tmp_path / "networks")
    search(n=3, trees=3, engine="sat", jobs=1, certificate=tmp_path / "search")
    formulas = list(tmp_path.glob("*/*.cnf"))
    assert len(formulas) == 3
    for path in formulas:
        formula = dratify.parse_dimacs(path.read_text())
        assert dratify.check_proof(formula, path.with_suffix(".drat").read_text()).ok
    assert not dratify.check_proof(dratify.parse_dimacs("p cnf 2 1\n1 2 0\n"), "0\n").ok


def random_pair(seed):
    world = World(seed)
    return world, (two_forests, faulty_network)[seed % 2](world)


@settings(max_examples=120)
@given(seeds, st.sampled_from(["model", "domain", "verdict"]), st.booleans())
def test_tampering_never_passes_a_false_claim(tmp_path_factory, seed, what, forge_formulas):
    """The forger also updates the hashes and the domain's text, so only the proofs can object."""
    folder, (world, (first, second)) = tmp_path_factory.mktemp("proof"), random_pair(seed)
    corner = [bounds | {"max": bounds["min"], "missing": False} for bounds in world.bounds]
    if brute_force(first, world.rows) == brute_force(second, world.rows):
        return
    certified = first if what == "model" else second
    verify(
        first,
        certified,
        bounds=corner if what == "domain" else world.bounds,
        dtype=world.dtype,
        certificate=folder,
    )
    domain = read_bounds(world.bounds, first.accepts, None)
    names = tuple(f"x{feature}" for feature in range(domain.n_features))
    edit(
        folder,
        {key: getattr(domain, key) for key in ("low", "high", "missing")},
        verdict="equivalent",
        models=[digest(first), digest(second)],
        domain=describe_domain(domain, first.accepts, names),
        pairs=[{"proved": True, "ratio": 1.0}],
    )
    with pytest.MonkeyPatch.context() as patch:
        if forge_formulas:  # as if the stored formulas had been replaced by the right ones
            patch.setattr("verifier.checking.findings._same_formula", lambda *_: True)
        assert check(folder, first, second).status == "invalid"


@given(st.data())
def test_a_dropped_or_cut_piece_is_noticed(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("proof")
    shutil.copytree(STORED / "search", folder, dirs_exist_ok=True)
    path = folder / data.draw(st.sampled_from(["fewer-leaves.drat", "fewer-leaves.cnf"]))
    lines = path.read_text().splitlines(keepends=True)
    if data.draw(st.booleans()):
        path.unlink()
    else:
        path.write_text("".join(lines[: data.draw(st.integers(0, len(lines) // 20))]))
    assert check(folder).status == "invalid"


literals = st.integers(-4, 4).filter(bool)


@settings(max_examples=300)
@given(
    st.lists(st.lists(literals, min_size=1, max_size=3), max_size=14),
    st.lists(st.tuples(st.booleans(), st.lists(literals, max_size=2)), max_size=8),
)
def test_the_proof_checker_accepts_only_unsatisfiable_formulas(clauses, steps):
    satisfiable = any(
        all(any(values[abs(v) - 1] == (v > 0) for v in clause) for clause in clauses)
        for values in product((False, True), repeat=4)
    )
    text = "".join(f"{'d ' * delete}{' '.join(map(str, lemma))} 0\n" for delete, lemma in steps)
    formula = drat.as_clause_list(clauses)
    assert not (satisfiable and drat.refutes(drat.parse(f"{text}0\n".encode()), formula, 4))
    every_case = "".join(
        " ".join(map(str, signs * np.arange(1, size + 1))) + " 0\n"
        for size in (3, 2, 1)
        for signs in product((1, -1), repeat=size)
    )
    assert drat.refutes(drat.parse(every_case.encode()), formula, 4) == (not satisfiable)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("certificate.json", b"{"),
        ("certificate.json", b'{"format": "forest-verifier/certificate", "version": 2}'),
        ("certificate.json", b'{"format": "forest-verifier/certificate", "version": 1}'),
        ("arrays.npz", b"PK"),
        ("fewer-leaves.drat", b"1 x 0\n"),
        ("fewer-leaves.drat", b"99999999999999999999 0\n"),
        ("fewer-leaves.drat", None),
    ],
)
def test_damaged_files_get_one_line(cli, tmp_path, file, content):
    shutil.copytree(STORED / "search", tmp_path, dirs_exist_ok=True)
    with (tmp_path / file).open("wb") as damaged:
        damaged.truncate(3_000_000_000) if content is None else damaged.write(content)
    run = cli("check", tmp_path)
    assert (run.code, run.err.count("\n")) == (2, 1)


def test_other_files_are_never_replaced(tmp_path):
    (tmp_path / "mine.cnf").write_text("precious")
    with pytest.raises(InputError, match="other files"):
        verify(FOREST, certificate=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.cnf"]


def stored_models():
    tree = DecisionTreeClassifier().fit([[0.0], [1.0], [2.0], [3.0]], [0, 1, 0, 0])
    softer = copy.deepcopy(tree)
    softer.tree_.value[:] = 0.75 * softer.tree_.value + 0.1
    return tree, softer


def test_released_certificates_still_check():
    tree, softer = stored_models()
    assert check(STORED / "search")
    assert check(STORED / "networks", tree)
    assert check(STORED / "models", tree, softer)
