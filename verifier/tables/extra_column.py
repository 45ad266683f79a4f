"""Which column to drop from a table that has one more than the model has features."""

from collections.abc import Sequence

import numpy as np

from forest_encodings.arrays import Array
from verifier.tables.cells import folded, is_number

_LABEL_NAMES = ("label", "labels", "target", "class", "y")
_INDEX_NAMES = ("id", "index")


def extra_column(
    columns: Sequence[Array], names: Sequence[str] | None, classes: Array | None
) -> int | None:
    """The label's position, or a saved index's. None if more than one column might be meant."""
    keys = [folded(name) for name in names or ()]
    clues = [
        [i for i, key in enumerate(keys) if key in own] for own in (_LABEL_NAMES, _INDEX_NAMES)
    ]
    clues.append([i for i, column in enumerate(columns) if not is_number(column[0])])
    for found in clues:
        if len(found) == 1:
            return found[0]
    if classes is None:  # any column of numbers could be a regressor's target
        return None
    found = _holding_classes(columns, classes)
    if np.array_equal(columns[0], np.arange(len(columns[0]))) or (found and _is_key(columns[0])):
        found = sorted({0, *found})
    return found[0] if len(found) == 1 else None


def _holding_classes(columns: Sequence[Array], classes: Array) -> list[int]:
    labels = [float(c) for c in classes.tolist() if is_number(c)]
    found = [i for i, column in enumerate(columns) if np.isin(column, labels).all()]
    # With many classes, a flag holds nothing else either, but not all of them.
    complete = [i for i in found if len(labels) > 2 and np.isin(labels, columns[i]).all()]
    return complete or found


def _is_key(column: Array) -> bool:
    """Distinct whole numbers, as in the index of shuffled rows."""
    whole = column.dtype.kind in "iuf" and np.all(column == np.floor(column))
    return bool(whole and len(np.unique(column)) == len(column) > 2)
