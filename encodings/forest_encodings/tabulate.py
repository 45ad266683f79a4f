"""A loose unit as a decision tree, made by splitting the domain until the unit is constant.

A leaf where the unit still varies when the budget runs out is *open*: it holds a range of values.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from forest_encodings import intervals
from forest_encodings.arrays import Floats, Ints, row_of_each_entry
from forest_encodings.cells import Tests
from forest_encodings.domain import Domain
from forest_encodings.first_layer import switches_of
from forest_encodings.forest import LEAF
from forest_encodings.network import Network


class Row(NamedTuple):
    """One node. Cuts are as in `Trees`, and children are positions in the same list."""

    feature: int = LEAF
    cuts: tuple[float, ...] = ()
    nan_left: bool = False
    left: int = LEAF
    right: int = LEAF
    #: At a leaf, bounds on the unit's value.
    low: float = 0.0
    high: float = 0.0


def tabulate(network: Network, unit: int, domain: Domain, max_splits: int) -> list[Row]:
    """The root comes first. Splits go breadth first, so that no part takes the whole budget."""
    part = network.only_units(np.array([unit]))
    tests = switches_of(part, domain.dtype).tests
    reader = row_of_each_entry(part.first.start)
    rows = [Row()]
    waiting = deque([(0, domain)])
    while waiting:
        position, box = waiting.popleft()
        inputs, ((low,), (high,)) = intervals.unit_ranges(part, box)
        split = None
        if low < high and len(rows) < 2 * max_splits:
            varying = (inputs[0] < inputs[1])[reader]
            features = np.unique(part.first.source[varying] % network.n_features)
            split = _at_a_switch(tests, box) or intervals.halving_cut(box, features)
        if split is None:
            rows[position] = Row(low=low, high=high)
            continue
        feature, cut = split
        rows[position] = Row(
            feature, () if cut is None else (cut,), False, len(rows), len(rows) + 1
        )
        for half in intervals.halves(box, feature, cut):
            waiting.append((len(rows), half))
            rows.append(Row())
    return _without_idle_splits(rows)


def _at_a_switch(tests: Tests, box: Domain) -> tuple[int, float | None] | None:
    """A place inside the box where an input of the unit switches on or off."""
    feature: Ints = tests.feature[row_of_each_entry(tests.cut_start)]
    cuts: Floats = box.member_at_or_below(feature, tests.cuts)
    for entry in np.flatnonzero((box.low[feature] <= cuts) & (cuts < box.high[feature])):
        return int(feature[entry]), None if box.missing[feature[entry]] else float(cuts[entry])
    return None


def _without_idle_splits(rows: list[Row]) -> list[Row]:
    for position in reversed(range(len(rows))):
        row = rows[position]
        if (
            row.feature != LEAF
            and rows[row.left].feature == LEAF
            and rows[row.left] == rows[row.right]
        ):
            rows[position] = rows[row.left]
    return rows
