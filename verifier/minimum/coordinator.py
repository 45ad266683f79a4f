"""Runs a search: hands out units of work for both bounds, and books what comes back.

The lower bound rises one leaf at a time, each step a complete refutation of "at most so many".
It gets twice the time of the upper bound. Only this process holds state that matters.
"""

import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, NamedTuple

from forest_encodings.minimum.margin import margin_bound
from verifier.minimum.budget.frontier import BudgetRefutation
from verifier.minimum.checkpoint import Checkpoint, save_checkpoint
from verifier.minimum.exact_tree import smallest_tree
from verifier.minimum.first_forest import greedy_tree, pad_with_constants
from verifier.minimum.improvers import GibbsImprover, Improver, SatImprover
from verifier.minimum.ledger import Ledger
from verifier.minimum.refutation import Refutation
from verifier.minimum.sat_search import SatRefutation, formula_fits
from verifier.minimum.settings import Settings
from verifier.minimum.task import Task
from verifier.minimum.workers import Cluster, Cores, Workers
from verifier.minimum.workshop import Unit, Workshop
from verifier.support.deadline import Deadline
from verifier.support.progress import progress

INTERRUPTED = "interrupted"

_UNIT_SECONDS = 1.0
_CHECKPOINT_SECONDS = 5.0
_POLL_SECONDS = 0.2
_MAX_LOSSES_IN_A_ROW = 5  # for each unit that may be under way


def find_minimum(task: Task, settings: Settings, deadline: Deadline) -> Ledger:
    problem = task.problem
    ledger = Ledger(task, pad_with_constants(problem, greedy_tree(problem)), "greedy tree")
    with Workshop(problem, settings.symmetry) as workshop:
        if settings.scheduler is None:
            workers: Workers = Cores(workshop, settings.jobs)
        else:
            workers = Cluster(workshop, settings.scheduler)
        with workers:
            Coordinator(ledger, workshop, workers, settings).run(deadline)
    return ledger


class _Job(NamedTuple):
    unit: Unit
    #: The proof that the unit is part of, or None if it looks for a forest.
    refutation: Refutation | None
    started: float


