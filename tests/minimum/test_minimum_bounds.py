"""The table of bounds, and the checks of lemma 4 and theorem 5."""

import csv
import json
from itertools import product

import pytest

import verifier
from forest_encodings.minimum import paper
from forest_encodings.minimum.problem import Split
from forest_encodings.minimum.shared_leaves import Lemma4, check_lemma_4
from minimum.brute_force import vote
from verifier.minimum.first_forest import greedy_tree, pad_with_constants
from verifier.minimum.ledger import Ledger
from verifier.minimum.survey.cell import make_cell
from verifier.minimum.survey.lemma_4 import forest_breaking_condition_3
from verifier.minimum.task import majority_task, table_task

STUMPS = [Split(feature, 0, 0, 1) for feature in range(3)]


def test_every_cell_up_to_7_is_proved():
    result = verifier.bounds(7, timeout=None, jobs=1)
    assert (result.status, result.checks_pass) == ("optimal", True)
    assert [cell.lower for cell in result.cells] == [6, 6, 20, 14, 10, 70, 36, 26, 14]
    assert [cell.margin for cell in result.cells] == [6, 6, 20, 14, 10, 70, 34, 20, 14]
    assert [cell.condition_3_always for cell in result.cells] == [True] * 5 + [None] * 4
    assert {cell.theorem_5_proved for cell in result.cells} == {"holds"}
    failing = [(cell.n, cell.trees) for cell in result.cells if cell.theorem_5_stated == "fails"]
    assert failing == [(5, 1), (7, 1)]
    for row in product((0, 1), repeat=3):
        assert vote(result.control, row, (0, 1)) == (sum(row) >= 2)


@pytest.mark.parametrize(
    ("n", "n_trees", "expected"),
    [(5, 3, [7, 10, 12]), (7, 3, [12, 18, 22]), (7, 5, [7, 14, 16]), (9, 3, [23, 34, 40])],
)
def test_closed_forms(n, n_trees, expected):
    forms = paper.power_bound, paper.binomial_bound, paper.polynomial_bound
    assert [form(n, n_trees) for form in forms] == expected


def test_theorem_5_is_rounded_up():
    assert paper.theorem_5_bound(5, 1, as_stated=True) == 23  # 22.6
    assert paper.theorem_5_bound(5, 1, as_stated=False) == 15  # 14.3
    assert paper.fixed_trees_bound(11, 1) == 58  # 57.75


def test_each_part_of_lemma_4_can_fail():
    layers, cube = majority_task(3, 3).problem, majority_task(3, 3, cube=True).problem
    assert check_lemma_4(layers, STUMPS) == (True, True, True)
    assert check_lemma_4(cube, STUMPS) == (False, False, False)
    assert check_lemma_4(layers, [*STUMPS[:2], 0])[1:] == (False, True)
    assert check_lemma_4(layers, [*STUMPS[:2], 1])[1:] == (True, False)


def test_sat_breaks_condition_3_once_a_point_is_gone():
    task = majority_task(3, 3)
    assert forest_breaking_condition_3(task) is None
    kept = [i for i, row in enumerate(task.rows.tolist()) if row != [1, 0, 0]]
    assert forest_breaking_condition_3(table_task(task.rows[kept], task.problem.labels[kept], 3))


def test_an_open_cell_leaves_theorem_5_open():
    task = majority_task(5, 3)
    cell = make_cell(
        Ledger(task, pad_with_constants(task.problem, greedy_tree(task.problem)), "greedy tree")
    )
    assert (cell.status, cell.lower, cell.theorem_5_proved) == ("bounded", 3, "open")


def test_command_writes_table_and_plot(cli, tmp_path):
    table, plot = tmp_path / "bounds.csv", tmp_path / "bounds.svg"
    run = cli("bounds", "--max-n", 5, "--csv", table, "--plot", plot, "--json", "--jobs", 1)
    assert (run.code, json.loads(run.out)["status"]) == (0, "optimal")
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["upper"] for row in rows] == ["6", "6", "20", "14", "10"]
    assert "symmetric polynomial" in plot.read_text()


def test_a_failed_check_shows(cli, monkeypatch):
    monkeypatch.setattr(
        "verifier.minimum.survey.cell.check_lemma_4", lambda *_: Lemma4(True, False, True)
    )
    run = cli("bounds", "--max-n", 3, "--jobs", 1)
    assert run.code == 1
    assert "FAILS" in run.out


@pytest.mark.parametrize("max_n", [4, -1, 13])
def test_bad_max_n(cli, max_n):
    run = cli("bounds", "--max-n", max_n)
    assert run.code == 2
    assert "odd number" in run.err
