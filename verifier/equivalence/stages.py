"""Two models on one domain, in each form that a proof or its check may need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forest_encodings.alignment import Alignment
from forest_encodings.comparison import Comparison, compare
from forest_encodings.domain import Domain
from forest_encodings.forest import Forest
from forest_encodings.lifting import Lifted, Sweep, lift, sweep
from forest_encodings.network import Network
from forest_encodings.tally import Side
from verifier.equivalence.judging import Judge
from verifier.equivalence.pair import Pair
from verifier.support.deadline import Deadline


@dataclass(eq=False)
class Stages:
    """Each stage is computed when first needed, so a network that sweeps needs no other."""

    pair: Pair
    domain: Domain
    deadline: Deadline
    tolerance: float | None = None
    allow_ties: bool = False
    #: Whether each listed row is to be evaluated, so that no table of a loose unit is needed.
    by_rows: bool = False
    #: A pairing of the trees to use in place of a fresh guess.
    alignment: Alignment | None = None

    @cached_property
    def sweeps(self) -> tuple[Sweep | None, Sweep | None]:
        skeleton = next((m for m in self.pair.models if isinstance(m, Forest)), None)
        first, second = (
            sweep(model, skeleton, self.domain) if isinstance(model, Network) else None
            for model in self.pair.models
        )
        return first, second

    @cached_property
    def lifted(self) -> list[Lifted | None]:
        pause, tables = self.deadline.check, not self.by_rows
        return [lift(s, pause, tables_for_loose=tables) if s else None for s in self.sweeps]

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        sides = []
        parts = self.pair.models, self.pair.labels.positions, self.sweeps, self.lifted
        for model, positions, swept, lifted in zip(*parts, strict=True):
            if swept and lifted:
                sides.append(Side(lifted.forest, positions, lifted.upper, swept.in_tree_order))
            else:
                assert isinstance(model, Forest)
                sides.append(Side(model, positions))
        return sides[0], sides[1]

    @cached_property
    def comparison(self) -> Comparison:
        n_labels = self.pair.labels.n_labels
        return compare(self.sides, n_labels, self.domain, self.tolerance, self.alignment)

    @cached_property
    def judge(self) -> Judge:
        judge = Judge(self.pair, self.comparison, self.deadline)
        judge.ties_allowed = self.allow_ties
        return judge

    @cached_property
    def swept_equal(self) -> bool:
        same_labels = np.array_equal(*self.pair.labels.positions)
        return same_labels and any(swept and swept.proves_equal for swept in self.sweeps)
