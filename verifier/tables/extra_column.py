"""Which column to drop from a table that has one more than the model has features.

A wrong guess would shift the features, so a column goes only if no other could be meant.
"""

from collections.abc import Sequence

import numpy as np

from forest_encodings.arrays import Array
from verifier.tables.cells import folded, label_key

_LABEL_NAMES = ("label", "labels", "target", "class", "y")
_INDEX_NAMES = ("id", "index")


def extra_column(
    columns: Sequence[Array], names: Sequence[str] | None, classes: Array | None
) -> int | None:
    """The position of the label or of a saved index, if that is beyond doubt."""
    for known in (_LABEL_NAMES, _INDEX_NAMES):
        named = [i for i, name in enumerate(names or ()) if folded(name) in known]
        if len(named) == 1:
            return named[0]
    if classes is None:  # any column of numbers could be a regressor's target
        return None

    labels = set(map(label_key, classes.tolist()))
    values = {i: _values(column) for i, column in enumerate(columns) if _is_discrete(column)}
    # Flags and counts may be features, but hardly ones that take exactly a model's many labels.
    telling = len(labels) > 2 or any(isinstance(label, str) for label in labels)
    complete = [i for i, own in values.items() if own == labels and telling]
    if len(complete) == 1:
        return complete[0]
    suspects = [i for i, own in values.items() if i == 0 or _may_be_labels(own, labels)]
    if len(suspects) != 1:
        return None
    (only,) = suspects
    is_label = values[only] <= labels and only in (0, len(columns) - 1)
    is_words = all(isinstance(v, str) and not any(map(str.isdigit, v)) for v in values[only])
    is_index = only == 0 and np.array_equal(columns[0], np.arange(len(columns[0])))
    return only if is_label or is_words or is_index else None


def _is_discrete(column: Array) -> bool:
    return column.dtype.kind != "f" or not np.any(column > np.floor(column))


def _values(column: Array) -> set[float | str]:
    return {label_key(value) for value in set(column[column == column].tolist())}


def _may_be_labels(values: set[float | str], labels: set[float | str]) -> bool:
    """Perhaps under other names than the model's."""
    return len(values) <= len(labels) + 1 or any(isinstance(value, str) for value in values)
