"""Searches one cell after another."""

from verifier.minimum.coordinator import INTERRUPTED, find_minimum
from verifier.minimum.settings import Settings
from verifier.minimum.survey.cell import make_cell
from verifier.minimum.survey.lemma_4 import forest_breaking_condition_3
from verifier.minimum.survey.result import BoundsResult
from verifier.minimum.task import check_n, majority_task
from verifier.support.deadline import Deadline
from verifier.support.progress import progress


def survey(max_n: int, timeout: float | None, settings: Settings) -> BoundsResult:
    check_n(max_n, "the largest n")
    Deadline(timeout)  # refuses a bad timeout before any work
    cube = majority_task(3, 3, cube=True)
    breaking = forest_breaking_condition_3(cube)
    control = None if breaking is None else cube.document(breaking)["trees"]
    sizes = [(n, t) for n in range(min(3, max_n), max_n + 1, 2) for t in range(1, n + 1, 2)]
    cells = []
    try:
        with progress("bounds", total=len(sizes), unit="cells") as bar:
            for n, n_trees in sizes:
                ledger = find_minimum(majority_task(n, n_trees), settings, Deadline(timeout))
                cells.append(make_cell(ledger))
                if ledger.stopped == INTERRUPTED:
                    raise KeyboardInterrupt
                bar.update()
    except KeyboardInterrupt:
        if not cells:
            raise
        return BoundsResult(tuple(cells), control, interrupted=True)
    return BoundsResult(tuple(cells), control)
