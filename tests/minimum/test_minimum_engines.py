"""Each engine against brute force, and against the other."""

from functools import cache, partialmethod
from itertools import count
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import verifier
from forest_encodings.minimum.cubes import Cubes
from forest_encodings.minimum.formula import ForestFormula, estimate_clauses
from forest_encodings.minimum.margin import error_table, margin_bound
from forest_encodings.minimum.problem import count_leaves
from forest_encodings.minimum.regions import list_regions
from forest_encodings.minimum.symmetry import complement, interchangeable_features
from minimum.brute_force import leaves_of, tables, true_minimum, vote
from verifier.minimum import coordinator, improvers
from verifier.minimum.budget import weighting
from verifier.minimum.budget.expansion import Expander
from verifier.minimum.budget.frontier import BudgetRefutation
from verifier.minimum.budget.orbits import canonical_forms, find_symmetries
from verifier.minimum.sat_search import SatRefutation
from verifier.minimum.task import majority_task, table_task
from verifier.minimum.workshop import Workshop
from verifier.solvers.sat import SatSolver
from verifier.support.deadline import Deadline

BOTH = ("permutations", "complement")


def decide(method, task, leaves, symmetry):
    """One complete engine alone: a checked forest's size, or None after a refutation."""
    with Workshop(task.problem, symmetry) as workshop:
        refutation = method(workshop, leaves)
        while unit := refutation.take():
            if forest := refutation.settle(unit, unit.run(workshop, 60)):
                assert task.is_solved_by(forest)
                assert not refutation.is_complete
                return count_leaves(*forest)
        assert refutation.is_complete
    return None


@pytest.mark.parametrize(
    ("family", "n_trees"),
    [
        (tables(2, 7), st.integers(1, 3)),
        (tables(2, 5), st.integers(4, 5)),
        (tables(2, 6, width=2, levels=4), st.integers(1, 4)),
        (tables(3, 5), st.integers(1, 3)),
        (tables(3, 4, width=2, levels=3), st.integers(2, 4)),
        (tables(2, 7, closed_under=["permutations"]), st.integers(2, 3)),
        (tables(3, 5, closed_under=["permutations"]), st.integers(2, 3)),
        (tables(2, 6, width=4, closed_under=["complement"]), st.integers(2, 3)),
        (tables(2, 6, width=2, levels=3, closed_under=BOTH), st.integers(2, 3)),
        (tables(2, 6, closed_under=BOTH), st.just(3)),
    ],
)
@settings(max_examples=4)
@given(data=st.data())
def test_engines_match_brute_force(family, n_trees, data):
    (rows, labels), n_trees = data.draw(family), data.draw(n_trees)
    truth, task = true_minimum(rows, labels, n_trees), table_task(rows, labels, n_trees)
    assert margin_bound(task.problem, list_regions(task.problem)) <= truth
    for symmetry in (True, False):
        for engine in ("auto", "sat"):
            found = verifier.search(
                rows, labels, trees=n_trees, engine=engine, symmetry=symmetry, jobs=1
            )
            assert (found.status, found.lower, leaves_of(found.forest)) == ("optimal", truth, truth)
            assert [vote(found.forest, row, sorted(set(labels))) for row in rows] == labels
        if max(labels) == 1:
            assert decide(BudgetRefutation, task, truth, symmetry) == truth
            assert decide(BudgetRefutation, task, truth - 1, symmetry) is None


