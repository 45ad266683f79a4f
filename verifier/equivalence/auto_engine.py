"""`--engine auto`: sweeping is the proof, and three methods take turns on what is left.

Local search finds most differences. Branch and bound proves most of the rest. CaDiCaL joins once
they have run for longer than its formula takes to build.
"""

import math
import time
from contextlib import ExitStack

from forest_encodings.arrays import Floats
from forest_encodings.comparison import Comparison, Question
from forest_encodings.lifting import Lifted, Sweep
from verifier.equivalence.branching import BranchAndBound
from verifier.equivalence.hunting import Hunt
from verifier.equivalence.judging import Judge
from verifier.support.deadline import Deadline
from verifier.support.progress import progress

# Work is counted in nodes visited.
_FIRST_SLICE = 50_000
_LONGEST_SLICE = 20_000_000
_WORK_PER_EFFORT = 30_000_000
_WORK_PER_CANDIDATE = 10_000
_WORK_PER_ENCODED_NODE = 10_000
_CANDIDATES_AT_ONCE = 256
_HUNT_ALONE_UNTIL = 200_000_000


class AutoEngine:
    def __init__(self, deadline: Deadline, seeds: Floats | None) -> None:
        self._deadline, self._seeds = deadline, seeds
        self.steps: list[str] = []

    def check_sweep(self, swept: Sweep, lifted: Lifted | None) -> None:
        """Matched gates were compared edge by edge, which is the proof."""

    def check_overlay(self, comparison: Comparison) -> None:
        """The overlay is right by construction."""

    def explore(
        self, comparison: Comparison, question: Question, judge: Judge, effort: float | None
    ) -> bool:
        boxes = BranchAndBound(comparison, question)
        judge.settle_boxes(boxes.advance(1, 1))
        if boxes.finished:
            self.steps.append("bounds on the votes")
            return True
        hunt = Hunt(comparison, question, self._seeds)
        budget = math.inf if effort is None else effort * _WORK_PER_EFFORT
        solver_joins_at = _WORK_PER_ENCODED_NODE * len(comparison.joint.trees.right)
        work, spent, solver, conflicts = _FIRST_SLICE, 0, None, 1000.0
        self.steps.append("local search and branch and bound")
        with ExitStack() as stack, progress("searching", unit="nodes") as bar:
            while spent < budget:
                self._deadline.check()
                hunted = hunt.advance(
                    work if spent < _HUNT_ALONE_UNTIL else work // 4, _CANDIDATES_AT_ONCE
                )
                judge.settle_boxes(hunted, complete=False)
                started = time.monotonic()
                found = boxes.advance(work, _CANDIDATES_AT_ONCE)
                judge.settle_boxes(found)
                if boxes.finished:
                    return True
                turn = time.monotonic() - started
                if effort is None and spent >= solver_joins_at:
                    if solver is None:
                        from verifier.equivalence.sat_engine import SatSearch

                        self.steps.append("CaDiCaL on the votes")
                        solver = stack.enter_context(
                            SatSearch(comparison, question, judge, self._deadline)
                        )
                    started = time.monotonic()
                    if solver.advance(conflicts):
                        return True
                    # Give the solver turns as long as those of branch and bound.
                    conflicts *= min(2.0, max(0.5, turn / (time.monotonic() - started)))
                    conflicts = max(conflicts, 100.0)
                judged = len(hunted.low) + len(found.low)
                done = max(
                    work * (len(found.low) < _CANDIDATES_AT_ONCE), _WORK_PER_CANDIDATE * judged
                )
                spent, work = spent + done, min(2 * work, _LONGEST_SLICE)
                bar.update(done)
        return False
