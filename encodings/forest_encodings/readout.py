"""How the leaves that an input reaches become a label or a value."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from forest_encodings.arrays import Array, Floats, Ints, row_of_each_entry, starts_of, take_rows
from forest_encodings.floats import FloatType


class Votes(NamedTuple):
    """Row `i` (a node or a unit) adds `value[j]` to score `score[j]`, for each `j` that it owns.

    A row names a score at most once, in ascending order.
    """

    start: Ints
    score: Ints
    value: Floats

    @classmethod
    def from_entries(cls, n_rows: int, row: Ints, score: Ints, value: Floats) -> Self:
        """Votes from entries that are sorted by row, then by score."""
        start = starts_of(np.bincount(row, minlength=n_rows))
        return cls(start, score.astype(np.int32), value.astype(np.float64))

    @classmethod
    def from_table(cls, table: Floats) -> Self:
        """Votes from a table with a column per score. Zeros are left out."""
        row, score = np.nonzero(table)
        return cls.from_entries(len(table), row, score, table[row, score])

    def take(self, rows: Ints) -> Self:
        start, entries = take_rows(self.start, rows)
        return type(self)(start, self.score[entries], self.value[entries])

    def to_table(self, n_scores: int) -> Floats:
        table = np.zeros((len(self.start) - 1, n_scores))
        table[row_of_each_entry(self.start), self.score] = self.value
        return table


@dataclass(frozen=True, eq=False)
class Readout:
    """`scores = (start + votes, one by one) / divisor + offset`, each step rounded to `dtype`.

    The label is `classes[first maximum]`. With a `cut` there is one score, and the label is
    `classes[score >= cut]`. Without `classes` the one score is a regressor's value.
    """

    start: Floats
    offset: Floats
    classes: Array | None
    dtype: FloatType = "float64"
    divisor: float = 1.0
    cut: float | None = None
    #: False if the runtime may add the votes in any order and grouping.
    ordered: bool = True
    #: False if the format stores no labels, so that `classes` are only positions.
    labelled: bool = True
    #: A class that got no vote on this input cannot win, as in onnxruntime.
    skips_absent: bool = False
    #: The runtime may stray from the rule where the top two scores (or score and cut) are no
    #: further apart than this, as after a rounded softmax. For a regressor, an error in the value.
    slack: float = 0.0
    #: Names the step behind `slack`. Equal names promise the same function of the scores.
    squash: str = ""

    @property
    def n_scores(self) -> int:
        return len(self.start)

    def first_sums(self, n_rows: int) -> Floats:
        """A row of sums per input, before any vote."""
        return np.tile(self.start.astype(self.dtype), (n_rows, 1))

    def finish(self, sums: Floats, score: int | slice = slice(None)) -> Floats:
        """The division and the offset as executed, on rows of sums or on sums of one score."""
        divisor, offset = np.array(self.divisor, self.dtype), self.offset.astype(self.dtype)
        with np.errstate(all="ignore"):
            return np.asarray(np.asarray(sums, self.dtype) / divisor + offset[score], np.float64)
