"""Judging candidate inputs by running the models. No engine's word is taken for a difference."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from forest_encodings import evaluate, intervals, rounding
from forest_encodings.arrays import Array, Bools, Floats, row_of_each_entry
from forest_encodings.cells import Box
from forest_encodings.comparison import Comparison
from forest_encodings.domain import Domain
from forest_encodings.network import Network
from verifier.equivalence.pair import Pair
from verifier.support.deadline import Deadline
from verifier.support.progress import progress

_MOST_HALVINGS = 2000
_MOST_UNSETTLED = 3


class GaveUp(Exception):
    """No proof is possible any more, and a difference is unlikely to turn up."""


class Difference(Exception):
    """An input on which the real runtimes differ. It ends the search."""

    def __init__(self, row: Floats) -> None:
        self.row = row


class Examined(NamedTuple):
    differ: Bools
    #: Both models' scores for the two labels are within rounding of each other.
    tie: Bools
    #: Equal as run here, but another order of summation might make them differ.
    unsure: Bools


class Judge:
    def __init__(self, pair: Pair, comparison: Comparison, deadline: Deadline) -> None:
        self._pair, self._comparison, self._deadline = pair, comparison, deadline
        self._domain = comparison.cells.domain
        #: Whether a difference within the tie bound is acceptable, and the first such one.
        self.ties_allowed = False
        self.tie_difference: Floats | None = None
        #: Whether some candidate could not be settled, and whether that was only at a tie.
        self.unsure_at_tie = self.unsure_elsewhere = False
        self._unsettled_boxes = 0

    def settle_rows(self, rows: Floats, candidates: bool = True) -> None:
        """Raise `Difference` for the first row that is one, and remember doubts on candidates."""
        differ, tie, unsure = self.examine(rows)
        decisive = differ & ~tie if self.ties_allowed or np.any(differ & ~tie) else differ
        if decisive.any():
            raise Difference(rows[decisive.argmax()])
        if differ.any() and self.tie_difference is None:
            self.tie_difference = rows[differ.argmax()]
        self.unsure_at_tie |= candidates and bool(np.any((unsure | differ) & tie))
        self.unsure_elsewhere |= candidates and bool(np.any(unsure & ~tie))

    @property
    def in_doubt(self) -> bool:
        """Whether something unsettled stands in the way of the claim."""
        return self.unsure_elsewhere or (self.unsure_at_tie and not self.ties_allowed)

    def settle_listed_rows(self) -> None:
        rows, at_once = self._domain.rows, self._pair.rows_at_once
        assert rows is not None
        with progress("evaluating", total=len(rows), unit="rows") as bar:
            for first in range(0, len(rows), at_once):
                self._deadline.check()
                self.settle_rows(rows[first : first + at_once])
                bar.update(min(at_once, len(rows) - first))

    def settle_boxes(self, boxes: Box, complete: bool = True) -> None:
        """Settle boxes, a row each, in which every joint tree has one leaf."""
        if len(boxes.low) == 0:
            return
        cells = self._comparison.cells
        lowest, highest = cells.bottom(boxes.low), cells.top[boxes.high - 1]
        # A box that spans numbers and NaN is represented by a number.
        highest = np.where(
            np.isnan(highest) & ~np.isnan(lowest), cells.top[boxes.high - 2], highest
        )
        self.settle_rows(np.clip(0.0, lowest, highest))
        if not any(side.is_open for side in self._comparison.sides):
            return
        self.settle_rows(np.vstack([lowest, highest]))
        for low, high, end in zip(lowest, highest, boxes.high if complete else [], strict=False):
            box = replace(
                self._domain,
                low=np.where(np.isnan(low), np.inf, low),
                high=np.where(np.isnan(high), -np.inf, high),
                missing=np.isnan(cells.top[end - 1]),
            )
            self._settle_varying(box)

    def examine(self, rows: Floats) -> Examined:
        pair, dtype = self._pair, self._domain.dtype
        runs = [pair.run(side, rows) for side in range(2)]
        outputs, tolerance = [run.outputs for run in runs], self._comparison.tolerance
        allowed = 0 if tolerance is None else tolerance - sum(pair.leeway)

        def apart(by: float) -> Bools:
            return np.asarray(~(np.abs(outputs[0] - outputs[1]) <= by))

        def replay(side: int, where: Bools) -> None:
            if where.any():
                outputs[side][where] = pair.replay(
                    side, rows[where], runs[side].select(where), dtype
                )

        # Only a runtime knows its label near a tie. And every difference is replayed in both.
        close = [run.close & (apart(allowed) | (tolerance is None)) for run in runs]
        for side in range(2):
            replay(side, close[side])
        for side in range(2):
            replay(side, apart(tolerance or 0) & ~close[side])
        differ = apart(tolerance or 0)
        tie = np.zeros(len(rows), bool)
        if tolerance is None:
            gaps = [self._gap(side, run.scores, outputs, differ) for side, run in enumerate(runs)]
            bounds = self._comparison.tie_bounds
            tie = (gaps[0] <= bounds[0]) & (gaps[1] <= bounds[1])
        doubts = [self._order_shows(side, rows, close[side] & ~differ, tie) for side in range(2)]
        return Examined(differ, tie, doubts[0] | doubts[1])

    def _order_shows(self, side: int, rows: Floats, close: Bools, tie: Bools) -> Bools:
        """The close rows on which another order of summation might give other scores.

        One such row decides the verdict, so those after it stay in doubt. Ties cost the verdict
        less, and come last.
        """
        own, tally = self._comparison.sides[side], self._comparison.tallies[side]
        shows = close & (not (own.readout.ordered or own.sums.exact or tally.decided))
        if not shows.any():
            return shows
        order = np.r_[np.flatnonzero(shows & ~tie), np.flatnonzero(shows & tie)]
        exact = set()
        for row, leaves in zip(
            order, evaluate.reached_leaves(own.forest, rows[order]), strict=True
        ):
            if leaves.tobytes() not in exact:
                votes = own.forest.votes.take(leaves)
                tree = row_of_each_entry(votes.start)
                if not rounding.bound_sums(own.readout, tree, votes.score, votes.value).exact:
                    break
                exact.add(leaves.tobytes())
            shows[row] = False
        return shows

    def _gap(self, side: int, table: Floats, labels: list[Array], differ: Bools) -> Floats:
        """How far apart this side scores the two labels; where they are equal, its top two."""
        readout, positions = self._pair.models[side].readout, self._pair.labels.positions[side]
        leads = evaluate.leads(readout, table)
        joint = np.full((len(table), self._pair.labels.n_labels), np.nan)
        joint[:, positions] = table if readout.cut is None else np.c_[0 * leads, leads]
        rows = np.arange(len(table))
        with np.errstate(invalid="ignore"):
            return np.where(differ, np.abs(joint[rows, labels[0]] - joint[rows, labels[1]]), leads)

    def _settle_varying(self, box: Domain) -> None:
        """Halve a box in which a network's units vary, until each part has one label."""
        waiting = [box]
        for _ in range(_MOST_HALVINGS):
            if not waiting:
                return
            self._deadline.check()
            box = waiting.pop()
            corners = np.where(box.low > box.high, np.nan, [box.low, box.high])
            self.settle_rows(corners)
            ranges = [_score_ranges(model, box, corners[:1]) for model in self._pair.models]
            if self._steady([scores for scores, _ in ranges]):
                continue
            split = intervals.halving_cut(box, np.concatenate([varying for _, varying in ranges]))
            if split:
                waiting += intervals.halves(box, *split)
        self.unsure_elsewhere |= bool(waiting)
        self._unsettled_boxes += bool(waiting)
        if self._unsettled_boxes >= _MOST_UNSETTLED:
            raise GaveUp("a unit varies too finely between thresholds")

    def _steady(self, ranges: list[Floats]) -> bool:
        """Whether bounds on the scores leave each model one label, or both within tolerance."""
        if self._comparison.tolerance is not None:
            widest = np.abs(ranges[0] - ranges[1][::-1]).max()
            return bool(widest + sum(self._pair.leeway) <= self._comparison.tolerance)
        for model, (low, high) in zip(self._pair.models, ranges, strict=True):
            leader = low.argmax()
            worst = np.where(np.arange(len(low)) == leader, low, high)
            extremes = np.array([low, high if model.readout.cut is not None else worst])
            if np.isnan(extremes).any() or len(set(evaluate.winners(model.readout, extremes))) > 1:
                return False
        return True


def _score_ranges(model: evaluate.Model, box: Domain, corner: Floats) -> tuple[Floats, Array]:
    """Bounds on the scores in a box where trees are constant, and the features that matter."""
    if not isinstance(model, Network):
        return np.repeat(evaluate.scores(model, corner), 2, axis=0), np.zeros(0, np.int64)
    readout, votes = model.readout, model.votes
    units = intervals.unit_ranges(model, box)[1]
    addends = intervals.vote_ranges(
        votes.value, units[:, row_of_each_entry(votes.start)], readout.dtype
    )
    sums = readout.first_sums(2)
    with np.errstate(all="ignore"):
        for own, end in zip(sums, addends.astype(readout.dtype), strict=True):
            np.add.at(own, votes.score, end)  # one by one, in order
    varying = model.only_units(np.flatnonzero(units[0] < units[1]))
    return readout.finish(sums), np.unique(varying.first.source % model.n_features)
