"""The model to imitate."""

from typing import Any

import numpy as np

from forest_encodings import evaluate
from forest_encodings.arrays import Array, Ints
from forest_encodings.errors import InputError
from forest_encodings.forest import Forest
from verifier.equivalence.subjects import open_sources
from verifier.readers.opening import Vote
from verifier.readers.source import own_source

MAX_CLASSES = 256
_ROWS_AT_ONCE = 2**14


class Teacher:
    """A tree classifier on float32 inputs, which are all that a scikit-learn tree tells apart."""

    def __init__(self, model: Any, vote: Vote = "soft") -> None:
        self.source, self.vote = open_sources([model], vote)[0], vote
        dtypes = self.source.dtypes
        forest = self.source.read("float32" if "float32" in dtypes else dtypes[0])
        if not isinstance(forest, Forest):
            raise InputError("the teacher is a network; give the tree model that it was made from")
        if forest.readout.classes is None:
            raise InputError(f"this {self.source.kind} is a regressor; give a classifier")
        if len(forest.readout.classes) > MAX_CLASSES:
            raise InputError(
                f"this {self.source.kind} has {len(forest.readout.classes)} classes, and the limit "
                f"is {MAX_CLASSES}; group the classes and retrain"
            )
        self.forest = forest.before_cast("float32")
        if "float32" not in dtypes:
            self.source = own_source(self.forest)
        self.classes = np.asarray(forest.readout.classes)

    def label(self, rows: Array) -> Ints:
        """For float32 or uint8 rows, the position of each label in `classes`."""
        return evaluate.winners(self.forest.readout, evaluate.scores(self.forest, rows))

    def was_trained_on(self, rows: Array) -> bool:
        """Whether these rows evidently include the training set.

        Training leaves no leaf empty. Fresh rows that reach many leaves just once would miss
        about as many, so the mark is many such leaves and hardly any that is missed.
        """
        visits = np.zeros(self.forest.n_nodes, np.int64)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            block = rows[first : first + _ROWS_AT_ONCE]
            reached = evaluate.reached_leaves(self.forest, block)
            visits += np.bincount(reached.ravel(), minlength=len(visits))
        missed, once = np.bincount(visits[self.forest.leaves], minlength=2)[:2]
        return bool(once >= 20 * (missed + 1))
