"""Differential cases for claims that something is smallest."""

import numpy as np

from distillation import grids
from forest_encodings.evaluate import predict
from minimum.brute_force import leaves_of, true_minimum, vote
from verifier import distill, search


def smallest_forest(engine, seed):
    random = np.random.default_rng(seed)
    n_classes, (width, levels) = random.integers(2, 4), random.choice([(3, 2), (4, 2), (2, 3)])
    grid = grids.grid_of((levels,) * width)
    rows = random.permutation(grid)[: random.integers(3, 11 - 2 * n_classes)].tolist()
    labels = random.permutation(
        [*range(n_classes), *random.integers(n_classes, size=9)][: len(rows)]
    )
    labels, n_trees = labels.tolist(), int(random.integers(1, 5))
    options = {"engine": engine, "symmetry": bool(random.integers(2)), "jobs": 1}
    found, truth = (
        search(rows, labels, trees=n_trees, **options),
        true_minimum(rows, labels, n_trees),
    )
    assert (found.lower, found.upper, leaves_of(found.forest)) == (truth, truth, truth)
    assert [vote(found.forest, row, range(n_classes)) for row in rows] == labels
    return found.status


def smallest_tree(seed):
    random = np.random.default_rng(seed)
    shape = grids.SHAPES[random.integers(len(grids.SHAPES))]
    choices = ("float32", "float64"), grids.RULES, ("leaves", "depth")
    dtype, rule, objective = (random.choice(options).item() for options in choices)
    forest, grid = grids.random_forest(seed, shape, dtype=dtype, rule=rule), grids.grid_of(shape)
    found, labels = distill(forest, exact=True, objective=objective), predict(forest, grid)
    assert np.array_equal(found.tree.predict(grid), labels)
    truth = grids.brute_force(labels.reshape(shape), objective)
    assert found.lower == found.upper == getattr(found, objective) == truth
    return found.status
