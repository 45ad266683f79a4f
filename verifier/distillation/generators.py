"""Ways to make new rows from real ones. A generator is called with a count and a random source."""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import randomized_svd

from forest_encodings.arrays import Array, Floats, Ints
from verifier.distillation.columns import Columns

Random = np.random.Generator
Generator = Callable[[int, Random], Array]

#: A step of 0 stays at a row and 1 reaches its neighbour; the rest of this range extrapolates.
STEP_RANGE = (-0.5, 1.5)
_COMPONENTS = 64
_CELLS_AT_ONCE = 2**23


def in_blocks(generate: Generator, count: int, n_features: int, random: Random) -> Iterator[Array]:
    """`count` rows, in blocks that bound the memory and leave time to check the clock."""
    size = min(max(_CELLS_AT_ONCE // n_features, 16), 2**14)
    for first in range(0, count, size):
        yield generate(min(size, count - first), random)


def one_of_each(labels: Ints, random: Random) -> Ints:
    """A random row of every class, however rare."""
    shuffled = random.permutation(len(labels))
    return shuffled[np.unique(labels[shuffled], return_index=True)[1]]


class Smearing:
    """Breiman's Born Again rows: each feature, at some rate, comes from another random row."""

    def __init__(self, rows: Array, rate: float = 0.25) -> None:
        self._rows, self._rate = rows, rate

    def __call__(self, count: int, random: Random) -> Array:
        n_rows, n_features = self._rows.shape
        made: Array = self._rows[random.integers(n_rows, size=count)]
        cells = np.flatnonzero(random.random(made.size, np.float32) < self._rate)
        donors = random.integers(n_rows, size=len(cells))
        made.ravel()[cells] = self._rows.ravel()[donors * n_features + cells % n_features]
        return made


class Neighbours:
    """For each point, its nearest others with the same label. A lone point has itself."""

    def __init__(self, points: Floats, labels: Ints, most: int) -> None:
        self._nearest = np.tile(np.arange(len(points))[:, None], most)
        self._found = np.ones(len(points), np.int64)
        for label in np.unique(labels):
            members = np.flatnonzero(labels == label)
            if found := min(most, len(members) - 1):
                index = NearestNeighbors(n_neighbors=found, algorithm="brute").fit(points[members])
                self._nearest[members, :found] = members[index.kneighbors(return_distance=False)]
                self._found[members] = found

    def draw(self, of: Ints, random: Random) -> Ints:
        return np.asarray(self._nearest[of, random.integers(self._found[of])])


def principal_points(rows: Array, columns: Columns) -> Floats:
    """The rows in a space where distances mean something."""
    points = columns.standardised(rows)
    if min(points.shape) <= _COMPONENTS:
        return points
    left, scale, _ = randomized_svd(points, _COMPONENTS, n_iter=3, random_state=0)
    return np.asarray(left * scale)


class Crossover:
    """Each feature comes from a row or from one of its neighbours.

    A continuous feature takes any value between and around the two, or the tree would learn
    nothing about the gaps between observed values.
    """

    def __init__(self, rows: Array, columns: Columns, neighbours: Neighbours) -> None:
        self._rows, self._columns, self._neighbours = rows, columns, neighbours

    def __call__(self, count: int, random: Random) -> Array:
        chosen = random.integers(len(self._rows), size=count)
        own = self._rows[chosen]
        other = self._rows[self._neighbours.draw(chosen, random)]
        made = _either(own, other, random)
        continuous = np.flatnonzero(~self._columns.discrete)
        if len(continuous):
            start, end = own[:, continuous].astype(np.float64), other[:, continuous]
            blend = start + random.uniform(*STEP_RANGE, start.shape) * (end - start)
            blend = blend.clip(self._columns.low[continuous], self._columns.high[continuous])
            made[:, continuous] = np.where(np.isnan(blend), made[:, continuous], blend)
        return made


def _either(first: Array, second: Array, random: Random) -> Array:
    """A coin toss per cell, on bit patterns: `np.where` mispredicts every other branch."""
    coins = np.unpackbits(np.frombuffer(random.bytes(first.size // 8 + 1), np.uint8))
    bits, other_bits = first.view(f"u{first.itemsize}"), second.view(f"u{first.itemsize}")
    mixed = bits ^ ((bits ^ other_bits) * coins[: first.size].reshape(first.shape))
    return np.asarray(mixed.view(first.dtype))
