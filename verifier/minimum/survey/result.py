"""The table of all cells, and how it is reported."""

from collections.abc import Iterator
from dataclasses import asdict, astuple, dataclass
from typing import Any, Literal

from verifier.minimum.survey.cell import Cell
from verifier.support.files import PathLike, write_csv
from verifier.support.plotting import save_figure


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
        write_csv(path, [Cell.__annotations__, *map(astuple, self.cells)])

    def plot(self, path: PathLike) -> None:
        from verifier.minimum.survey.plot import plot_bounds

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


def _row(cell: Cell) -> Iterator[object]:
    yield from (cell.n, cell.trees, cell.paper, cell.binomial, cell.polynomial, cell.margin)
    yield cell.upper if cell.status == "optimal" else f"{cell.lower} to {cell.upper}"
    yield cell.lower_method
    yield (
        ("holds always" if cell.condition_3_always else "holds") if cell.lemma_4_holds else "FAILS"
    )
    yield f"{cell.theorem_5_proved_bound} {cell.theorem_5_proved}"
    yield f"{cell.theorem_5_stated_bound} {cell.theorem_5_stated}"
