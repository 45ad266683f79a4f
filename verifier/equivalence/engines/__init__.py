"""The three engines. Each proves the lemmas that sweeping claims, and explores a question.

Exploring hands every candidate to the judge, which raises on a real difference, and returns
whether the question was exhausted. With an `effort`, it gives up after a fixed amount of work.
"""

from typing import Literal, Protocol

from forest_encodings.arrays import Floats
from forest_encodings.comparison import Comparison, Question
from forest_encodings.lifting import Lifted, Sweep
from verifier.equivalence.judging import Judge
from verifier.support.deadline import Deadline

EngineName = Literal["auto", "sat", "smt"]


class Engine(Protocol):
    #: What was done so far, for the report.
    steps: list[str]

    def check_sweep(self, swept: Sweep, lifted: Lifted | None) -> None: ...
    def check_overlay(self, comparison: Comparison) -> None: ...
    def explore(
        self, comparison: Comparison, question: Question, judge: Judge, effort: float | None
    ) -> bool: ...


def make_engine(name: EngineName, deadline: Deadline, seeds: Floats | None) -> Engine:
    if name == "auto":
        from verifier.equivalence.engines.auto import AutoEngine

        return AutoEngine(deadline, seeds)
    if name == "sat":
        from verifier.equivalence.engines.sat import SatEngine

        return SatEngine(deadline)
    from verifier.equivalence.engines.smt import SmtEngine

    return SmtEngine(deadline)
