"""The exact search against brute force on grids, with scikit-learn judging the tree."""

import functools
import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forest_encodings import cells as cell_module
from forest_encodings.domain import Domain
from forest_encodings.evaluate import predict
from forest_encodings.forest import LEAF, Nodes, make_forest
from forest_encodings.readout import Readout, Votes
from verifier.distillation.exact import faithful
from verifier.distillation.exact.outline import count_leaves, to_tree
from verifier.distillation.exact.shrinking import CAPACITY, shrink
from verifier.distillation.teacher import Teacher
from verifier.support.deadline import Deadline, OutOfTime

# Sums of these round differently in different orders, and often tie.
VOTES = [0.0, 0.1, 0.2, 0.3, 0.7, 1.0, -0.1]


def random_forest(seed, shape, n_trees=4, depth=3, dtype="float64", rule="maximum"):
    """Tests have 0 to 3 cuts, each between two whole numbers of the grid."""
    random = np.random.default_rng(seed)
    n_scores = 1 if rule == "cut" else 3
    left, right, feature, cuts = [], [], [], []

    def add(levels):
        node = len(left)
        for column in (left, right, feature):
            column.append(LEAF)
        cuts.append([])
        if levels and random.random() < 0.9:
            feature[node] = random.integers(len(shape))
            n_cuts = random.choice([0, 1, 1, 1, 1, 1, 2, 3])
            cuts[node] = sorted(random.permutation(shape[feature[node]] - 1)[:n_cuts] + 0.5)
            left[node], right[node] = add(levels - 1), add(levels - 1)
        return node

    roots = [add(depth) for _ in range(n_trees)]
    nodes = Nodes(
        *map(np.array, (roots, left, right, feature)),
        random.random(len(left)) < 0.5,
        np.array([cut for own in cuts for cut in own], float),
        np.arange(len(left)),
        np.cumsum([0, *map(len, cuts)]),
    )
    table = random.choice(VOTES, (len(left), n_scores))
    if rule == "absent":
        table = -np.abs(table) * (random.random(table.shape) < 0.5)
    readout = Readout(
        start=random.choice(VOTES[:3], n_scores),
        offset=random.choice(VOTES[:2], n_scores),
        classes=np.array(["a", "b", "c"][: max(n_scores, 2)]),
        dtype=dtype,
        divisor=float(random.choice([1, n_trees])),
        skips_absent=rule == "absent",
    )
    if rule == "cut":
        readout = replace(readout, divisor=1.0, cut=0.3 * n_trees)
    accepts = Domain.every(len(shape), "float32", missing=True)
    return make_forest(nodes, Votes.from_table(table), readout, accepts)


def grid_of(shape):
    return np.array(list(itertools.product(*map(range, shape))), np.float32)


def brute_force(labels, objective):
    @functools.cache
    def best(box):
        inside = labels[tuple(slice(*ends) for ends in box)]
        if np.all(inside == inside.flat[0]):
            return int(objective == "leaves")
        costs = []
        for axis, (low, high) in enumerate(box):
            for middle in range(low + 1, high):
                halves = (low, middle), (middle, high)
                sides = [best((*box[:axis], half, *box[axis + 1 :])) for half in halves]
                costs.append(sum(sides) if objective == "leaves" else 1 + max(sides))
        return min(costs)

    return best(tuple((0, size) for size in labels.shape))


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
shapes = st.sampled_from([(6,), (5, 5), (4, 3, 4), (3, 3, 3, 2), (2, 2, 2, 2, 2, 2)])
objectives = st.sampled_from(["leaves", "depth"])
rules = st.sampled_from(["maximum", "cut", "absent"])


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
