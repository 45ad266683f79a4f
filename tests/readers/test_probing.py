from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from forest_encodings import evaluate, floats
from forest_encodings.forest import LEAF
from readers.agreement import training_data
from verifier.readers.opening import open_model
from verifier.readers.probing import boundary_rows


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rows_reach_every_node_on_both_sides_of_its_cut(dtype):
    model = DecisionTreeClassifier(random_state=0).fit(*training_data(0, 4))
    forest = open_model(model).read(dtype)
    rows = boundary_rows(forest, forest.accepts, 3000, 0)
    passed = model.decision_path(rows).toarray().astype(bool)
    trees = forest.trees
    for node in np.flatnonzero(trees.feature != LEAF):
        cut = trees.cuts[trees.cut_start[node]]
        seen = rows[passed[:, forest.node_id[node]], trees.feature[node]]
        assert cut in seen
        assert floats.after(cut, dtype) in seen
    assert set(evaluate.reached_leaves(forest, rows).ravel()) == set(forest.leaves)


def test_rows_stay_inside_the_domain():
    forest = open_model(HistGradientBoostingClassifier(max_iter=2).fit(*training_data(0))).read(
        "float32"
    )
    rows = boundary_rows(forest, forest.accepts, 500, 0)
    assert {0.0, np.inf, -np.inf} <= set(rows.ravel())
    assert np.isnan(rows).any()
    narrowed = replace(
        forest.accepts,
        low=np.array([0.1, -np.inf, 2.5, 1.0]),
        high=np.array([0.2, np.inf, 6.5, 1.0]),
        missing=np.array([True, False, False, False]),
        integer=np.array([False, True, True, False]),
    )
    domain = forest.accepts.within(narrowed)
    rows = boundary_rows(forest, domain, 500, 0)
    assert rows.shape == (500, 4)
    assert domain.admits(rows).all()
    np.testing.assert_array_equal(floats.nearest(rows, "float32"), rows)
    np.testing.assert_array_equal(rows, boundary_rows(forest, domain, 500, 0))
    listed = replace(domain, rows=np.ones((3, 4)))
    np.testing.assert_array_equal(boundary_rows(forest, listed, 500, 0), listed.rows)
