"""One proof attempt: two models, one domain, one engine."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from forest_encodings.arrays import Floats
from forest_encodings.comparison import Comparison, compare
from forest_encodings.domain import Domain
from forest_encodings.forest import Forest
from forest_encodings.lifting import Lifted, Sweep, lift, sweep
from forest_encodings.network import Network
from forest_encodings.tally import Side
from verifier.equivalence.engines import make_engine
from verifier.equivalence.judging import Difference, Judge
from verifier.equivalence.pair import Pair
from verifier.support.deadline import Deadline, OutOfTime
from verifier.support.progress import progress
from verifier.support.text import counted

Verdict = Literal["equivalent", "equivalent_up_to_ties", "different", "unknown"]


@dataclass(frozen=True)
class Settings:
    deadline: Deadline
    engine: str = "auto"
    allow_ties: bool = False
    tie_effort: float = 1.0
    tolerance: float | None = None
    #: Real rows, from which the search for a difference starts.
    like: Floats | None = None


@dataclass
class Finding:
    verdict: Verdict = "unknown"
    #: For `different`, the input. Otherwise an input that differs at an allowed tie, if found.
    row: Floats | None = None
    #: Why the verdict is not `equivalent`, when it is not `different` either.
    reason: str = ""
    steps: list[str] = field(default_factory=list)


class Attempt:
    """Each stage is computed when first needed, so a network that sweeps needs no other."""

    def __init__(self, pair: Pair, domain: Domain, settings: Settings) -> None:
        self.pair, self.domain, self._settings = pair, domain, settings
        self._engine = make_engine(settings.engine, settings.deadline, settings.like)
        self._ties_remain = False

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
        pause, tables = self._settings.deadline.check, not self._by_rows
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
        return compare(self.sides, self.pair.labels.n_labels, self.domain, self._settings.tolerance)

    @cached_property
    def judge(self) -> Judge:
        judge = Judge(self.pair, self.comparison, self._settings.deadline)
        judge.ties_allowed = self._settings.allow_ties
        return judge

    @cached_property
    def swept_equal(self) -> bool:
        same_labels = np.array_equal(*self.pair.labels.positions)
        return same_labels and any(swept and swept.proves_equal for swept in self.sweeps)

    def prove(self, probes: Floats | None = None) -> Finding:
        """`probes` are inputs of the domain that `auto` may try before it searches."""
        finding = Finding(steps=self._engine.steps)
        try:
            finding.verdict, finding.reason = self._decide(probes)
            finding.row = None if self.swept_equal else self.judge.tie_difference
        except Difference as difference:
            finding.verdict, finding.row = "different", difference.row
        except OutOfTime:
            finding.verdict = "equivalent_up_to_ties" if self._ties_remain else "unknown"
            finding.reason = "time ran out"
        return finding

    @property
    def _by_rows(self) -> bool:
        """Whether to evaluate each listed row. Only Heaviside and ReLU units have lemmas."""
        kinds = {m.activation_name for m in self.pair.models if isinstance(m, Network)}
        solvable = self._settings.engine != "auto" and kinds <= {"heaviside", "relu"}
        return self.domain.rows is not None and not solvable

    def _decide(self, probes: Floats | None) -> tuple[Verdict, str]:
        engine, settings = self._engine, self._settings
        for swept in self.sweeps:
            if swept and swept.skeleton and not swept.loose.all():
                matched, leaves = (
                    int(swept.cancels.sum()),
                    counted(len(swept.cancels), "leaf", "leaves"),
                )
                engine.steps.append(f"sweeping cancelled {matched:,} of {leaves}")
        if self.swept_equal:
            self._check_sweeps([None, None])
            return "equivalent", ""
        if self._by_rows:
            self._evaluate_rows()
            return self._conclusion(exhausted=True)
        comparison, judge = self.comparison, self.judge
        if not any(self.sweeps):
            paired, trees = int(np.sum(comparison.partner >= 0)), len(comparison.partner)
            engine.steps.append(f"sweeping merged {paired:,} of {counted(trees, 'tree')}")
        if probes is not None and settings.engine == "auto":
            judge.settle_rows(probes[: self.pair.rows_at_once])
        one_pass = self.pair.regression or (comparison.decided and not settings.allow_ties)
        first_question = comparison.any_difference if one_pass else comparison.clear_difference
        if not engine.explore(comparison, first_question, judge, None):
            return "unknown", "the solver gave up"
        # A difference needs no lemma, so they wait until there is something to conclude.
        self._check_sweeps(self.lifted)
        engine.check_overlay(comparison)
        if one_pass:
            return self._conclusion(exhausted=True)
        self._ties_remain = not judge.unsure_elsewhere
        effort = settings.tie_effort
        return self._conclusion(
            engine.explore(comparison, comparison.any_difference, judge, effort)
        )

    def _check_sweeps(self, lifted: list[Lifted | None]) -> None:
        for swept, own in zip(self.sweeps, lifted, strict=True):
            if swept:
                self._engine.check_sweep(swept, own)

    def _conclusion(self, exhausted: bool) -> tuple[Verdict, str]:
        judge = self.judge
        if judge.unsure_elsewhere:
            return "unknown", "some inputs are too close to call, or a unit varies too finely there"
        if judge.tie_difference is not None:
            return "equivalent_up_to_ties", "they differ at a tie, which is allowed"
        if judge.unsure_at_tie:
            return (
                "equivalent_up_to_ties",
                "at a tie, the label may depend on the order of summation",
            )
        if not exhausted:
            return "equivalent_up_to_ties", "no tie that differs was found, but not all were tried"
        return "equivalent", ""

    def _evaluate_rows(self) -> None:
        rows = self.domain.rows
        assert rows is not None
        self._engine.steps.append("evaluating both models on every row")
        at_once = self.pair.rows_at_once
        with progress("evaluating", total=len(rows), unit="rows") as bar:
            for first in range(0, len(rows), at_once):
                self._settings.deadline.check()
                self.judge.settle_rows(rows[first : first + at_once])
                bar.update(min(at_once, len(rows) - first))
