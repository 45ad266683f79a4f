"""Rows as a few bytes that answer every test the grower may ask.

The tests are the teacher's own cuts, since its label changes nowhere else. A feature with one cut
is a *flag* and takes a bit. Any other is a *scale* and takes a byte, the count of cuts below its
value. A feature with missing values is coded twice, with NaN above and below every number.

Each flag and each level of a scale is a *slot*, which stands for the test `code >= level`.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Bools, Floats, Ints, row_of_each_entry, starts_of
from forest_encodings.forest import Forest
from forest_encodings.kernel import kernel
from verifier.distillation.columns import Columns

# Every node scans every slot, so wide tables get coarser scales.
_SLOTS = 8192
_FEWEST_CUTS, _MOST_CUTS = 7, 127


class Slots(NamedTuple):
    """Flag `bit * flag_bytes + byte` is that bit of that byte. The scales' bytes follow."""

    flag_bytes: int
    #: Scale `s` owns the slots `scale_start[s]:scale_start[s + 1]`.
    scale_start: Ints
    #: A row goes right at a slot if `codes[row, byte] & mask >= level`.
    byte: Ints
    mask: Ints
    level: Ints
    #: The same test on values: `x <= cut` goes left.
    feature: Ints
    cut: Floats
    nan_left: Bools

    @property
    def row_bytes(self) -> int:
        return self.flag_bytes + len(self.scale_start) - 1


def make_slots(teacher: Forest, columns: Columns) -> Slots:
    flags: list[tuple[int, float]] = []
    scales: list[tuple[int, Floats, bool]] = []
    for feature, cuts in enumerate(_useful_cuts(teacher, columns)):
        if columns.has_missing[feature]:
            scales.append((feature, np.append(cuts, np.inf), False))
            scales.append((feature, cuts, True))
        elif len(cuts) == 1:
            flags.append((feature, cuts[0]))
        elif len(cuts):
            scales.append((feature, cuts, False))
    flag_bytes = len(flags) // 8 + 1
    flags += [(0, np.inf)] * (8 * flag_bytes - len(flags))
    slots = [
        (slot % flag_bytes, 1 << slot // flag_bytes, 1, feature, cut, False)
        for slot, (feature, cut) in enumerate(flags)
    ]
    for byte, (feature, cuts, nan_left) in enumerate(scales, flag_bytes):
        levels = enumerate([-np.inf, *cuts])
        slots += [(byte, 255, level, feature, cut, nan_left) for level, cut in levels]
    scale_start = len(flags) + starts_of([len(cuts) + 1 for _, cuts, _ in scales])
    return Slots(flag_bytes, scale_start, *map(np.array, zip(*slots, strict=True)))


def _useful_cuts(teacher: Forest, columns: Columns) -> list[Floats]:
    """Per feature, cuts that part the rows, thinned so as to stay dense where the teacher's are."""
    trees = teacher.trees
    owner = trees.feature[row_of_each_entry(trees.cut_start)]
    inside = (columns.low[owner] <= trees.cuts) & (trees.cuts < columns.high[owner])
    owner, all_cuts = owner[inside], trees.cuts[inside]
    ends = np.cumsum(np.bincount(owner, minlength=len(columns.low)))
    most = np.clip(_SLOTS // max(int(np.sum(~columns.two_valued)), 1), _FEWEST_CUTS, _MOST_CUTS)
    useful = []
    for feature, cuts in enumerate(np.split(all_cuts[np.lexsort((all_cuts, owner))], ends[:-1])):
        # Cuts between the same two values of a discrete column are one test; take their median.
        values = columns.values[feature]
        gap = np.searchsorted(values, cuts, "right") if columns.discrete[feature] else cuts
        _, first, repeats = np.unique(gap, return_index=True, return_counts=True)
        distinct = cuts[first + repeats // 2]
        if len(distinct) > most:
            quantiles = (np.arange(most) + 0.5) * len(cuts) / most
            distinct = np.unique(np.repeat(distinct, repeats)[quantiles.astype(int)])
        useful.append(distinct)
    return useful


@kernel
def encode(slots: Slots, rows: Array, codes: Array) -> None:
    flag_bytes, feature, cut = slots.flag_bytes, slots.feature.view(np.uint64), slots.cut
    for row in range(len(rows)):
        values = rows[row]
        for byte in range(flag_bytes):
            bits = 0
            for bit in range(8):
                slot = np.uint64(bit * flag_bytes + byte)
                bits |= (values[feature[slot]] > cut[slot]) << bit
            codes[row, byte] = bits
    for scale in range(len(slots.scale_start) - 1):
        first, end = slots.scale_start[scale], slots.scale_start[scale + 1]
        cuts = cut[first + 1 : end].astype(np.float32)
        missing = 0 if slots.nan_left[first] else len(cuts)
        for row in range(len(rows)):
            value = np.float32(rows[row, feature[first]])
            below = 0
            for position in range(len(cuts)):  # vector comparisons beat bisection at this size
                below += cuts[position] < value
            codes[row, flag_bytes + scale] = missing if np.isnan(value) else below
