"""The user's rows, checked against the teacher."""

from typing import Any, NamedTuple, Self

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, Ints
from forest_encodings.errors import InputError
from verifier.distillation.columns import compact
from verifier.distillation.generators import Random, one_of_each
from verifier.distillation.teacher import Teacher
from verifier.tables.cells import label_key
from verifier.tables.table import read_table

_NO_CLASS = -1


class Data(NamedTuple):
    rows: Array
    #: The position of each true label among the teacher's classes, or -1.
    truth: Ints | None
    names: tuple[str, ...] | None

    def take(self, chosen: Array) -> Self:
        truth = None if self.truth is None else self.truth[chosen]
        return self._replace(rows=self.rows[chosen], truth=truth)


def read_data(data: Any, target: Any, teacher: Teacher, what: str = "the data") -> Data:
    """`target` is a column of the table, the labels themselves, or None."""
    table, accepts = read_table(data, what), teacher.forest.accepts
    if isinstance(target, str | int | np.integer):
        table, target = table.split_off(target if isinstance(target, str) else int(target))
    table = table.for_model(accepts.n_features, teacher.forest.feature_names, teacher.classes)
    given = table.numbers()
    rows = floats.nearest(given, "float32")
    refused = np.isinf(rows) | ~accepts.admits(rows)
    if refused.any():
        row, column = np.argwhere(refused)[0]
        raise InputError(
            f"{table.origin}: row {row + 1}, column {table.name_of(column)} holds "
            f"{given[row, column]}, which the model or a scikit-learn tree does not take; "
            "fix or drop that row"
        )
    truth = None if target is None else _positions(np.asarray(target), len(rows), teacher.classes)
    return Data(compact(rows), truth, table.names)


def _positions(labels: Array, n_rows: int, classes: Array) -> Ints:
    if labels.shape != (n_rows,):
        raise InputError(
            f"the labels have shape {labels.shape}; give one for each of {n_rows} rows"
        )
    known = {label_key(label): position for position, label in enumerate(classes.tolist())}
    positions = np.array([known.get(label_key(label), _NO_CLASS) for label in labels.tolist()])
    if np.all(positions == _NO_CLASS):
        raise InputError(
            f"no label in the target (such as {labels.tolist()[0]!r}) is a class of the model "
            f"(such as {classes.tolist()[0]!r}); name the column that it was trained on"
        )
    return positions


def hold_out(data: Data, share: float, teacher: Teacher, random: Random) -> tuple[Data, Data]:
    """The rows to fit, which keep every class, and the rows to report on."""
    if not 0 <= share < 1:
        raise InputError(f"the holdout is {share}; give a share from 0 up to, but not including, 1")
    held = random.permutation(len(data.rows)) < int(share * len(data.rows))
    labels = teacher.label(data.rows)
    firsts = one_of_each(labels, random)
    held[firsts[~np.isin(labels[firsts], labels[~held])]] = False
    return data.take(~held), data.take(held)
