"""The paper's three methods: scikit-learn's CART on the real rows, plus any generated ones."""

from typing import Literal

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from forest_encodings.arrays import Array, Ints
from verifier.distillation.autoencoder import LatentSmote
from verifier.distillation.columns import Columns
from verifier.distillation.generators import Generator, Random, Smearing, in_blocks
from verifier.distillation.teacher import Teacher
from verifier.distillation.tree import Tree
from verifier.distillation.waiting import run_aside
from verifier.support.deadline import Deadline
from verifier.support.progress import progress

PaperMethod = Literal["cart", "born-again", "autoencoder"]

PAPER_SAMPLES = 160_000
_ROWS_PER_LEAF = 10


def make_generator(
    method: PaperMethod, teacher: Teacher, rows: Array, random: Random, deadline: Deadline
) -> Generator:
    if method == "born-again":
        return Smearing(rows)
    return LatentSmote(rows, teacher.label(rows), Columns(rows), random, deadline)


def augmented(
    teacher: Teacher,
    rows: Array,
    generate: Generator,
    samples: int,
    random: Random,
    deadline: Deadline,
) -> tuple[Array, Ints]:
    """The real rows and `samples` new ones, with the teacher's labels."""
    blocks, labels = [rows], [teacher.label(rows)]
    with progress("generating", total=samples, unit="rows") as bar:
        for block in in_blocks(generate, samples, rows.shape[1], random):
            deadline.check()
            blocks.append(block)
            labels.append(teacher.label(block))
            bar.update(len(block))
    return np.concatenate(blocks), np.concatenate(labels)


def fit_cart(
    rows: Array, labels: Ints, n_classes: int, max_leaves: int | None, deadline: Deadline
) -> Tree:
    estimator = DecisionTreeClassifier(
        min_samples_leaf=_ROWS_PER_LEAF,
        min_samples_split=len(rows) + 1 if max_leaves == 1 else 2,
        max_leaf_nodes=None if max_leaves is None else max(min(max_leaves, len(rows)), 2),
        random_state=0,
    )
    by_column = np.asfortranarray(rows, np.float32)  # the library scans a column at a time
    run_aside("fitting CART", lambda: estimator.fit(by_column, labels), deadline)
    return Tree.from_estimator(estimator, n_classes)
