"""A model's scores as exact integers, with proved conditions for each label.

Provers add integers, so that their own arithmetic has no error. Everything that rounding can do,
in the model and in the step to integers, goes into `need`: the model can give label `a` only if
`total[a] - total[c] >= need[a, c]` for every `c`. There is a *channel* per label. A model with two
classes keeps its margin in one channel and 0 in the other.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from forest_encodings import floats, rounding
from forest_encodings.arrays import Floats, Ints, row_of_each_entry
from forest_encodings.errors import InputError
from forest_encodings.forest import Forest
from forest_encodings.readout import Readout

#: A `need` that no total reaches. Its negative is no condition at all.
NEVER = 2**60


@dataclass(frozen=True, eq=False)
class Side:
    """One of the two models under comparison, as a forest."""

    forest: Forest
    #: Where its classes stand among the joint labels.
    positions: Ints
    #: Upper ends of the votes, if some are only known to lie in a range.
    upper: Floats | None = None
    #: Whether the forest lists its trees in the order in which the model adds them.
    in_order: bool = True

    @property
    def readout(self) -> Readout:
        return self.forest.readout

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """Bounds on each vote. A wide range is clamped or infinite, which only widens it."""
        low = floats.nearest(self.forest.votes.value, self.readout.dtype)
        if self.upper is None:
            return low, low
        fixed = (low == self.upper) & np.isfinite(low)
        cap = 4 * self.forest.n_trees * float(np.abs(low[fixed]).max(initial=1.0))
        cap = float(floats.round_down(cap, self.readout.dtype))
        return (
            np.where(fixed, low, np.where(low < -cap, -np.inf, np.minimum(low, cap))),
            np.where(fixed, low, np.where(self.upper > cap, np.inf, np.maximum(self.upper, -cap))),
        )

    @cached_property
    def is_open(self) -> bool:
        return self.upper is not None and bool(np.any(self.ranges[0] < self.ranges[1]))

    @cached_property
    def sums(self) -> rounding.Sums:
        votes, (low, high) = self.forest.votes, self.ranges
        tree = row_of_each_entry(votes.start[self.forest.trees.root])
        if self.is_open:
            low = np.abs(np.nan_to_num([low, high], posinf=0, neginf=0)).max(axis=0)
        return rounding.bound_sums(self.readout, tree, votes.score, low, self.is_open)

    @cached_property
    def size(self) -> float:
        """A bound on every number in play, in units of the undivided sum."""
        readout = self.readout
        cut = abs(readout.cut) if readout.cut is not None and math.isfinite(readout.cut) else 0.0
        size = self.sums.magnitude + (np.abs(readout.offset).max() + cut) * readout.divisor
        if not math.isfinite(self.sums.error + rounding.final_error(readout, size)):
            raise InputError(f"the scores may overflow {readout.dtype}; scale the leaves down")
        return float(size) or 1.0

    @cached_property
    def channels(self) -> tuple[Ints, Ints]:
        """For each score, its channel and the sign with which it counts there."""
        if len(self.positions) != 2:
            return self.positions, np.ones(len(self.positions), np.int64)
        signs = np.where(self.positions == self.positions.max(), 1, -1)[-self.readout.n_scores :]
        return np.full(len(signs), self.positions.max()), signs

    @cached_property
    def repeated_vote(self) -> float | None:
        """The one value of all votes, if scores only count it, as with pure leaves."""
        values = self.ranges[0][self.ranges[0] != 0]
        plain = len(values) and not self.is_open and not self.readout.start.any()
        return float(values[0]) if plain and values.min() == values.max() > 0 else None


@dataclass(frozen=True, eq=False)
class Tally:
    #: Integer units per unit of the undivided sum.
    scale: Fraction
    #: For each vote, bounds on what it adds to its channel.
    low: Ints
    high: Ints
    #: Each channel's total before any vote.
    base: Ints
    need: Ints
    #: `need` from error bounds alone, before it is raised to margins that can occur.
    rough_need: Ints
    #: How far an executed margin, or a regressor's value, may be from the integer one.
    error: int
    #: Whether `need` leaves exactly one label on every input.
    decided: bool


def tally(side: Side, n_labels: int, wanted_scale: float, infinity: int) -> Tally:
    """Integers at about the wanted scale. `infinity` stands in for a vote without a bound."""
    readout, (channel, sign) = side.readout, side.channels
    scale, (low, high), drift = _as_integers(side, wanted_scale, infinity)
    signs = sign[side.forest.votes.score]
    low, high = np.where(signs > 0, low, -high), np.where(signs > 0, high, -low)

    base = np.zeros(n_labels, np.int64)
    constants = floats.nearest([readout.start, readout.offset], readout.dtype)
    for score, (start, offset) in enumerate(constants.T):
        shift = Fraction(offset) * Fraction(readout.divisor) if readout.cut is None else 0
        base[channel[score]] += sign[score] * round((Fraction(start) + shift) * scale)

    sum_error = side.sums.error * float(scale) + drift
    final_error = rounding.final_error(readout, side.size) * float(scale)
    slack = readout.slack * readout.divisor * float(scale)
    if readout.classes is None:
        error = math.ceil(1.001 * (sum_error + final_error + slack)) + 1
        anything = np.full((2, 2), -NEVER)
        return Tally(scale, low, high, base, anything, anything, error, False)
    error = math.ceil(1.001 * (2 * (sum_error + final_error) + slack)) + 2
    if readout.cut is None:
        own_rough, own_need, decided = _needs_of_maximum(side, drift == 0, error)
    else:
        own_rough, own_need, decided = _needs_of_cut(side, drift == 0, scale, sum_error)
    rough, need = (_among_all(side, own, n_labels) for own in (own_rough, own_need))
    if readout.skips_absent:
        rough = need = _among_all(side, np.full(own_need.shape, -NEVER), n_labels)
    elif not side.is_open:
        need = _raised_to_lattice(side, low, base, need)
    return Tally(scale, low, high, base, need, rough, error, decided and not readout.skips_absent)


def _as_integers(
    side: Side, wanted_scale: float, infinity: int
) -> tuple[Fraction, list[Ints], float]:
    """The scale, the votes' bounds at that scale, and how far a sum of them may drift."""
    step = side.repeated_vote or (side.sums.quantum if side.sums.exact else None)
    if step and side.readout.classes is not None:
        per_step = round(wanted_scale * step)
        if per_step >= 1 and math.isclose(per_step, wanted_scale * step, rel_tol=1e-12):
            whole = (side.ranges[0] / step).astype(np.int64) * per_step
            return per_step / Fraction(step), [whole, whole], 0.0
    scaled = (np.clip(end * wanted_scale, -infinity, infinity) for end in side.ranges)
    drift = side.forest.n_trees + 1 + side.size * wanted_scale * 2.0**-51
    return Fraction(wanted_scale), [np.rint(end).astype(np.int64) for end in scaled], drift


