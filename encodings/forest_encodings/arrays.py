"""Array types, and ragged arrays: row `i` owns the entries `start[i]:start[i + 1]`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.signedinteger[Any]]


def starts_of(sizes: ArrayLike) -> Ints:
    """The `start` array of rows with these sizes."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def row_of_each_entry(start: Ints) -> Ints:
    return np.repeat(np.arange(len(start) - 1), np.diff(start))


def take_rows(start: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The `start` array of the chosen rows, and the old position of each of their entries."""
    sizes = start[rows + 1] - start[rows]
    taken = starts_of(sizes)
    return taken, np.arange(taken[-1]) + np.repeat(start[rows] - taken[:-1], sizes)
