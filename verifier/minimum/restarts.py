"""Runs of the Gibbs chain, and when to start afresh.

A chain settles early into one family of forests, so many short runs beat one long one. How short
depends on the problem, which is what Luby's sequence of lengths is for.
"""

import time
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from forest_encodings.minimum.problem import Problem, Tree, count_leaves
from verifier.minimum.gibbs import Chain, Tuning, new_chain, resample, trees_of
from verifier.minimum.workshop import Workshop

# The first suits a few large trees, and the second many small ones.
_TUNINGS = (Tuning(0.15, 0.5, 6.0, 0.03, 0.2), Tuning(0.3, 0.25, 3.0, 0.05, 0.2))
_PATIENCE_PER_POINT = 8
_SPLITS_BETWEEN_CLOCK_READS = 20_000_000


@dataclass(eq=False)
class Run:
    """A chain that ends after `patience` steps without a smaller forest."""

    chain: Chain
    tuning: Tuning
    random: np.random.Generator
    patience: int
    #: The size to get under, and the smallest size that can be.
    best: int
    lower: int
    idle_steps: int = 0
    forest: list[Tree] | None = None

    @property
    def is_over(self) -> bool:
        return self.idle_steps >= self.patience or self.best <= self.lower

    def run(self, workshop: Workshop, seconds: float) -> "Run":
        """The run some time later. This one stays as it is, in case the answer is lost."""
        later, end = deepcopy(self), time.monotonic() + seconds
        while not later.is_over and time.monotonic() < end:
            later._advance(workshop)
        return later

    def _advance(self, workshop: Workshop) -> None:
        regions = workshop.regions
        assert regions is not None
        steps = _SPLITS_BETWEEN_CLOCK_READS // len(regions.splits)
        steps, seed = min(steps, self.patience - self.idle_steps), int(self.random.integers(2**32))
        labels = workshop.problem.labels
        taken, found = resample(regions, labels, self.chain, self.tuning, self.best, steps, seed)
        self.idle_steps += taken
        if found:
            self.forest = trees_of(self.chain, regions)
            self.best, self.idle_steps = count_leaves(*self.forest), 0


def new_run(problem: Problem, lower: int, upper: int, number: int, seed: int) -> Run:
    """Run `number`, from 0. Its first aim lies above the best known: chains descend in steps."""
    turn, which = divmod(number, len(_TUNINGS))
    random, tuning = np.random.default_rng([seed, number]), _TUNINGS[which]
    patience = _luby(turn // 4 + 1) * _PATIENCE_PER_POINT * problem.n_points
    best = upper + int(random.uniform(0.0, 0.1) * upper + 0.5)
    return Run(new_chain(problem, tuning), tuning, random, patience, best, lower)


def _luby(index: int) -> int:
    """1, 1, 2, 1, 1, 2, 4, ... for index 1, 2, 3, ..."""
    half = 1 << (index.bit_length() - 1)
    return half if index == 2 * half - 1 else _luby(index - half + 1)
