"""Integers as literals.

A *word* is a list of bits, lowest first. A *count* is unary: entry `i` says "more than `i`".
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from heapq import heapify, heappop, heappush
from itertools import combinations
from math import comb

from forest_encodings.cnf.circuit import FALSE, TRUE, Circuit

Bits = list[int]


def constant(value: int, width: int) -> Bits:
    """In two's complement if negative."""
    return [TRUE if value >> bit & 1 else FALSE for bit in range(width)]


def add(circuit: Circuit, one: Bits, other: Bits, carry: int = FALSE) -> Bits:
    """The sum of two unsigned words, one bit wider than the wider."""
    total = []
    for bit in range(max(len(one), len(other))):
        a, b = (word[bit] if bit < len(word) else FALSE for word in (one, other))
        total.append(circuit.differ(circuit.differ(a, b), carry))
        carry = circuit.majority(a, b, carry)
    return [*total, carry]


def word_at_least(circuit: Circuit, one: Bits, other: Bits, margin: int) -> int:
    """`one - other >= margin`, for unsigned words."""
    extra = constant(abs(margin), abs(margin).bit_length())
    one, other = (
        (one, add(circuit, other, extra)) if margin > 0 else (add(circuit, one, extra), other)
    )
    holds = TRUE
    for bit in range(max(len(one), len(other))):
        a, b = (word[bit] if bit < len(word) else FALSE for word in (one, other))
        holds = circuit.majority(a, -b, holds)
    return holds


def add_counts(circuit: Circuit, one: Bits, other: Bits, cap: int = sys.maxsize) -> Bits:
    """A totalizer node (Bailleux and Boufkhad), in both directions. It counts up to `cap`."""
    total = circuit.variables(min(cap, len(one) + len(other)))
    reached, mine, theirs = ([TRUE, *count, FALSE] for count in (total, one, other))
    for i in range(len(one) + 1):
        for j in range(min(len(other), len(total) - i) + 1):
            circuit.require(-mine[i], -theirs[j], reached[i + j])
            circuit.require(mine[i + 1], theirs[j + 1], -reached[i + j + 1])
    return total


def capped_sum(circuit: Circuit, counts: Sequence[Bits], cap: int) -> Bits:
    return sum_of([count[:cap] for count in counts], partial(add_counts, circuit, cap=cap))


def require_at_most(
    circuit: Circuit, limit: int, literals: Sequence[int], unless: int = FALSE
) -> None:
    if comb(len(literals), limit + 1) <= 4 * len(literals):
        for chosen in combinations(literals, limit + 1):
            circuit.require(unless, *(-literal for literal in chosen))
    else:
        exceeds = capped_sum(circuit, [[literal] for literal in literals], limit + 1)
        circuit.require(unless, -exceeds[limit])


def count_at_least(circuit: Circuit, one: Bits, other: Bits, margin: int) -> int:
    """A literal that implies `one - other >= margin`."""
    holds = circuit.variable()
    for value, reached in enumerate([TRUE, *other]):
        needed = value + margin
        if needed > 0:
            circuit.require(-holds, -reached, one[needed - 1] if needed <= len(one) else FALSE)
    return holds


def sum_of(numbers: Sequence[Bits], plus: Callable[[Bits, Bits], Bits]) -> Bits:
    """Add the shortest first, which keeps the circuit small."""
    heap = [(len(number), order, number) for order, number in enumerate(numbers) if number]
    heapify(heap)
    while len(heap) > 1:
        (_, order, one), (_, _, other) = heappop(heap), heappop(heap)
        total = plus(one, other)
        heappush(heap, (len(total), order, total))
    return heap[0][2] if heap else []