@pytest.mark.parametrize("closed_under", [(), ["permutations"], ["complement"], BOTH])
@settings(max_examples=4)
@given(data=st.data(), n_trees=st.integers(2, 5), steps=st.sampled_from([7, 10**6]))
def test_budget_search_matches_sat_on_larger_tables(closed_under, data, n_trees, steps):
    task = table_task(*data.draw(tables(2, 10, width=4, closed_under=closed_under)), n_trees)
    truth = next(size for size in count(n_trees) if decide(SatRefutation, task, size, True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Expander, "expand", partialmethod(Expander.expand, steps=steps))
        for symmetry in (True, False):
            assert decide(BudgetRefutation, task, truth, symmetry) == truth
            assert decide(BudgetRefutation, task, truth - 1, symmetry) is None


def test_stopping_and_going_on_loses_no_tree(monkeypatch):
    def children(steps):
        workshop, found = Workshop(majority_task(5, 3).problem, symmetry=False), set()
        waiting = [BudgetRefutation(workshop, 17).take().batch]
        while waiting:
            outcome = Expander(workshop).expand(waiting.pop(), steps)
            waiting += outcome.rest
            found |= set() if outcome.keys is None else set(map(bytes, outcome.keys))
        return found

    monkeypatch.setattr(weighting, "_FINE", (1, 0.0))
    whole = children(10**9)
    assert len(whole) > 100
    assert children(11) >= whole  # a fresh cache lets some useless trees through


@pytest.mark.parametrize(
    ("n", "n_trees", "leaves"),
    [(1, 1, 2), (3, 1, 6), (3, 3, 6), (5, 1, 20), (5, 3, 14), (5, 5, 10)],
)
def test_sat_alone_proves_small_cells(n, n_trees, leaves, monkeypatch):
    monkeypatch.setattr(Workshop, "regions", property(lambda _: pytest.fail("regions were used")))
    found = verifier.search(n=n, trees=n_trees, engine="sat", jobs=1)
    assert (found.status, found.upper, found.lower_method) == ("optimal", leaves, "SAT")


def test_resampling_alone_gives_only_an_upper_bound():
    found = verifier.search(n=7, trees=3, until_upper=38, jobs=1)
    assert (found.upper <= 38, found.upper_method) == (True, "Gibbs resampling")
    assert (found.status, found.lower, found.lower_method) == ("bounded", 34, "margin bound")


def test_fewest_errors_match_a_count_by_symmetry():
    @cache
    def fewest(free, needed, leaves):
        """X_n below a node, where label 1 needs so many more ones."""
        errors = min(comb(free, ones) if ones >= 0 else 0 for ones in (needed, needed - 1))
        for share in range(1, leaves if errors else 0):
            both = fewest(free - 1, needed, share) + fewest(free - 1, needed - 1, leaves - share)
            errors = min(errors, both)
        return errors

    problem = majority_task(9, 3).problem
    regions = list_regions(problem)
    table = error_table(problem, regions, np.ones((1, problem.n_points), np.int16), 60)
    assert table.curve()[0].tolist() == [fewest(9, 5, leaves) for leaves in range(1, 61)]
    assert margin_bound(problem, regions) == 96


@pytest.mark.parametrize("symmetry", [True, False])
def test_cubes_cover_their_parent(symmetry):
    problem = table_task(np.eye(7), [0, 1, 2, 0, 1, 2, 0], 3).problem
    formula, cubes = ForestFormula(problem, 11, symmetry=symmetry), Cubes(problem, 9, symmetry)
    waiting, satisfiable = [()], 0
    while waiting:
        cube = waiting.pop()
        with SatSolver(Deadline()) as solver:
            solver.add(formula.circuit.clauses)
            satisfiable += solver.solve(cubes.assumptions(cube, formula))
            children = cubes.children(cube)
            solver.add([-lit for lit in cubes.assumptions(child, formula)] for child in children)
            assert not children or not solver.solve(cubes.assumptions(cube, formula))
        waiting += children[:2] if len(cube) < 3 else []
    assert satisfiable > 1


def test_formula_is_repeatable_and_its_size_predictable():
    problem = majority_task(5, 3).problem
    rows = ForestFormula(problem, 13).circuit.clauses
    assert rows == ForestFormula(majority_task(5, 3).problem, 13).circuit.clauses
    assert 0.5 < estimate_clauses(problem, 13) / len(rows) < 2


def test_symmetries_are_found_only_where_they_hold():
    rows = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert interchangeable_features(table_task(rows, [0, 1, 0, 1], 3).problem) == [[0, 2], [1]]
    assert complement(table_task(rows, [0, 1, 0, 1], 3).problem) is None
    assert complement(majority_task(5, 3).problem) is not None
    assert complement(majority_task(5, 4).problem) is None


def test_canonical_forms_merge_images_and_nothing_else():
    problem, random = majority_task(5, 3).problem, np.random.default_rng(0)
    point = {tuple(row): i for i, row in enumerate(problem.ranks)}
    rooms = random.integers(0, 3, (20, problem.n_points)).astype(np.int8)
    images = [
        room[[point[tuple(row)] for row in (problem.ranks ^ flip)[:, random.permutation(5)]]]
        for room, flip in zip(rooms, [0, 1] * 10, strict=True)
    ]
    forms = canonical_forms(find_symmetries(problem), rooms)
    assert np.array_equal(forms, canonical_forms(find_symmetries(problem), np.array(images)))
    assert len(np.unique(forms, axis=0)) == 20


def test_wide_table_goes_to_sat():
    rows = np.random.default_rng(0).integers(0, 2, (60, 40))
    labels = rows[:, [3, 17, 31]].sum(axis=1) >= 2
    assert list_regions(table_task(rows, labels, 3).problem) is None
    found = verifier.search(rows, labels, trees=3, jobs=1)
    assert (found.status, found.upper, found.lower_method) == ("optimal", 6, "SAT")


def test_a_wrong_forest_is_never_returned(cli, monkeypatch):
    def settle(self, unit, outcome, ledger):
        ledger.offer([0, 1, 1], "a planted fault")

    monkeypatch.setattr(improvers.GibbsImprover, "settle", settle)
    run = cli("search", "--n", 5, "--trees", 3, "--until-upper", 14, "--jobs", 1)
    assert (run.code, run.out) == (4, "")
    assert "mislabels" in run.err


def test_a_bound_above_a_forest_is_never_returned(cli, monkeypatch):
    monkeypatch.setattr(coordinator, "margin_bound", lambda *_: 23)
    run = cli("search", "--n", 5, "--trees", 3, "--jobs", 1)
    assert (run.code, run.out) == (4, "")