def _needs_of_maximum(side: Side, exact_integers: bool, error: int) -> tuple[Ints, Ints, bool]:
    readout, sums = side.readout, side.sums
    rough = np.full((len(side.positions),) * 2, -error)
    first_wins = np.tri(len(rough), k=-1, dtype=np.int64)
    if not exact_integers or readout.slack or readout.offset.any():
        return rough, rough, False
    if sums.exact:
        keeps_order = rounding.finish_keeps_order(readout, sums)
        return rough, first_wins if keeps_order else rough, keeps_order
    low, high = (readout.finish(ends, 0) for ends in _sums_by_count(side))
    if not np.all(high[:-1] < low[1:]):
        return rough, rough, False
    tied = _counts_that_can_tie(side)
    steady = bool(np.all(low[tied] == high[tied]))
    return rough, first_wins * steady, steady


def _sums_by_count(side: Side) -> tuple[Floats, Floats]:
    assert side.repeated_vote is not None
    return rounding.repeated_sum_range(side.repeated_vote, side.sums.addends, side.readout)


def _counts_that_can_tie(side: Side) -> Ints:
    counts, forest = np.arange(side.sums.addends + 1), side.forest
    voter = row_of_each_entry(forest.votes.start)[side.ranges[0] != 0]
    votes_per_leaf = np.bincount(voter, minlength=forest.n_nodes)[forest.leaves]
    if votes_per_leaf.max() > 1:
        return counts
    if votes_per_leaf.min() == 1 and len(side.positions) == 2:
        return np.flatnonzero(2 * counts == forest.n_trees)
    return np.flatnonzero(2 * counts <= forest.n_trees)


def _needs_of_cut(
    side: Side, exact_integers: bool, scale: Fraction, sum_error: float
) -> tuple[Ints, Ints, bool]:
    readout = side.readout
    assert readout.cut is not None
    cut, slack = readout.cut, readout.slack
    ends = np.array([cut, cut])
    if slack:
        ends = np.array(
            [floats.before(cut - slack, "float64"), floats.after(cut + slack, "float64")]
        )
    # The largest executed sums that surely give class 0, and that may give it.
    surely, maybe = rounding.last_sum_below(readout, ends)
    least_yes, most_no = float(floats.after(surely, readout.dtype)), float(maybe)

    def needs(least: float, most: float, unit: Fraction, error: int) -> Ints:
        no, yes = (
            max(-NEVER, min(NEVER, math.ceil(Fraction(end) * unit) - error))
            for end in np.nan_to_num([-most, least])
        )
        return np.array([[0, no], [yes, 0]])

    rough = needs(least_yes, most_no, scale, math.ceil(1.001 * sum_error))
    if not exact_integers or side.sums.exact:
        return rough, rough, exact_integers and slack == 0
    assert side.repeated_vote is not None
    low, high = _sums_by_count(side)
    fewest_yes = int(np.argmax(np.r_[high >= least_yes, True]))
    most_votes_no = int(np.flatnonzero(np.r_[True, low <= most_no])[-1]) - 1
    counted = needs(fewest_yes, most_votes_no, scale * Fraction(side.repeated_vote), 0)
    return rough, counted, most_votes_no < fewest_yes


def _among_all(side: Side, own: Ints, n_labels: int) -> Ints:
    """Conditions on the side's own classes, placed among the joint labels."""
    need = np.full((n_labels, n_labels), NEVER)
    need[side.positions] = -NEVER
    need[np.ix_(side.positions, side.positions)] = own
    need[side.positions, side.positions] = -NEVER
    return need


def _raised_to_lattice(side: Side, values: Ints, base: Ints, need: Ints) -> Ints:
    """Margins move in steps of one common divisor, so `need` rises to the next that can occur."""
    origin, forest = base.copy(), side.forest
    if len(side.positions) == 2:
        # Counting from each tree's first leaf shows parity: an odd number of trees never ties.
        per_leaf = np.diff(np.r_[0, np.cumsum(values)][forest.leaf_votes.start])
        first_leaf = per_leaf[np.searchsorted(forest.leaves, forest.trees.root[:-1])]
        values = per_leaf - first_leaf[forest.tree_of(forest.leaves)]
        origin[side.positions.max()] += first_leaf.sum()
    step = max(int(np.gcd.reduce(values)), 1)
    raised = need + (origin[:, None] - origin[None, :] - need) % step
    return np.where(np.abs(need) == NEVER, need, raised)
