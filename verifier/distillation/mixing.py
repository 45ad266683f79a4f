"""Which generators to use, and in what shares. None is best on every table.

Each generator trains a small pilot tree, which is judged on rows that neither it nor the teacher
has seen. On its own training rows the teacher only repeats their labels, which would reward a
tree for memorising them too.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Floats
from verifier.distillation.bins import Slots
from verifier.distillation.columns import Columns
from verifier.distillation.generators import (
    Crossover,
    Generator,
    Neighbours,
    Random,
    Smearing,
    in_blocks,
    one_of_each,
    principal_points,
)
from verifier.distillation.grower import grow, make_sample
from verifier.distillation.pruning import Prunings
from verifier.distillation.teacher import Teacher
from verifier.distillation.tree import Tree
from verifier.support.deadline import Deadline

GENERATORS = ("crossover within a class", "crossover", "smearing")

_NEIGHBOURS = 30
# Finding neighbours takes quadratic time.
_MOST_SEED_ROWS = 30_000
_FEWEST_ROWS_TO_JUDGE = 30
_JUDGING_ROWS, _PILOT_ROWS = 4000, 40_000
_PILOT_ERRORS = 3
_LEAST_SHARE = 0.1


def make_generators(
    teacher: Teacher, rows: Array, columns: Columns, random: Random
) -> list[Generator]:
    """In the order of `GENERATORS`."""
    labels = teacher.label(rows)
    seeds = np.union1d(random.permutation(len(rows))[:_MOST_SEED_ROWS], one_of_each(labels, random))
    points = principal_points(rows[seeds], columns)
    return [
        Crossover(rows[seeds], columns, Neighbours(points, labels[seeds], _NEIGHBOURS)),
        Crossover(rows[seeds], columns, Neighbours(points, 0 * seeds, _NEIGHBOURS)),
        Smearing(rows),
    ]


def mixture(generators: list[Generator], shares: Floats) -> Generator:
    def generate(count: int, random: Random) -> Array:
        parts = zip(generators, random.multinomial(count, shares), strict=True)
        return np.concatenate([generator(size, random) for generator, size in parts if size])

    return generate


class Pilot(NamedTuple):
    """A quick, greedy version of the tree to come."""

    teacher: Teacher
    columns: Columns
    slots: Slots
    leaves: int
    samples: int

    def fit(self, generator: Generator, random: Random) -> Tree:
        size = min(self.samples, _PILOT_ROWS)
        blocks = in_blocks(generator, size, len(self.columns.low), random)
        sample = make_sample(self.teacher, self.slots, blocks, size)
        return Prunings(grow(sample, _PILOT_ERRORS, Deadline()), self.leaves).best(self.leaves)


def choose_shares(
    pilot: Pilot, rows: Array, validation: Array | None, random: Random, deadline: Deadline
) -> Floats:
    """A generator's share falls by a factor of e for each standard error that it trails the best.

    With too few rows or too little time to tell, the shares are equal.
    """
    teacher, columns = pilot.teacher, pilot.columns
    equal = np.full(len(GENERATORS), 1 / len(GENERATORS))
    n_independent = min(len(rows) // 3, _JUDGING_ROWS) if validation is None else len(validation)
    if n_independent < _FEWEST_ROWS_TO_JUDGE or not deadline.remaining:
        return equal
    if validation is None:
        validation, remaining = np.split(random.permutation(rows), [n_independent])
        if teacher.was_trained_on(rows):
            validation = _moved(validation, columns, random)
        rows = remaining
    wanted, misses = teacher.label(validation), []
    for generator in make_generators(teacher, rows, columns, random):
        if not deadline.remaining:
            return equal
        misses.append(pilot.fit(generator, random).label(validation) != wanted)
    missed = np.array(misses, float)
    excess = missed - missed[missed.mean(axis=1).argmin()]
    standard_error = np.maximum(excess.std(axis=1) / np.sqrt(n_independent), 1 / n_independent)
    weights = np.exp(-excess.mean(axis=1) / standard_error)
    weights[weights < _LEAST_SHARE * weights.sum()] = 0
    return np.asarray(weights / weights.sum())


def _moved(rows: Array, columns: Columns, random: Random) -> Array:
    """Rows that the teacher has not seen, made from these alone."""
    nearest = Neighbours(principal_points(rows, columns), np.zeros(len(rows), np.int64), 5)
    return Crossover(rows, columns, nearest)(_JUDGING_ROWS, random)
