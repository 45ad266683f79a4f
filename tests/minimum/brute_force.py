"""The true minimum of a tiny table, and random such tables. Shares no code with the search."""

from functools import cache
from itertools import permutations, product

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st


def labellings(rows, n_classes):
    """Every labelling of the rows that a tree gives, with the fewest leaves that it takes."""

    @cache
    def on(points):
        best = {tuple(c * (p in points) for p in range(len(rows))): 1 for c in range(n_classes)}
        for column in zip(*rows, strict=True):
            for cut in sorted({column[p] for p in points})[:-1]:
                left = frozenset(p for p in points if column[p] <= cut)
                for (a, i), (b, j) in product(on(left).items(), on(points - left).items()):
                    both = tuple(map(max, a, b))
                    best[both] = min(best.get(both, i + j), i + j)
        return best

    return on(frozenset(range(len(rows))))


def true_minimum(rows, labels, n_trees):
    """Adds one tree after another in every way, keeping the cheapest route to each vote count."""
    n_classes = max(labels) + 1
    trees = labellings(rows, n_classes)
    digits = (n_trees + 1) ** np.arange(len(rows) * n_classes).reshape(len(rows), n_classes)
    votes = np.array([digits[range(len(rows)), tree].sum() for tree in trees])
    counts, leaves = np.array([0]), np.array([0])
    for _ in range(n_trees):
        counts = (counts[:, None] + votes).ravel()
        leaves = (leaves[:, None] + list(trees.values())).ravel()
        order = np.argsort(leaves, kind="stable")
        counts, first = np.unique(counts[order], return_index=True)
        leaves = leaves[order][first]
    winners = (counts[:, None, None] // digits % (n_trees + 1)).argmax(axis=2)
    return int(leaves[(winners == labels).all(axis=1)].min())


def vote(forest, row, classes):
    """The label that a forest, in its printed form, gives a row."""
    votes = []
    for node in forest:
        while isinstance(node, list):
            node = node[-1] if row[node[0]] > (node[1] if len(node) == 4 else 0) else node[-2]
        votes.append(node)
    return max(classes, key=votes.count)


def leaves_of(forest):
    return sum(leaves_of(node[-2:]) if isinstance(node, list) else 1 for node in forest)


@st.composite
def tables(draw, n_classes, max_rows, width=3, levels=2, closed_under=()):
    """Rows and labels. The closures are "permutations" (of some columns) and "complement"."""
    movable = draw(st.integers(2, width)) if "permutations" in closed_under else 1
    table = {}
    for row in draw(st.permutations(list(product(range(levels), repeat=width)))):
        label = draw(st.integers(0, n_classes - 1))
        orbit = {(*head, *row[movable:]): label for head in permutations(row[:movable])}
        if "complement" in closed_under:
            mirrored = {tuple(levels - 1 - value for value in image): 1 - label for image in orbit}
            orbit = {} if mirrored.keys() & orbit.keys() else orbit | mirrored
        if len(table | orbit) <= max_rows:
            table |= orbit
    assume(len(set(table.values())) == n_classes)
    return list(table), list(table.values())
