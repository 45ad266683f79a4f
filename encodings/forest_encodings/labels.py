"""Two models' classes in one list, so that labels are compared by value."""

from typing import Any, NamedTuple

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.errors import InputError
from forest_encodings.readout import Readout


class Labels(NamedTuple):
    n_labels: int
    #: For each model, where its classes stand in the joint list.
    positions: tuple[Ints, Ints]


def join_labels(first: Readout, second: Readout) -> Labels:
    """Regressors get two channels, of which the second holds the value."""
    if first.classes is None and second.classes is None:
        return Labels(2, (np.arange(2), np.arange(2)))
    if first.classes is None or second.classes is None:
        raise InputError(
            "one model is a classifier and the other a regressor; compare like with like"
        )
    mine, theirs = (
        [plain_label(label) for label in side] for side in (first.classes, second.classes)
    )
    if matched_by_position(first, second):
        theirs = mine
    joint = {label: position for position, label in enumerate(dict.fromkeys(mine + theirs))}
    if len(joint) == len(set(mine)) + len(set(theirs)) and len(joint) > 2:
        raise InputError(
            f"the models share no label ({mine[0]!r}, ... against {theirs[0]!r}, ...); "
            "give both the same labels"
        )
    if len(set(mine)) < len(mine) or len(set(theirs)) < len(theirs):
        raise InputError("a model lists one label twice; give each class its own")
    positions = np.array([joint[c] for c in mine]), np.array([joint[c] for c in theirs])
    return Labels(max(len(joint), 2), positions)


def matched_by_position(first: Readout, second: Readout) -> bool:
    """Whether one side's classes are mere positions, which stand for the other's labels."""
    if first.classes is None or second.classes is None or (first.labelled and second.labelled):
        return False
    mine, theirs = first.classes.tolist(), second.classes.tolist()
    return bool(len(mine) == len(theirs) and mine != theirs)


def plain_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    return label if isinstance(label, int | float | str) else str(label)
