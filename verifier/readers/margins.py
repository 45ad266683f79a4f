"""What boosted models share: one value per leaf, and a label from one margin."""

from collections.abc import Callable

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Bools, Floats, Ints
from forest_encodings.floats import FloatType
from forest_encodings.forest import LEAF, Nodes
from forest_encodings.readout import Votes


def margin_votes(nodes: Nodes, score: Ints, value: Floats) -> Votes:
    """Each leaf adds its entry of `value` to its entry of `score`."""
    voting = np.flatnonzero((nodes.left == LEAF) & (value != 0))
    return Votes.from_entries(len(value), voting, score[voting], value[voting])


def first_margin(wins: Callable[[Floats], Bools], reach: float, dtype: FloatType) -> float:
    """The least margin in [-reach, reach] at which `wins` holds; it must hold from there on.

    If it never holds, the margin after `reach`.
    """
    end = floats.round_up([reach], dtype)
    with np.errstate(all="ignore"):
        if wins(-end)[0]:
            return float(-end[0])
    last = floats.last_true(lambda margins: ~wins(margins), -end, end, dtype)
    return float(floats.after(last, dtype)[0])
