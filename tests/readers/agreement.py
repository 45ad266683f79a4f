"""Training data, and the check that a reading equals its real runtime."""

import numpy as np
from hypothesis import strategies as st

from forest_encodings import evaluate
from verifier.readers.opening import open_model
from verifier.readers.probing import boundary_rows

seeds = st.integers(0, 2**16)
class_counts = st.integers(2, 4)
CATEGORICAL = 2


def training_data(seed, n_classes=2, *, missing=False, n_rows=120, categories=8):
    """Four columns: plain, wide, category codes and mostly zero. `n_classes=0` is regression."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(n_rows, 4))
    rows[:, CATEGORICAL] = random.integers(categories, size=n_rows)
    rows[random.random(n_rows) < 0.4, 3] = 0
    effect = random.normal(size=categories)[rows[:, CATEGORICAL].astype(int)]
    value = rows[:, 0] + rows[:, 1] + 2 * effect + (rows[:, 3] == 0) + random.normal(size=n_rows)
    rows[:, 1] = rows[:, 1] * 1000 + 77
    if missing:
        rows[random.random(rows.shape) < 0.1] = np.nan
    return rows, value.argsort().argsort() * n_classes // n_rows if n_classes else value


def assert_agrees(model, seed=0, vote="soft", *, reference=None, count=400):
    """Labels or values are the runtime's on boundary rows, in every input type. Returns the Source.

    Only a stated slack, or an order of summation that the runtime is free to choose, is excused.
    """
    source = open_model(model, vote)
    for dtype in source.dtypes:
        forest = source.read(dtype)
        assert forest.accepts.dtype == dtype
        rows = boundary_rows(forest, forest.accepts, count, seed)
        ours = evaluate.predict(forest, rows)
        for predict in filter(None, (source.predict, reference)):
            theirs = predict(rows.astype(dtype))
            differing = ours != theirs
            readout, scores = forest.readout, evaluate.scores(forest, rows[differing])
            gaps = (
                np.abs(ours - theirs)[differing]
                if readout.classes is None
                else evaluate.leads(readout, scores)
            )
            assert not differing.any() or (readout.slack > 0 and gaps.max() <= readout.slack), (
                dtype,
                rows[differing][:3].tolist(),
            )
    return source


def assert_same_scores(model, real_scores, seed=0):
    """Raw scores agree bit for bit."""
    source = open_model(model)
    for dtype in source.dtypes:
        forest = source.read(dtype)
        rows = boundary_rows(forest, forest.accepts, 300, seed)
        theirs = np.reshape(real_scores(rows.astype(dtype)), (len(rows), -1))
        np.testing.assert_array_equal(evaluate.scores(forest, rows), theirs)


def assert_accepts_exactly(source):
    """The runtime takes the ends of each feature's range, and raises just outside them."""
    for dtype in source.dtypes:
        accepts = source.read(dtype).accepts
        for feature in range(accepts.n_features):
            ends = np.array([accepts.low[feature], accepts.high[feature]], dtype)
            with np.errstate(over="ignore"):
                outside = np.nextafter(ends, np.array([-np.inf, np.inf], dtype))
            for value in (*ends, *outside, np.nan):
                row = np.zeros((1, accepts.n_features), dtype)
                row[0, feature] = value
                assert _runs(source, row) == accepts.admits(row).all(), (dtype, feature, value)


def _runs(source, row):
    try:
        source.predict(row)
    except ValueError:
        return False
    return True