class Coordinator:
    def __init__(
        self, ledger: Ledger, workshop: Workshop, workers: Workers, settings: Settings
    ) -> None:
        self._ledger, self._workshop = ledger, workshop
        self._workers, self._settings = workers, settings
        self._method: type[Refutation] = SatRefutation
        self._improver: Improver = SatImprover(workshop)
        self._refutation: Refutation | None = None
        self._jobs: dict[Future[Any], _Job] = {}
        #: Seconds spent on the lower bound, less twice those spent on the upper.
        self._balance = 0.0
        self._losses, self._saved = 0, -float("inf")
        self._is_waiting = False

    def run(self, deadline: Deadline) -> None:
        try:
            self._start()
            reason = self._work(deadline)
        except KeyboardInterrupt:
            reason = INTERRUPTED
        # An interrupt elsewhere may have left the books half written; the last checkpoint stands.
        if reason != INTERRUPTED or self._is_waiting:
            self._save()
        self._ledger.stopped = None if self._ledger.is_closed else reason

    def _start(self) -> None:
        ledger, workshop, path = self._ledger, self._workshop, self._settings.checkpoint
        problem = workshop.problem
        saved = None if path is None else Checkpoint(path, problem)
        if saved:
            saved.restore_bounds(ledger)
        if self._settings.engine == "auto" and workshop.regions is not None:
            tree = smallest_tree(problem, workshop.regions, problem.labels >= 0)
            ledger.offer(pad_with_constants(problem, tree), "smallest single tree")
            ledger.raise_lower(margin_bound(problem, workshop.regions), "margin bound")
            self._improver = GibbsImprover(self._settings.seed)
            if problem.n_classes == 2:
                self._method = BudgetRefutation
        self._follow_lower_bound()
        if saved and self._refutation:
            saved.restore_refutation(self._refutation, workshop.symmetry)

    def _work(self, deadline: Deadline) -> str:
        with progress("", unit="units") as bar:
            while any(self._sides_wanted()):
                bar.set_description(f"{self._ledger.lower} to {self._ledger.upper} leaves", False)
                if self._settings.watch:
                    self._settings.watch(self._ledger.lower, self._ledger.upper)
                if time.monotonic() - self._saved > _CHECKPOINT_SECONDS:
                    self._save()
                if deadline.remaining == 0:
                    return "timeout"
                if self._losses > _MAX_LOSSES_IN_A_ROW * self._workers.capacity():
                    return "workers lost"
                if not self._hand_out(deadline) and not self._jobs:
                    return "formula too large"
                pause = min(_POLL_SECONDS, deadline.remaining)
                done = self._waiting_for(wait, self._jobs, pause, FIRST_COMPLETED).done
                for future in done:
                    self._book(future, self._jobs.pop(future))
                bar.update(len(done))
        return "goal reached or ruled out"

    def _waiting_for(self, call: Callable[..., Any], *arguments: object) -> Any:
        """Make a call during which the books do not change."""
        self._is_waiting = True
        result = call(*arguments)
        self._is_waiting = False
        return result

    def _sides_wanted(self) -> tuple[bool, bool]:
        """Whether to work on the lower bound, and on the upper."""
        ledger, lower, upper = self._ledger, self._settings.until_lower, self._settings.until_upper
        if ledger.is_closed or (lower is None and upper is None):
            return not ledger.is_closed, not ledger.is_closed
        return (
            lower is not None and ledger.lower < lower <= ledger.upper,
            upper is not None and ledger.lower <= upper < ledger.upper,
        )

    def _hand_out(self, deadline: Deadline) -> bool:
        """Fill the workers. False if there was nothing to give them."""
        while len(self._jobs) < self._workers.capacity():
            job = self._next_job()
            if job is None:
                return False
            seconds = max(1e-3, min(_UNIT_SECONDS, deadline.remaining))
            try:
                self._jobs[self._waiting_for(self._workers.submit, job.unit, seconds)] = job
            except self._workers.losses:
                self._lose(job)
                break
        return True

    def _next_job(self) -> _Job | None:
        lower, upper = self._sides_wanted()
        now = time.monotonic()
        under_way = sum(1 if job.refutation else -2 for job in self._jobs.values())
        upper_first = self._balance + _UNIT_SECONDS * under_way > self._improver.head_start
        if upper and upper_first and (unit := self._improver.take(self._ledger)):
            return _Job(unit, None, now)
        if lower and self._refutation and (unit := self._refutation.take()):
            return _Job(unit, self._refutation, now)
        if upper and (unit := self._improver.take(self._ledger)):
            return _Job(unit, None, now)
        return None

    def _book(self, future: Future[Any], job: _Job) -> None:
        try:
            outcome = future.result()
        except self._workers.losses:
            self._lose(job)
            return
        # A unit that took much longer than planned was compiling or waiting for a worker.
        self._losses, seconds = 0, min(time.monotonic() - job.started, 3 * _UNIT_SECONDS)
        if job.refutation is None:
            self._balance -= 2 * seconds
            self._improver.settle(job.unit, outcome, self._ledger)
        else:
            self._balance += seconds
            if forest := job.refutation.settle(job.unit, outcome):
                self._ledger.offer(forest, job.refutation.method)
            if job.refutation.is_complete:
                self._ledger.raise_lower(job.refutation.leaves + 1, job.refutation.method)
        self._follow_lower_bound()

    def _lose(self, job: _Job) -> None:
        self._losses, self._is_waiting = self._losses + 1, False
        (job.refutation or self._improver).give_back(job.unit)

    def _follow_lower_bound(self) -> None:
        """Keep a refutation of exactly the lower bound under way, if one is possible."""
        leaves = self._ledger.lower
        too_large = self._method is SatRefutation and not formula_fits(self._workshop, leaves)
        if self._ledger.is_closed or too_large:
            self._refutation = None
        elif self._refutation is None or self._refutation.leaves != leaves:
            self._refutation = self._method(self._workshop, leaves)

    def _save(self) -> None:
        if self._settings.checkpoint is not None:
            symmetry = self._workshop.symmetry
            save_checkpoint(self._settings.checkpoint, self._ledger, symmetry, self._refutation)
        self._saved = time.monotonic()
