"""Preprocessing that works column by column, folded into the cuts of the trees behind it.

Every arithmetic step is monotone, so `step(x) <= cut` is `x <= c` for the `c` that bisection finds
with the step's own rounding. One float64 operation rounded to float32 equals the float32
operation, since float64 has more than twice the digits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Bools, Floats, Ints
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.floats import FloatType
from forest_encodings.forest import LEAF, Nodes
from verifier.readers.splits import below, cut_owners, sends_left, with_cuts, with_range_sent


class Step(NamedTuple):
    #: A numpy function of the value and `operand`; or None, to put `operand` in place of `match`.
    operation: np.ufunc | None
    takes: FloatType
    gives: FloatType
    operand: float
    match: float = np.nan


@dataclass(frozen=True)
class Column:
    """An input feature after some steps, now of type `dtype`."""

    source: int
    dtype: FloatType
    steps: tuple[Step, ...] = ()

    def then(self, operation: np.ufunc, operand: float) -> Self:
        usable = np.isfinite(operand) or (operation in _CLIPS and not np.isnan(operand))
        if not usable or (operation in (np.multiply, np.divide) and operand <= 0):
            raise InputError(
                f"feature {self.source} is preprocessed by {operation.__name__}({operand}); "
                "only finite shifts and positive scales are supported"
            )
        return self._with(Step(operation, self.dtype, self.dtype, float(operand)))

    def cast(self, dtype: FloatType) -> Self:
        return self if dtype == self.dtype else self._with(Step(np.add, self.dtype, dtype, 0.0))

    def imputed(self, match: float, fill: float) -> Self:
        return self._with(Step(None, self.dtype, self.dtype, float(fill), float(match)))

    def _with(self, step: Step) -> Self:
        return replace(self, dtype=step.gives, steps=(*self.steps, step))


_CLIPS = (np.minimum, np.maximum)


def fold_nodes(columns: Sequence[Column], nodes: Nodes) -> Nodes:
    """Nodes that test `columns`, as nodes that test the input features."""
    inner = nodes.left != LEAF
    column = np.where(inner, nodes.feature, 0)
    for stage in _stages(columns):
        chosen = inner & stage.active[column]
        if stage.operation is None:
            nodes = _fold_imputation(stage, nodes, chosen, column)
            continue
        owner, cuts = cut_owners(nodes), nodes.cuts.astype(np.float64)
        moved = chosen[owner]
        cuts[moved] = stage.last_at_most(column[owner[moved]], cuts[moved])
        nodes = with_cuts(nodes, owner, cuts)
    return nodes._replace(feature=_sources(columns)[column])


def narrow(inputs: Domain, columns: Sequence[Column], allowed: Domain) -> Domain:
    """The inputs on which `columns` lie in the ranges of `allowed`."""
    low, high, missing = allowed.low.copy(), allowed.high.copy(), allowed.missing.copy()
    for stage in _stages(columns):
        at = np.flatnonzero(stage.active)
        if stage.operation is None:
            fill = stage.operand[at]
            fits = np.where(np.isnan(fill), missing[at], (low[at] <= fill) & (fill <= high[at]))
            if np.any(~fits & ~np.isnan(stage.match[at])):
                raise InputError("an imputer fills in a value that the next step rejects; refit it")
            missing[at] = np.where(np.isnan(stage.match[at]), fits, missing[at])
            continue
        under = stage.last_at_most(at, below(low[at], "float64"))
        low[at] = np.where(np.isnan(under), -np.inf, floats.after(under, stage.takes))
        high[at] = stage.last_at_most(at, high[at])
        if np.any(np.isnan(high[at]) | (under == np.inf)):
            raise InputError("a preprocessing step gives only values that the next one rejects")
    ranges = Domain.every(inputs.n_features, inputs.dtype, missing=True, infinite=True)
    ranges = replace(ranges, low=ranges.low.copy())
    np.maximum.at(ranges.low, _sources(columns), low)
    np.minimum.at(ranges.high, _sources(columns), high)
    np.logical_and.at(ranges.missing, _sources(columns), missing)
    return inputs.within(ranges)


class _Stage(NamedTuple):
    """One kind of step, taken by the active columns at the same point, each with its operand."""

    operation: np.ufunc | None
    takes: FloatType
    gives: FloatType
    active: Bools
    operand: Floats
    match: Floats

    def last_at_most(self, column: Ints, cuts: Floats) -> Floats:
        """The largest value whose result is not above each cut, or NaN if there is none."""
        operand, operation = self.operand[column], self.operation
        assert operation is not None

        def holds(values: Floats) -> Bools:
            return floats.nearest(operation(values, operand), self.gives) <= cuts

        lowest = np.full(len(cuts), -np.inf)
        return np.where(holds(lowest), floats.last_true(holds, lowest, -lowest, self.takes), np.nan)


def _stages(columns: Sequence[Column]) -> Iterator[_Stage]:
    """The steps of all columns, last first."""
    for position in reversed(range(max(len(column.steps) for column in columns))):
        stages: dict[Any, _Stage] = {}
        for index, column in enumerate(columns):
            if position < len(column.steps):
                step = column.steps[position]
                if step[:3] not in stages:
                    operand, match = np.zeros((2, len(columns)))
                    stages[step[:3]] = _Stage(*step[:3], operand != 0, operand, match)
                stage = stages[step[:3]]
                stage.active[index] = True
                stage.operand[index], stage.match[index] = step.operand, step.match
        yield from stages.values()


def _fold_imputation(stage: _Stage, nodes: Nodes, chosen: Bools, column: Ints) -> Nodes:
    match, left = stage.match[column], sends_left(nodes, stage.operand[column])
    nodes = nodes._replace(nan_left=np.where(chosen & np.isnan(match), left, nodes.nan_left))
    held = floats.nearest(match, stage.takes) == match
    return with_range_sent(nodes, chosen & held, (match, match), left, stage.takes)


def _sources(columns: Sequence[Column]) -> Ints:
    return np.array([column.source for column in columns])
