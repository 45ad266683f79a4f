"""The table of L(n, T) beside the paper's bounds, with lemma 4 and theorem 5 checked."""

import csv
import io
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from forest_encodings.minimum import paper
from forest_encodings.minimum.margin import margin_bound
from forest_encodings.minimum.regions import list_regions
from forest_encodings.minimum.shared_leaves import check_lemma_4
from verifier.minimum.coordinator import INTERRUPTED, find_minimum
from verifier.minimum.ledger import Ledger
from verifier.minimum.lemma_4 import forest_breaking_condition_3
from verifier.minimum.settings import Settings
from verifier.minimum.task import check_n, majority_task
from verifier.support.deadline import Deadline
from verifier.support.files import PathLike, check_output, writing
from verifier.support.plotting import PICTURE_SUFFIXES, save_figure
from verifier.support.progress import progress

TABLE_SUFFIXES = (".csv",)
MAX_SAT_N = 5

Verdict = Literal["holds", "fails", "open"]


@dataclass(frozen=True)
class Cell:
    """One n and one number of trees. Bounds are in leaves, rounded up."""

    n: int
    trees: int
    status: Literal["optimal", "bounded"]
    lower: int
    upper: int
    lower_method: str
    paper: int
    binomial: int
    polynomial: int
    fixed_trees: int
    margin: int
    #: On the forest found.
    condition_3: bool
    inequality_4: bool
    inequality_5: bool
    #: By SAT, on every correct forest of any size. None where n is too large for that.
    condition_3_always: bool | None
    theorem_5_proved_bound: int
    theorem_5_proved: Verdict
    theorem_5_stated_bound: int
    theorem_5_stated: Verdict

    @property
    def lemma_4_holds(self) -> bool:
        on_forest = self.condition_3 and self.inequality_4 and self.inequality_5
        return on_forest and self.condition_3_always is not False


@dataclass(frozen=True)
class BoundsResult:
    cells: tuple[Cell, ...]
    #: A forest for majority on the whole 3-cube that breaks condition 3: the check can fail.
    control: list[Any] | None
    interrupted: bool = False

    @property
    def status(self) -> Literal["optimal", "bounded"]:
        settled = not self.interrupted and all(cell.status == "optimal" for cell in self.cells)
        return "optimal" if settled else "bounded"

    @property
    def checks_pass(self) -> bool:
        """Nothing contradicts lemma 4 or the proved form of theorem 5, and the control fails."""
        sound = all(cell.lemma_4_holds and cell.theorem_5_proved != "fails" for cell in self.cells)
        return sound and self.control is not None

    def save_csv(self, path: PathLike) -> None:
        check_output(path, TABLE_SUFFIXES)
        text = io.StringIO()
        writer = csv.DictWriter(text, list(Cell.__annotations__), lineterminator="\n")
        writer.writeheader()
        writer.writerows(map(asdict, self.cells))
        with writing(path) as file:
            file.write(text.getvalue().encode())

    def plot(self, path: PathLike) -> None:
        from verifier.minimum.bounds_plot import plot_bounds

        check_output(path, PICTURE_SUFFIXES)
        save_figure(plot_bounds(self.cells), path)

    def to_json(self) -> dict[str, Any]:
        return {"status": self.status, "checks_pass": self.checks_pass, **asdict(self)}

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header and rows, for people."""
        header = ["n", "T", "paper", "binomial", "polynomial", "margin", "L", "lower bound by"]
        header += ["lemma 4", "theorem 5, proved", "theorem 5, stated"]
        return header, [list(map(str, _row(cell))) for cell in self.cells]

    def __str__(self) -> str:
        header, rows = self.table()
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows)]
        found = "finds a" if self.control else "FINDS NO"
        lines += [
            "",
            "Lemma 4: condition 3 and inequalities 4 and 5, on the forest found.",
            '"Always": SAT shows that no correct forest of any size breaks condition 3.',
            f"Control: on the whole 3-cube, the same check {found} forest that breaks it.",
            "Theorem 5: its bound with the constant 1, and whether L reaches it.",
        ]
        return "\n".join(lines + ["Interrupted: later cells are missing."] * self.interrupted)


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


def make_cell(ledger: Ledger) -> Cell:
    problem = ledger.task.problem
    n, n_trees, regions = problem.n_features, problem.n_trees, list_regions(problem)
    assert regions is not None
    proved, stated = (paper.theorem_5_bound(n, n_trees, as_stated=form) for form in (False, True))
    always = forest_breaking_condition_3(ledger.task) is None if n <= MAX_SAT_N else None
    return Cell(
        n=n,
        trees=n_trees,
        status="optimal" if ledger.is_closed else "bounded",
        lower=ledger.lower,
        upper=ledger.upper,
        lower_method=ledger.lower_method,
        paper=paper.power_bound(n, n_trees),
        binomial=paper.binomial_bound(n, n_trees),
        polynomial=paper.polynomial_bound(n, n_trees),
        fixed_trees=paper.fixed_trees_bound(n, n_trees),
        margin=margin_bound(problem, regions),
        **check_lemma_4(problem, ledger.trees)._asdict(),
        condition_3_always=always,
        theorem_5_proved_bound=proved,
        theorem_5_proved=_verdict(proved, ledger),
        theorem_5_stated_bound=stated,
        theorem_5_stated=_verdict(stated, ledger),
    )


def _verdict(bound: int, ledger: Ledger) -> Verdict:
    return "holds" if bound <= ledger.lower else "fails" if bound > ledger.upper else "open"


def _row(cell: Cell) -> Iterator[object]:
    yield from (cell.n, cell.trees, cell.paper, cell.binomial, cell.polynomial, cell.margin)
    yield cell.upper if cell.status == "optimal" else f"{cell.lower} to {cell.upper}"
    yield cell.lower_method
    yield (
        ("holds always" if cell.condition_3_always else "holds") if cell.lemma_4_holds else "FAILS"
    )
    yield f"{cell.theorem_5_proved_bound} {cell.theorem_5_proved}"
    yield f"{cell.theorem_5_stated_bound} {cell.theorem_5_stated}"
