"""Runs the examples: every `$ verifier` line, and every Python block."""

import re
import shlex
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

from verifier.cli import commands
from versions import to_onnx

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"^\$ verifier (.*)", re.MULTILINE)
BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)
WITH_EXAMPLES = [p for p in PAGES if COMMAND.search(p.read_text()) or BLOCK.search(p.read_text())]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = load_iris(return_X_y=True, as_frame=True)
    x.assign(label=y).to_csv("rows.csv", index=False)
    (x > x.median()).assign(label=y > 0).groupby(list(x)).first().to_csv("votes.csv")
    forest = RandomForestClassifier(4, random_state=0).fit(x, y)
    joblib.dump(forest, "forest.joblib")
    joblib.dump(RandomForestClassifier(4, max_depth=2, random_state=0).fit(x, y), "pruned.joblib")
    Path("forest.onnx").write_bytes(
        to_onnx(forest, np.zeros((1, 4), np.float32)).SerializeToString()
    )

    for line in COMMAND.findall(page.read_text()):
        assert cli(*shlex.split(line, comments=True)).code == int("# exits 1" in line), line
    for block in BLOCK.findall(page.read_text()):
        exec(block, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_command_escapes_being_run(page):
    assert re.findall(r"^verifier .*", page.read_text(), re.MULTILINE) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", commands.list_commands(None))
def test_help_shows_an_example(name, cli):
    run = cli(name, "--help")
    assert run.code == 0
    assert f"  verifier {name}" in run.out
