"""Inputs on which a misreading of a model is most likely to show."""

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Floats, Ints
from forest_encodings.domain import Domain
from forest_encodings.evaluate import goes_left
from forest_encodings.forest import LEAF, Forest, Trees
from forest_encodings.kernel import kernel

# Zeros, the ends of both float types, LightGBM's zero band, and values that are no category.
_TINY = (0.0, 5e-324, 1e-45, 1e-38, 1.0000000180025095e-35)
_HUGE = (2.0**24, 2.0**31, 2.0**32 + 1, 1e30, floats.largest("float32"), 1e300, np.inf)
_ODD = np.array([*_TINY, 0.5, 1.0, 1.5, 2.0, 255.0, 256.0, *_HUGE, np.nan])
_ODD_SHARE = 0.25  # of the rows; the others hold only values next to cuts


def boundary_rows(forest: Forest, domain: Domain, count: int, seed: int = 0) -> Floats:
    """Rows of `domain`, as float64. Each reaches a sampled node, on or next to one of its cuts.

    A row misses its node only where the domain allows no way there.
    """
    random = np.random.default_rng(seed)
    if domain.rows is not None:
        return domain.rows[random.permutation(len(domain.rows))[:count]].astype(np.float64)
    trees = forest.trees
    columns = np.broadcast_to(np.arange(domain.n_features), (count, domain.n_features))
    rows = _into(domain, columns, random.standard_normal(columns.shape))
    tests = np.flatnonzero(trees.feature != LEAF) if len(trees.cuts) else np.zeros(0, np.int64)
    if len(tests):
        pool = random.choice(tests, min(4 * rows.size, 4096))
        owners = random.integers(count, size=len(pool))
        rows[owners, trees.feature[pool]] = _next_to_cuts(trees, domain, pool, random)
    odd = random.choice(_ODD, rows.shape) * random.choice([-1.0, 1.0], rows.shape)
    density = random.choice([1 / domain.n_features, 0.5], (count, 1))
    chosen = (random.random((count, 1)) < _ODD_SHARE) & (random.random(rows.shape) < density)
    rows = np.where(chosen, _into(domain, columns, odd), rows)
    if len(tests):
        targets = random.choice(tests, count)
        _steer(forest, domain, rows, targets, random)
    return rows


def _into(domain: Domain, feature: Ints, values: Floats) -> Floats:
    """Members of the domain close to the values."""
    low, high = domain.low[feature], domain.high[feature]
    missing = domain.missing[feature] & (np.isnan(values) | (low > high))
    numbers = np.clip(np.where(np.isnan(values), 0.0, values), low, high)
    return np.where(missing, np.nan, domain.member_at_or_below(feature, numbers))


def _sides(trees: Trees, domain: Domain, nodes: Ints, random: np.random.Generator) -> Floats:
    """For each node, the members on either side of one of its cuts, then NaN if admitted."""
    first, sizes = trees.cut_start[nodes], trees.cut_start[nodes + 1] - trees.cut_start[nodes]
    entries = np.minimum(first + random.integers(np.maximum(sizes, 1)), len(trees.cuts) - 1)
    feature = trees.feature[nodes]
    below = domain.member_at_or_below(feature, trees.cuts[entries])
    values = np.stack([below, domain.member_after(feature, below), np.full(len(nodes), np.nan)])
    return np.ascontiguousarray(_into(domain, np.broadcast_to(feature, values.shape), values).T)


def _next_to_cuts(trees: Trees, domain: Domain, nodes: Ints, random: np.random.Generator) -> Floats:
    side = random.integers(2, size=len(nodes))
    return _sides(trees, domain, nodes, random)[np.arange(len(nodes)), side]


def _steer(
    forest: Forest, domain: Domain, rows: Floats, targets: Ints, random: np.random.Generator
) -> None:
    """Change each row so that it reaches its target and sits at the target's cut."""
    trees = forest.trees
    start, path = _paths(trees, trees.root[forest.tree_of(targets)], targets)
    side = random.choice(3, len(targets), p=[0.46, 0.46, 0.08])
    _follow(trees, start, path, _sides(trees, domain, path, random), side, rows)


@kernel
def _paths(trees: Trees, roots: Ints, targets: Ints) -> tuple[Ints, Ints]:
    """The nodes from each root to its target, as a ragged array."""
    start = np.zeros(len(targets) + 1, np.int64)
    path = []
    for row in range(len(targets)):
        node = np.int64(roots[row])
        path.append(node)
        while node != targets[row]:
            node = np.int64(trees.right[node]) if targets[row] >= trees.right[node] else node + 1
            path.append(node)
        start[row + 1] = len(path)
    return start, np.array(path)


@kernel
def _follow(trees: Trees, start: Ints, path: Ints, sides: Floats, side: Ints, rows: Floats) -> None:
    """Give each feature on a path a value that takes all of its turns, the target's cut first."""
    settled = np.full(rows.shape[1], -1)  # the last row in which each feature took its turns
    for row in range(len(rows)):
        first, last = start[row], start[row + 1] - 1
        for step in range(last, first - 1, -1):
            feature = trees.feature[path[step]]
            # Choice -1 keeps the row's own value.
            for choice in range(0 if step == last else -1, 3):
                if settled[feature] == row:
                    break
                value = rows[row, feature]
                if choice >= 0:
                    value = sides[step, (choice + side[row]) % 3 if step == last else choice]
                if _takes_turns(trees, path, first, last, feature, value):
                    rows[row, feature], settled[feature] = value, row


@kernel
def _takes_turns(
    trees: Trees, path: Ints, first: int, last: int, feature: int, value: float
) -> bool:
    for step in range(last - 1, first - 1, -1):
        node = path[step]
        left = path[step + 1] == node + 1
        if trees.feature[node] == feature and goes_left(trees, node, value) != left:
            return False
    return True
