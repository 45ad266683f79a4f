"""The paper's lower bounds for X_n, and sharper ones in closed form. docs/theory.md derives them.

Source: Kumano and Akutsu, "On the trade-off between the number of nodes and the number of trees
in Random Forest". Both n and the number of trees are odd. Verdicts use integers only.
"""

from collections.abc import Callable
from itertools import count
from math import comb


def points_per_label(n: int) -> int:
    return comb(n, (n + 1) // 2)


def majority_of(n_trees: int) -> int:
    return (n_trees + 1) // 2


def power_bound(n: int, n_trees: int) -> int:
    """Inequality 8: l + l' >= M1^(1/k) + M0^(1/k)."""
    k = majority_of(n_trees)
    return _least(lambda leaves: leaves**k >= 2**k * points_per_label(n))


def binomial_bound(n: int, n_trees: int) -> int:
    """Inequalities 4 and 5: C(l, k) >= M1 and C(l', k) >= M0."""
    return 2 * _least(lambda leaves: comb(leaves, majority_of(n_trees)) >= points_per_label(n))


def polynomial_bound(n: int, n_trees: int) -> int:
    """A point's k leaves lie in distinct trees, and an even spread offers the most such sets."""
    k = majority_of(n_trees)

    def choices(leaves: int) -> int:
        each, larger = divmod(leaves, n_trees)
        return sum(
            comb(larger, i) * (each + 1) ** i * comb(n_trees - larger, k - i) * each ** (k - i)
            for i in range(k + 1)
        )

    return 2 * _least(lambda leaves: choices(leaves) >= points_per_label(n))


def fixed_trees_bound(n: int, n_trees: int) -> int:
    """|X_n| / 16^(T^2): weak for small n, but within a constant factor for a fixed T."""
    return int(-(-2 * points_per_label(n) // 16 ** (n_trees**2)))


def theorem_5_bound(n: int, n_trees: int, *, as_stated: bool) -> int:
    """(2^n / sqrt(d))^(2 / (T + 1)), rounded up. The proof has d = n, the statement d = T + 1."""
    d = n_trees + 1 if as_stated else n
    return _least(lambda leaves: d * leaves ** (n_trees + 1) >= 4**n)


def _least(holds: Callable[[int], bool]) -> int:
    return next(filter(holds, count()))
