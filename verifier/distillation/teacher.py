"""The model to imitate, and labelling millions of rows with it."""

from typing import Any

import numpy as np

from forest_encodings import evaluate
from forest_encodings.arrays import Array, Floats, Ints
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Forest, Trees
from forest_encodings.kernel import kernel
from forest_encodings.readout import Votes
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
        forest, readout = self.forest, self.forest.readout
        if readout.skips_absent:
            return evaluate.winners(readout, evaluate.scores(forest, rows))
        sums = readout.first_sums(len(rows))
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            _add_votes(forest.trees, forest.votes, _by_column(rows[part]), sums[part])
        return evaluate.winners(readout, readout.finish(sums))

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


def _by_column(rows: Array) -> Array:
    """The transpose, copied in strips that fit the cache."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for first in range(0, len(rows), 64):
        columns[:, first : first + 64] = rows[first : first + 64].T
    return columns


@kernel
def _add_votes(trees: Trees, votes: Votes, columns: Array, sums: Floats) -> None:
    """Deal all the rows down each tree together, a node at a time.

    No row waits for another and no branch depends on a test, which makes this several times
    faster than following each row to its leaf. Unsigned indices skip a wrap-around check.
    """
    one, n_rows = np.uint64(1), columns.shape[1]
    rows, going_right = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    first, end = np.empty(len(trees.feature), np.uint64), np.empty(len(trees.feature), np.uint64)
    for tree in range(len(trees.root) - 1):
        for row in range(n_rows):
            rows[row] = row
        first[trees.root[tree]], end[trees.root[tree]] = 0, n_rows
        for node in range(trees.root[tree], trees.root[tree + 1]):
            feature, places = trees.feature[node], range(first[node], end[node])
            if feature == LEAF:
                for entry in range(votes.start[node], votes.start[node + 1]):
                    score, vote = np.uint64(votes.score[entry]), sums.dtype.type(votes.value[entry])
                    for place in places:
                        sums[rows[place], score] += vote
                continue
            one_cut = trees.cut_start[node + 1] - trees.cut_start[node] == 1
            cut = np.float32(trees.cuts[trees.cut_start[node]] if one_cut else 0)
            nan_right = not trees.nan_left[node]
            middle, n_right = first[node], np.uint64(0)
            for place in places:
                row = rows[place]
                value = columns[np.uint64(feature), row]
                if one_cut:
                    right = (value > cut) | ((value != value) & nan_right)
                else:
                    right = not evaluate.goes_left(trees, node, np.float64(value))
                rows[middle] = going_right[n_right] = row
                middle += one - np.uint64(right)
                n_right += np.uint64(right)
            for place in range(n_right):
                rows[middle + np.uint64(place)] = going_right[place]
            first[node + 1], end[node + 1] = first[node], middle
            first[trees.right[node]], end[trees.right[node]] = middle, end[node]
