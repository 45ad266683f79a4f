"""Generators, the grower and pruning, each against something simpler."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from verifier.distillation import autoencoder, grower, mixing
from verifier.distillation.bins import make_slots
from verifier.distillation.columns import Columns
from verifier.distillation.generators import Crossover, Neighbours, Smearing
from verifier.distillation.pruning import Prunings
from verifier.distillation.teacher import Teacher
from verifier.distillation.tree import Tree
from verifier.support.deadline import Deadline


@pytest.fixture(scope="module")
def mixed():
    """A measurement with gaps, a code, 12 flags, a constant, and a class of one row."""
    random = np.random.default_rng(0)
    rows = np.c_[
        random.normal(size=400),
        random.choice([0, 3, 10, 700], 400),
        random.random((400, 12)) < 0.4,
        np.full(400, 2.5),
    ].astype(np.float32)
    rows[random.random(400) < 0.2, 0] = np.nan
    labels = ~(rows[:, 0] > 0) * 1 ^ (rows[:, 1] > 5) ^ (rows[:, 2] * rows[:, 13] > 0)
    labels = np.abs(labels)
    labels[0] = 7
    forest = RandomForestClassifier(5, bootstrap=False, random_state=0).fit(rows, labels)
    return Teacher(forest), rows


def sample_of(teacher, rows):
    return grower.make_sample(teacher, make_slots(teacher.forest, Columns(rows)), [rows], len(rows))


def test_generated_rows_are_new_and_keep_to_what_the_columns_hold(mixed, monkeypatch):
    monkeypatch.setattr(autoencoder, "_UPDATES", 100)
    teacher, rows = mixed
    random, columns = np.random.default_rng(0), Columns(rows)
    latent = autoencoder.LatentSmote(rows, teacher.label(rows), columns, random, Deadline())
    for generator in [*mixing.make_generators(teacher, rows, columns, random), latent]:
        made = generator(4000, random)
        for column in range(1, rows.shape[1]):
            assert set(made[:, column]) <= set(rows[:, column])
        assert np.nanmin(rows[:, 0]) <= np.nanmin(made[:, 0])
        assert np.nanmax(made[:, 0]) <= np.nanmax(rows[:, 0])
        assert np.isnan(made[:, 0]).mean() == pytest.approx(0.2, abs=0.08)
        assert len({row.tobytes() for row in made} - {row.tobytes() for row in rows}) > 2000


def test_the_autoencoder_keeps_the_patterns_of_two_valued_rows(monkeypatch):
    monkeypatch.setattr(autoencoder, "_UPDATES", 400)
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    patterns = random.choice([2, 9], (3, 10)).astype(np.uint8)
    rows = patterns[labels]
    made = autoencoder.LatentSmote(rows, labels, Columns(rows), random, Deadline())(200, random)
    assert set(map(tuple, made)) == set(map(tuple, patterns))


def test_smearing_replaces_a_quarter_of_the_cells_from_their_own_column():
    rows = (np.arange(1000)[:, None] * 100 + np.arange(100)).astype(np.float32)
    made = Smearing(rows)(500, np.random.default_rng(0)).astype(int)
    assert np.all(made % 100 == np.arange(100))
    kept = [np.bincount(row).max() for row in made // 100]
    assert np.mean(kept) == pytest.approx(75, abs=1)


def test_crossover_mixes_two_near_rows_of_one_class():
    rows = np.repeat(np.arange(101, dtype=np.uint8)[:, None], 40, axis=1)
    labels = np.r_[np.arange(100) % 2, 2]
    crossover = Crossover(rows, Columns(rows), Neighbours(rows.astype(float), labels, 2))
    parents = {tuple(np.unique(row).tolist()) for row in crossover(2000, np.random.default_rng(0))}
    assert (100,) in parents
    assert {(len(pair), pair[-1] - pair[0]) for pair in parents - {(100,)}} == {(2, 2), (2, 4)}


@pytest.mark.parametrize("rows_in_a_slice", [2**16, 50])
@pytest.mark.parametrize("width", [1, 3])
def test_every_node_counts_the_rows_that_scikit_learn_sends_there(
    mixed, monkeypatch, rows_in_a_slice, width
):
    monkeypatch.setattr(grower, "_ROWS_IN_A_SLICE", rows_in_a_slice)
    teacher, rows = mixed
    lookahead = grower.Lookahead(width, 1.0, Deadline()) if width > 1 else None
    tree = grower.grow(sample_of(teacher, rows), 0, Deadline(), lookahead)
    paths = tree.to_estimator(teacher.forest).decision_path(rows)
    assert np.array_equal(paths.T @ np.eye(3)[teacher.label(rows)], tree.counts)
    assert np.mean(tree.label(rows) == teacher.label(rows)) > 0.99


@given(st.integers(0, 1000))
def test_the_first_split_is_as_good_as_scikit_learns(seed):
    random = np.random.default_rng(seed)
    rows = np.c_[random.integers(2, size=(200, 10)), random.integers(6, size=(200, 3))]
    rows, labels = rows.astype(np.float32), random.integers(3, size=200)
    rows[random.random(200) < 0.3, -1] = np.nan
    stump = DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(rows, labels)
    teacher = Teacher(DecisionTreeClassifier(criterion="entropy").fit(rows, labels))
    sample = sample_of(teacher, rows)._replace(labels=labels.astype(np.int32))
    tree = grower.grow(sample, 0, Deadline())
    ours = tree.keeping(np.arange(tree.n_nodes) == 0).to_estimator(teacher.forest)
    assert log_loss(labels, ours.predict_proba(rows)) == pytest.approx(
        log_loss(labels, stump.predict_proba(rows))
    )


def test_lookahead_sees_through_a_decoy():
    random = np.random.default_rng(0)
    bits = random.integers(2, size=(4000, 2))
    labels = bits[:, 0] ^ bits[:, 1]
    rows = np.c_[bits, labels ^ (random.random(4000) < 0.3)].astype(np.float32)
    sample = sample_of(Teacher(DecisionTreeClassifier().fit(rows, labels)), rows)
    greedy = grower.grow(sample, 0, Deadline())
    careful = grower.grow(sample, 0, Deadline(), grower.Lookahead(3, 10.0, Deadline()))
    assert (greedy.n_nodes, careful.n_nodes) == (15, 7)


def every_pruning(tree, node=0):
    """(leaves, errors) pairs."""
    found = {(1, tree.errors[node])}
    if tree.left[node] >= 0:
        left, right = every_pruning(tree, tree.left[node]), every_pruning(tree, tree.right[node])
        found |= {(a + c, b + d) for a, b in left for c, d in right}
    return found


@given(st.integers(0, 1000), st.integers(1, 12))
def test_pruning_is_the_best_of_all_prunings(seed, max_leaves):
    random = np.random.default_rng(seed)
    rows, labels = random.random((80, 3)), random.integers(3, size=80)
    tree = Tree.from_estimator(DecisionTreeClassifier(max_depth=5).fit(rows, labels), 3)
    pruned = Prunings(tree, 12).best(max_leaves)
    best = min((errors, leaves) for leaves, errors in every_pruning(tree) if leaves <= max_leaves)
    assert (np.sum(pruned.label(rows) != labels), (pruned.n_nodes + 1) // 2) == best


def test_the_knee_leaves_out_splits_that_only_fit_noise():
    random = np.random.default_rng(0)
    rows = random.random((4000, 2))
    labels = (rows.min(axis=1) > 0.3) ^ (random.random(4000) < 0.01)
    tree = Tree.from_estimator(DecisionTreeClassifier(random_state=0).fit(rows, labels * 1), 2)
    assert tree.n_nodes > 50
    assert Prunings(tree, 256).knee() == 3


def test_a_generator_that_misleads_the_pilot_gets_no_share(mixed, monkeypatch):
    teacher, rows = mixed

    def useless(count, random):
        return rows[np.ones(count, int)]

    smearing, columns = Smearing(rows), Columns(rows)
    monkeypatch.setattr(mixing, "make_generators", lambda *_: [smearing, useless, smearing])
    pilot = mixing.Pilot(teacher, columns, make_slots(teacher.forest, columns), 32, 3000)
    for validation in (None, rows[:200]):
        shares = mixing.choose_shares(pilot, rows, validation, np.random.default_rng(0), Deadline())
        assert shares[1] == 0
        assert shares.sum() == pytest.approx(1)
