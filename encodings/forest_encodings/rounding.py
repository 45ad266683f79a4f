"""What rounding can do to a model's sums: proved error bounds, and when there is none."""

from typing import NamedTuple

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Floats, Ints, row_of_each_entry
from forest_encodings.floats import FloatType
from forest_encodings.forest import Forest
from forest_encodings.kernel import kernel
from forest_encodings.readout import Readout


def unit_roundoff(dtype: FloatType) -> float:
    """The largest relative error of one rounded operation."""
    return float(np.finfo(dtype).eps) / 2


class Sums(NamedTuple):
    """Facts about a model's sums, before the divisor, that hold on every input."""

    #: No partial sum of any score is larger in size, in any order.
    magnitude: float
    #: The most trees that add to one score.
    addends: int
    #: The largest power of two that divides every vote and start value.
    quantum: float
    #: Whether every partial sum is a float, so that nothing is ever rounded.
    exact: bool
    #: An executed sum is within this of the real one, in any order and grouping.
    error: float


def sums_of(forest: Forest) -> Sums:
    tree = row_of_each_entry(forest.votes.start[forest.trees.root])
    return bound_sums(forest.readout, tree, forest.votes.score, forest.votes.value)


def bound_sums(
    readout: Readout, tree: Ints, score: Ints, values: Floats, sizes_only: bool = False
) -> Sums:
    """`tree` ascends, and one tree adds at most one of its values to a score.

    With `sizes_only`, the votes are any numbers no larger than `values`.
    """
    values, start = (floats.nearest(part, readout.dtype) for part in (values, readout.start))
    totals, counts = _largest_per_tree(tree, score, np.abs(values), readout.n_scores)
    addends, roundoff = int(counts.max()), unit_roundoff(readout.dtype)
    magnitude = float((totals + np.abs(start)).max())
    quantum = quantum_of(np.concatenate([values, start]))
    fits = magnitude < floats.largest(readout.dtype) / 4
    on_grid = not sizes_only and magnitude < quantum / roundoff
    exact = fits and (on_grid or (addends <= 1 and not sizes_only and not start.any()))
    # Higham's bound n u / (1 - n u), widened to cover the rounding of this very calculation.
    steps = addends * roundoff
    error = 1.001 * magnitude * steps / (1 - steps) if fits and steps < 0.5 else np.inf
    return Sums(magnitude, addends, quantum, exact, 0.0 if exact else error)


def final_error(readout: Readout, magnitude: float) -> float:
    """What the division and the offset add to the error, in units of the undivided sum."""
    roundings = int(readout.divisor != 1) + int(readout.offset.any())
    size = magnitude + float(np.abs(readout.offset).max()) * readout.divisor
    if max(size, size / readout.divisor) > floats.largest(readout.dtype) / 4:
        return np.inf
    underflow = float(np.finfo(readout.dtype).smallest_subnormal) * max(readout.divisor, 1.0)
    return roundings * 2 * (unit_roundoff(readout.dtype) * size + underflow)


def finish_keeps_order(readout: Readout, sums: Sums) -> bool:
    """Whether the scores compare exactly as their sums do."""
    # Division keeps unequal sums apart if they have two bits to spare and do not underflow.
    roomy = sums.exact and sums.magnitude < sums.quantum / unit_roundoff(readout.dtype) / 4
    normal = sums.quantum / readout.divisor >= np.finfo(readout.dtype).smallest_normal
    return bool(not readout.offset.any() and (readout.divisor == 1 or (roomy and normal)))


def last_sum_below(readout: Readout, scores: Floats) -> Floats:
    """For each given value, the largest sum whose score is less."""
    limit = np.full(len(scores), np.inf)
    return floats.last_true(
        lambda sums: readout.finish(sums, 0) < scores, -limit, limit, readout.dtype
    )


def quantum_of(values: Floats) -> float:
    """The largest power of two that divides every value; 1 if all are zero."""
    fraction, exponent = np.frexp(values[values != 0])
    whole = np.ldexp(np.abs(fraction), 53).astype(np.int64)
    return float(np.ldexp(whole & -whole, exponent - 53).min()) if len(whole) else 1.0


def repeated_sum_range(value: float, most: int, readout: Readout) -> tuple[Floats, Floats]:
    """For 0 to `most` copies of one value, the least and greatest sum that the runtime may get."""
    low = np.cumsum(np.r_[0.0, np.full(most, value)], dtype=readout.dtype)
    high = low.copy()
    if not readout.ordered:
        for count in range(2, most + 1):
            low[count] = (low[1:count] + low[count - 1 : 0 : -1]).min()
            high[count] = (high[1:count] + high[count - 1 : 0 : -1]).max()
    return low.astype(np.float64), high.astype(np.float64)


def same_readout(first: Readout, second: Readout) -> bool:
    """Whether equal votes give the same position among the classes, or the same value."""
    fields = ("start", "offset", "dtype", "divisor", "cut", "skips_absent", "squash")
    plain = first.slack == second.slack and (first.slack == 0 or first.squash != "")
    return plain and all(np.array_equal(getattr(first, f), getattr(second, f)) for f in fields)


@kernel
def _largest_per_tree(tree: Ints, score: Ints, sizes: Floats, n_scores: int) -> tuple[Floats, Ints]:
    """Per score: the sum over trees of the largest size, and the count of trees with any."""
    totals, largest = np.zeros(n_scores), np.zeros(n_scores)
    counts, latest = np.zeros(n_scores, np.int64), np.full(n_scores, -1)
    for entry, column in enumerate(score):
        if sizes[entry] == 0:
            continue
        if latest[column] != tree[entry]:
            totals[column] += largest[column]
            counts[column] += 1
            latest[column], largest[column] = tree[entry], 0.0
        largest[column] = max(largest[column], sizes[entry])
    return totals + largest, counts
