"""`--engine auto`: sweeping is the proof, and three methods race on what is left.

Local search finds most differences. Branch and bound is best at proofs in few dimensions, and
CaDiCaL in many. The first two are kernels and take turns on one core; the solver joins on another
once they have run for about as long as its formula takes to build.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from forest_encodings.arrays import Floats
from forest_encodings.cells import Box
from forest_encodings.comparison import Comparison, Question
from forest_encodings.lifting import Lifted, Sweep
from verifier.equivalence.engines.branching import BranchAndBound
from verifier.equivalence.engines.hunting import Hunt
from verifier.equivalence.engines.sat import SatSearch
from verifier.equivalence.judging import Judge
from verifier.support.deadline import Deadline
from verifier.support.progress import progress

# Work is counted in nodes visited.
_FIRST_SLICE = 50_000
_LONGEST_SLICE = 10_000_000
_WORK_PER_EFFORT = 30_000_000
_WORK_PER_CANDIDATE = 10_000
_WORK_PER_ENCODED_NODE = 1_000
_CANDIDATES_AT_ONCE = 256
_CONFLICTS_AT_ONCE = 400  # python-sat holds the GIL, which the kernels need between turns
#: After this, a difference has become unlikely, and local search gets shorter turns.
_HUNTING_WORK = 10_000_000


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
        self.steps.append("local search and branch and bound")

        def turn(work: int, hunting_work: int) -> tuple[Box, Box]:
            hunted = hunt.advance(hunting_work, _CANDIDATES_AT_ONCE)
            return hunted, boxes.advance(work, _CANDIDATES_AT_ONCE)

        budget = math.inf if effort is None else effort * _WORK_PER_EFFORT
        solver_joins_at = _WORK_PER_ENCODED_NODE * len(comparison.joint.trees.right)
        work, spent, solver = _FIRST_SLICE, 0, None
        with (
            ExitStack() as stack,
            ThreadPoolExecutor(1) as thread,
            progress("searching", unit="nodes") as bar,
        ):
            while spent < budget:
                self._deadline.check()
                running = thread.submit(turn, work, work if spent < _HUNTING_WORK else work // 3)
                if solver is None and effort is None and spent >= solver_joins_at:
                    self.steps.append("CaDiCaL on the votes")
                    solver = stack.enter_context(
                        SatSearch(comparison, question, judge, self._deadline)
                    )
                while solver:
                    if solver.advance(_CONFLICTS_AT_ONCE):
                        return True
                    if running.done():
                        break
                hunted, found = running.result()
                judge.settle_boxes(hunted, complete=False)
                judge.settle_boxes(found)
                if boxes.finished:
                    return True
                cut_short = len(found.low) == _CANDIDATES_AT_ONCE
                judging = _WORK_PER_CANDIDATE * (len(hunted.low) + len(found.low))
                done = judging if cut_short else max(work, judging)
                spent, work = spent + done, min(2 * work, _LONGEST_SLICE)
                bar.update(done)
        return False
