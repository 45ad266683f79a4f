"""A comparison's question as clauses, satisfiable by every input that meets it.

A variable per joint node says that it is reached. Channels with few possible totals are counted
exactly, in unary. Others are rounded to `_LEVELS` steps and added in binary, and each comparison
is relaxed by the rounding, so a solution is a candidate and no solution is a proof.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.cnf import numbers
from forest_encodings.cnf.circuit import FALSE, TRUE
from forest_encodings.cnf.inputs import CellInputs
from forest_encodings.comparison import Comparison, Question, channel_by_tree

_LONGEST_COUNT = 600
_LEVELS = 2**22


class _Total(NamedTuple):
    """The channel's total is within `error` of `floor + step * number`."""

    number: numbers.Bits
    floor: int
    error: int


def question_formula(
    comparison: Comparison, question: Question, pause: Callable[[], None]
) -> CellInputs:
    """`pause` is called between trees, and may raise to give up."""
    inputs = CellInputs(comparison.cells)
    circuit, n_labels = inputs.circuit, len(question.gap)
    trees = comparison.joint.trees
    leaves = []
    for root in trees.root[:-1]:
        pause()
        leaves.append(list(inputs.leaves(trees.right, trees.tests, root).values()))
    first, second, difference = (
        _Channels(inputs, comparison, leaves, range(part * n_labels, (part + 1) * n_labels), pause)
        for part in range(3)
    )
    if question.changes:
        changed = np.concatenate(channel_by_tree(comparison.joint, 3 * n_labels)[1]) > 0
        circuit.require(*np.concatenate(leaves)[changed].tolist())
    says_first = [first.wins(label, question.need_first) for label in range(n_labels)]
    says_second = [second.wins(label, question.need_second) for label in range(n_labels)]
    # Where the gap only restates the two needs, it helps just if trees cancel in it.
    implied = question.gap <= question.need_first + question.need_second.T
    restate = np.mean(comparison.partner >= 0) > 0.5

    def options() -> Iterator[int]:
        for a, b in permutations(range(n_labels), 2):
            if FALSE not in (says_first[a], says_second[b]):
                wanted = restate or not implied[a, b]
                apart = difference.ahead(b, a, question.gap[a, b]) if wanted else TRUE
                yield circuit.all_of([says_first[a], says_second[b], apart])

    circuit.require(*options())
    inputs.close()
    return inputs


class _Channels:
    """The totals of one model, or of the difference, on one common step."""

    def __init__(
        self,
        inputs: CellInputs,
        comparison: Comparison,
        leaves: list[list[int]],
        channels: range,
        pause: Callable[[], None],
    ) -> None:
        self._circuit, self._leaves, self._pause = inputs.circuit, leaves, pause
        self._base = comparison.joint.base[channels].tolist()
        self._values = [channel_by_tree(comparison.joint, channel) for channel in channels]
        self._bounds = [
            (base + sum(int(v.min()) for v in low), base + sum(int(v.max()) for v in high))
            for base, (low, high) in zip(self._base, self._values, strict=True)
        ]
        rises = [v - v.min() for ends in self._values for end in ends for v in end]
        widest = max(high - low for low, high in self._bounds)
        self._step = max(int(np.gcd.reduce(np.concatenate(rises))), 1)
        self._unary = widest <= _LONGEST_COUNT * self._step
        if widest > _LEVELS * self._step:
            self._step = widest // _LEVELS
        self._totals: dict[tuple[int, bool], _Total] = {}

    def wins(self, label: int, need: Ints) -> int:
        rivals = (rival for rival in range(len(need)) if rival != label)
        return self._circuit.all_of(
            self.ahead(label, rival, need[label, rival]) for rival in rivals
        )

    def ahead(self, one: int, other: int, margin: int) -> int:
        """A literal that can be true if `total[one] - total[other] >= margin`."""
        if self._bounds[one][0] - self._bounds[other][1] >= margin:
            return TRUE
        if self._bounds[one][1] - self._bounds[other][0] < margin:
            return FALSE
        upper, lower = self._total(one, upper=True), self._total(other, upper=False)
        needed = int(margin) - upper.floor + lower.floor - upper.error - lower.error
        compare = numbers.count_at_least if self._unary else numbers.word_at_least
        return compare(self._circuit, upper.number, lower.number, -(-needed // self._step))

    def _total(self, channel: int, upper: bool) -> _Total:
        lows, highs = self._values[channel]
        upper = upper and not all(map(np.array_equal, lows, highs))
        if (channel, upper) not in self._totals:
            floor, error, parts = self._base[channel], 0, []
            for leaves, values in zip(self._leaves, highs if upper else lows, strict=True):
                self._pause()
                rises = values - values.min()
                levels = (rises + self._step // 2) // self._step
                floor += int(values.min())
                error += int(np.abs(rises - levels * self._step).max())
                parts.append(self._number(np.array(leaves), levels))
            plus = partial(numbers.add_counts if self._unary else numbers.add, self._circuit)
            self._totals[channel, upper] = _Total(numbers.sum_of(parts, plus), floor, error)
        return self._totals[channel, upper]

    def _number(self, leaves: Ints, levels: Ints) -> numbers.Bits:
        top = int(levels.max())
        if self._unary:
            bits = [levels > level for level in range(top)]
        else:
            bits = [(levels >> bit) & 1 == 1 for bit in range(top.bit_length())]
        return [self._circuit.among(leaves[on].tolist(), leaves[~on].tolist()) for on in bits]
