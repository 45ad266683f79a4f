"""A model's label as a circuit that rounds exactly as the model does.

Scores are two's-complement words on a grid fine enough to hold every vote. Each sum is formed
exactly, then rounded to the float type's precision, ties to even.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from forest_encodings import floats, rounding
from forest_encodings.cnf.circuit import FALSE, TRUE, Circuit
from forest_encodings.cnf.numbers import Bits, add, constant, word_at_least
from forest_encodings.errors import InputError
from forest_encodings.readout import Votes
from forest_encodings.tally import Side

#: Alternatives of which at most one holds: its literal, and its row in the votes.
Step = Sequence[tuple[int, int]]

_WIDEST = 400


def says(circuit: Circuit, side: Side, votes: Votes, steps: Sequence[Step]) -> dict[int, int]:
    """For each joint label of the side, a literal that is true exactly when the side gives it."""
    readout, sums = side.readout, side.sums
    precision = np.finfo(readout.dtype).nmant + 1
    grid = Fraction(sums.quantum)
    width = math.ceil(2 * Fraction(sums.magnitude) / grid).bit_length() + 1
    if width > _WIDEST or sums.quantum / readout.divisor < np.finfo(readout.dtype).smallest_normal:
        raise InputError("the leaf values span too many binary places for CNF; emit .smt2 instead")
    start = floats.nearest(readout.start, readout.dtype)
    totals = [constant(int(Fraction(value) / grid), width) for value in start]
    voters: list[list[int]] = [[] for _ in start]
    values = floats.nearest(votes.value, readout.dtype)
    for step in steps:
        options: dict[int, list[tuple[int, int]]] = {}
        for literal, row in step:
            for entry in range(votes.start[row], votes.start[row + 1]):
                whole = int(Fraction(values[entry]) / grid)
                options.setdefault(votes.score[entry], []).append((literal, whole))
        for score, own in options.items():
            word = [circuit.any_of(on for on, v in own if v >> bit & 1) for bit in range(width)]
            total = add(circuit, totals[score], word)[:width]
            totals[score] = total if sums.exact else _rounded(circuit, total, precision)
            voters[score] += [literal for literal, _ in own]

    positions = side.positions.tolist()
    if readout.cut is not None:
        last_no = np.nan_to_num(rounding.last_sum_below(readout, np.array([readout.cut]))[0])
        least = math.floor(Fraction(last_no) / grid) + 1 + 2 ** (width - 1)
        yes = word_at_least(circuit, _unsigned(totals[0]), [], max(0, min(least, 2**width)))
        return {positions[0]: -yes, positions[1]: yes}
    if not rounding.finish_keeps_order(readout, sums):
        totals = _finished(circuit, totals, side, precision)
    present = [circuit.any_of(own) if readout.skips_absent else TRUE for own in voters]
    # The top bit ranks a class that has votes above one that is skipped.
    keys = [
        [*(circuit.all_of([bit, here]) for bit in _unsigned(total)), here]
        for total, here in zip(totals, present, strict=True)
    ]
    return {
        position: circuit.all_of(
            word_at_least(circuit, keys[own], keys[rival], int(rival < own))
            for rival in range(len(keys))
            if rival != own
        )
        for own, position in enumerate(positions)
    }


def _unsigned(word: Bits) -> Bits:
    """The word plus half its range, which keeps the order."""
    return [*word[:-1], -word[-1]]


def _rounded(circuit: Circuit, word: Bits, precision: int) -> Bits:
    # Bit i is dropped if a significant bit stands `precision` places or more above it.
    dropped, significant = [FALSE] * len(word), FALSE
    for bit in range(len(word) - 2, precision - 1, -1):
        significant = circuit.any_of([significant, circuit.differ(word[bit], word[-1])])
        dropped[bit - precision] = significant
    last_kept_is_odd = circuit.any_of(
        circuit.all_of([dropped[bit - 1], -dropped[bit], word[bit]]) for bit in range(1, len(word))
    )
    just_under_half = dropped[1:]
    raised = add(circuit, word, just_under_half, last_kept_is_odd)
    return [circuit.all_of([raised[bit], -dropped[bit]]) for bit in range(len(word))]


def _finished(circuit: Circuit, totals: list[Bits], side: Side, precision: int) -> list[Bits]:
    """The division and the offset, on a finer grid."""
    readout = side.readout
    offsets = floats.nearest(readout.offset, readout.dtype)
    divisor = float(floats.nearest(readout.divisor, readout.dtype))
    power = Fraction(rounding.quantum_of(np.array([divisor])))
    odd = int(Fraction(divisor) / power)
    grid, places = Fraction(side.sums.quantum) / power, precision + odd.bit_length() + 2
    while grid / 2**places > Fraction(rounding.quantum_of(offsets)):
        places += 1
    grid /= 2**places
    whole = [int(Fraction(offset) / grid) for offset in offsets]
    width = max(len(totals[0]) + places, *(abs(value).bit_length() for value in whole)) + 2
    finished = []
    for total, offset in zip(totals, whole, strict=True):
        size = _negated_if(circuit, total, total[-1])
        quotient = _quotient(circuit, [FALSE] * places + size, odd)
        quotient += [FALSE] * (width - len(quotient))
        mean = _negated_if(circuit, _rounded(circuit, quotient, precision), total[-1])
        shifted = add(circuit, mean, constant(offset, width))[:width]
        finished.append(_rounded(circuit, shifted, precision) if offset else mean)
    return finished


def _negated_if(circuit: Circuit, word: Bits, negative: int) -> Bits:
    return add(circuit, [circuit.differ(bit, negative) for bit in word], [], negative)[: len(word)]


def _quotient(circuit: Circuit, word: Bits, divisor: int) -> Bits:
    """Long division. The lowest bit is also set if there is a remainder, as rounding needs."""
    width = divisor.bit_length() + 1
    remainder, quotient = [FALSE] * (width - 1), []
    for bit in reversed(word):
        trial = [bit, *remainder]
        *reduced, fits = add(circuit, trial, constant(-divisor, width))
        remainder = [
            circuit.any_of([circuit.all_of([fits, new]), circuit.all_of([-fits, old])])
            for new, old in zip(reduced[:-1], trial, strict=False)
        ]
        quotient.append(fits)
    return [circuit.any_of([quotient[-1], *remainder]), *quotient[-2::-1]]
