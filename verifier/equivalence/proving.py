"""One proof attempt: two models, one domain, one engine."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from forest_encodings.arrays import Floats
from forest_encodings.comparison import changed_leaves
from forest_encodings.domain import Domain
from forest_encodings.lifting import Lifted
from forest_encodings.network import Network
from verifier.equivalence.engines import EngineName, make_engine
from verifier.equivalence.judging import Difference, GaveUp
from verifier.equivalence.pair import Pair
from verifier.equivalence.stages import Stages
from verifier.support.deadline import Deadline, OutOfTime
from verifier.support.text import counted

Verdict = Literal["equivalent", "equivalent_up_to_ties", "different", "unknown"]


@dataclass(frozen=True)
class Settings:
    deadline: Deadline
    engine: EngineName = "auto"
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


class Attempt(Stages):
    def __init__(self, pair: Pair, domain: Domain, settings: Settings) -> None:
        # Only Heaviside and ReLU units have lemmas for a solver.
        kinds = {model.activation_name for model in pair.models if isinstance(model, Network)}
        solvable = settings.engine != "auto" and kinds <= {"heaviside", "relu"}
        by_rows = domain.rows is not None and not solvable
        super().__init__(
            pair, domain, settings.deadline, settings.tolerance, settings.allow_ties, by_rows
        )
        self._settings = settings
        self._engine = make_engine(settings.engine, settings.deadline, settings.like)
        self._ties_remain, self._proved_so_far = False, ""

    def prove(self, probes: Floats | None = None) -> Finding:
        """`probes` are inputs of the domain that `auto` may try before it searches."""
        finding = Finding(steps=self._engine.steps)
        try:
            finding.verdict, finding.reason = self._decide(probes)
            finding.row = None if self.swept_equal else self.judge.tie_difference
        except Difference as difference:
            finding.verdict, finding.row = "different", difference.row
        except GaveUp as reason:
            finding.reason = str(reason)
        except OutOfTime:
            finding.verdict = "equivalent_up_to_ties" if self._ties_remain else "unknown"
            finding.reason = "time ran out" + self._proved_so_far
        return finding

    def _decide(self, probes: Floats | None) -> tuple[Verdict, str]:
        engine, settings = self._engine, self._settings
        for swept in self.sweeps:
            if swept and swept.skeleton and not swept.loose.all():
                leaves = counted(len(swept.cancels), "leaf", "leaves")
                engine.steps.append(f"sweeping cancelled {swept.cancels.sum():,} of {leaves}")
        if self.swept_equal:
            self._check_sweeps([None, None])
            return "equivalent", ""
        if self.by_rows:
            engine.steps.append("evaluating both models on every row")
            self.judge.settle_listed_rows()
            return self._conclusion(exhausted=True)
        comparison, judge = self.comparison, self.judge
        if not any(self.sweeps):
            paired, trees = int(np.sum(comparison.partner >= 0)), len(comparison.partner)
            engine.steps.append(f"sweeping merged {paired:,} of {counted(trees, 'tree')}")
        if comparison.any_difference.changes:
            changed = counted(len(changed_leaves(comparison.joint)), "leaf", "leaves")
            self._proved_so_far = f"; they are proved equal outside {changed} whose votes differ"
        if probes is not None and settings.engine == "auto":
            judge.settle_rows(probes[: self.pair.rows_at_once], candidates=False)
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
            return "unknown", "some inputs are too close to call"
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
