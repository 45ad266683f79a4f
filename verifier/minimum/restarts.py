"""Runs of the Gibbs chain, and when to start afresh.

A chain settles early into one family of forests, so many short runs beat one long one. How short
depends on the problem, which is what Luby's sequence of lengths is for.
"""

import time
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from forest_encodings.minimum.problem import Problem, Tree, count_leaves
from verifier.minimum.gibbs import AIM, Chain, Tuning, new_chain, resample, trees_of
from verifier.minimum.workshop import Workshop

# The first suits many small trees, and the second a few large ones.
_TUNINGS = (Tuning(0.4, 0.2, 1.0, 0.08, 0.05), Tuning(0.15, 0.4, 6.0, 0.03, 0.2))
_GROWTH = 0.04
_PATIENCE_PER_POINT = 4
_SPLITS_BETWEEN_CLOCK_READS = 20_000_000


@dataclass(eq=False)
class Run:
    """A chain. Once its aim has grown, `patience` steps without a smaller forest end it."""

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
        has_grown = bool(self.chain.controls[AIM] >= self.best - 1)
        return (has_grown and self.idle_steps >= self.patience) or self.best <= self.lower

    def run(self, workshop: Workshop, seconds: float) -> "Run":
        """The run some time later. This one stays as it is, in case the answer is lost."""
        later, end = deepcopy(self), time.monotonic() + seconds
        while not later.is_over and time.monotonic() < end:
            later._advance(workshop)
        return later

    def squeezed(self, random: np.random.Generator) -> "Run":
        """A copy that is pressed below its best size and grows again, keeping its outline."""
        run = deepcopy(self)
        run.random, run.idle_steps, run.patience = random, 0, len(run.chain.weights)
        run.tuning = run.tuning._replace(growth=_GROWTH)
        run.chain.controls[AIM] = max(self.lower, random.uniform(0.85, 0.97) * self.best)
        return run

    def _advance(self, workshop: Workshop) -> None:
        regions = workshop.regions
        assert regions is not None
        steps = _SPLITS_BETWEEN_CLOCK_READS // len(regions.splits)
        steps, seed = min(steps, self.patience // 4 + 1), int(self.random.integers(2**32))
        labels = workshop.problem.labels
        taken, found = resample(regions, labels, self.chain, self.tuning, self.best, steps, seed)
        self.idle_steps += taken
        if found:
            self.forest = trees_of(self.chain, regions)
            self.best, self.idle_steps = count_leaves(*self.forest), 0


def new_run(problem: Problem, lower: int, upper: int, number: int, seed: int) -> Run:
    """Run `number`, from 0. It may settle a little above the best known, and descend from there."""
    turn, which = divmod(number, len(_TUNINGS))
    random, length = np.random.default_rng([seed, number]), _luby(turn // 4 + 1)
    best = upper + int(random.uniform(0.0, 0.1) * upper + 0.5)
    if number == 0:  # a quick climb from the lower bound finds the scale
        aim, growth = float(lower), 0.25
    else:
        aim, growth = max(lower, random.uniform(0.8, 0.95) * upper), _GROWTH / length
    tuning = _TUNINGS[which]._replace(growth=growth)
    patience = length * _PATIENCE_PER_POINT * problem.n_points
    return Run(new_chain(problem, tuning, aim), tuning, random, patience, best, lower)


def _luby(index: int) -> int:
    """1, 1, 2, 1, 1, 2, 4, ... for index 1, 2, 3, ..."""
    half = 1 << (index.bit_length() - 1)
    return half if index == 2 * half - 1 else _luby(index - half + 1)
