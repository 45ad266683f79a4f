"""The exact search against brute force on grids, with scikit-learn judging the tree."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distillation.grids import RULES, SHAPES, brute_force, grid_of, random_forest
from forest_encodings import cells as cell_module
from forest_encodings.evaluate import predict
from verifier.distillation.exact import faithful
from verifier.distillation.exact.outline import count_leaves, to_tree
from verifier.distillation.exact.shrinking import CAPACITY, shrink
from verifier.distillation.teacher import Teacher
from verifier.support.deadline import Deadline, OutOfTime


def first_outline(forest, deadline=None):
    tests = cell_module.tests_of(forest.trees)
    cells, (sets,) = cell_module.divide(forest.accepts.finite(), tests)
    return cells, faithful.faithful_outline(forest, cells, sets, deadline or Deadline())


def search(forest, objective, capacity=CAPACITY, deadline=None):
    cells, outline = first_outline(forest)
    n_classes = len(forest.readout.classes)
    shrunk = shrink(outline, cells, n_classes, objective, deadline or Deadline(), capacity)
    tree = to_tree(shrunk.outline, cells, n_classes).to_estimator(forest)
    assert shrunk.upper == (tree.get_n_leaves() if objective == "leaves" else tree.get_depth())
    return shrunk, tree


seeds = st.integers(0, 10**6)
shapes = st.sampled_from(SHAPES)
objectives = st.sampled_from(["leaves", "depth"])
rules = st.sampled_from(RULES)


@settings(max_examples=120)
@given(seeds, shapes, objectives, st.sampled_from(["float32", "float64"]), rules)
def test_the_optimum_matches_brute_force(seed, shape, objective, dtype, rule):
    forest, grid = random_forest(seed, shape, dtype=dtype, rule=rule), grid_of(shape)
    labels = predict(forest, grid)
    shrunk, tree = search(forest, objective)
    assert np.array_equal(tree.predict(grid), labels)
    assert shrunk.lower == shrunk.upper == brute_force(labels.reshape(shape), objective)


@pytest.mark.parametrize("objective", ["leaves", "depth"])
def test_with_too_little_memory_the_tree_is_faithful_and_the_bounds_hold(objective):
    shape, gaps = (4, 4, 3, 3), 0
    for seed in range(4):
        forest = random_forest(seed, shape, n_trees=6)
        labels = predict(forest, grid_of(shape))
        optimum = brute_force(labels.reshape(shape), objective)
        for capacity in (4, 40, 400):
            shrunk, tree = search(forest, objective, capacity)
            assert np.array_equal(tree.predict(grid_of(shape)), labels)
            assert shrunk.lower <= optimum <= shrunk.upper
            gaps += shrunk.lower < shrunk.upper
    assert gaps


def test_a_search_of_many_slices_stays_faithful_and_shrinks_the_first_tree():
    shape = (4, 4, 4, 4, 4, 3)
    forest = random_forest(1, shape, n_trees=8)
    shrunk, tree = search(forest, "leaves")
    assert np.array_equal(tree.predict(grid_of(shape)), predict(forest, grid_of(shape)))
    assert shrunk.lower == shrunk.upper < count_leaves(first_outline(forest)[1])


def test_without_time_to_shrink_the_first_tree_stands():
    shape = (4, 4, 4)
    forest = random_forest(2, shape)
    shrunk, tree = search(forest, "leaves", deadline=Deadline(1e-9))
    assert np.array_equal(tree.predict(grid_of(shape)), predict(forest, grid_of(shape)))
    assert shrunk.lower == 1 < shrunk.upper


def test_the_first_tree_stops_at_the_deadline_and_at_its_size_limit(monkeypatch):
    forest = random_forest(2, (4, 4, 4))
    with pytest.raises(OutOfTime):
        first_outline(forest, Deadline(1e-9))
    monkeypatch.setattr(faithful, "MAX_NODES", 5)
    assert first_outline(forest)[1] is None


@given(seeds, rules)
def test_bulk_labelling_agrees_with_the_plain_evaluator(seed, rule):
    shape = (5, 4, 4)
    forest, rows = random_forest(seed, shape, rule=rule), grid_of(shape) + np.float32(0.5)
    rows[np.random.default_rng(seed).random(rows.shape) < 0.2] = np.nan
    teacher = Teacher(forest)
    assert np.array_equal(teacher.classes[teacher.label(rows)], predict(forest, rows))
