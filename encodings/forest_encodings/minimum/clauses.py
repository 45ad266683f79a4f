"""Clauses over numbered variables, and counters for cardinality constraints."""

from collections.abc import Sequence
from itertools import combinations
from math import comb


class Clauses:
    """A CNF as DIMACS numbers it: variables count from 1, and a negative literal is a negation."""

    def __init__(self, n_variables: int = 0) -> None:
        self.n_variables = n_variables
        self.rows: list[list[int]] = []

    def variable(self) -> int:
        self.n_variables += 1
        return self.n_variables

    def variables(self, count: int) -> list[int]:
        return [self.variable() for _ in range(count)]

    def add(self, *literals: int) -> None:
        self.rows.append(list(literals))

    def at_most(self, limit: int, literals: Sequence[int], unless: Sequence[int] = ()) -> None:
        """At most `limit` of the literals hold, unless one of the others does."""
        if comb(len(literals), limit + 1) <= 4 * len(literals):
            for chosen in combinations(literals, limit + 1):
                self.add(*unless, *(-literal for literal in chosen))
        else:
            self.add(*unless, -self.total([[literal] for literal in literals], limit + 1)[limit])

    def total(self, counts: Sequence[list[int]], cap: int) -> list[int]:
        """The sum of unary counts, up to `cap`. Entry `k` of a count says that it exceeds `k`.

        This is the totalizer of Bailleux and Boufkhad.
        """
        if len(counts) <= 1:
            return counts[0][:cap] if counts else []
        middle = len(counts) // 2
        return self.plus(self.total(counts[:middle], cap), self.total(counts[middle:], cap), cap)

    def plus(self, first: list[int], second: list[int], cap: int) -> list[int]:
        if not first or not second:
            return (first or second)[:cap]
        both = self.variables(min(cap, len(first) + len(second)))
        for i in range(len(first) + 1):
            for j in range(min(len(second), len(both) - i) + 1):
                if i + j > 0:
                    self.add(
                        *(-c[k - 1] for c, k in ((first, i), (second, j)) if k), both[i + j - 1]
                    )
                if i + j < len(both):
                    self.add(*first[i : i + 1], *second[j : j + 1], -both[i + j])
        return both
