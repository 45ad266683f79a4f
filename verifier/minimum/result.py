"""The outcome of a search."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from forest_encodings.forest import Forest
from verifier.certificates.folder import Written
from verifier.minimum.ledger import Ledger
from verifier.readers.forest_json import read_forest
from verifier.support.files import PathLike, write_text
from verifier.support.plotting import save_figure
from verifier.support.text import counted, printable

_MAX_LEAVES_SHOWN = 40


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The best forest found has `upper` leaves, and none has fewer than `lower`."""

    #: What was classified.
    description: str
    n_points: int
    lower: int
    lower_method: str
    upper: int
    upper_method: str
    #: Why the search ended before the bounds met, if it did.
    stopped: str | None
    #: True if bounds were taken from a checkpoint.
    resumed: bool
    #: The forest as `save` writes it.
    document: dict[str, Any] = field(repr=False)
    certificate: Written | None = None

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        task = ledger.task
        bounds = ledger.lower, ledger.lower_method, ledger.upper, ledger.upper_method
        ending = ledger.stopped, ledger.resumed
        return cls(
            task.description, task.problem.n_points, *bounds, *ending, task.document(ledger.trees)
        )

    @property
    def status(self) -> Literal["optimal", "bounded"]:
        return "optimal" if self.lower == self.upper else "bounded"

    @property
    def forest(self) -> list[Any]:
        """Each tree as a label, `[column, if 0, if 1]` or `[column, threshold, if <=, if >]`."""
        return list(self.document["trees"])

    @property
    def model(self) -> Forest:
        """The forest in a form that `verify` takes."""
        return read_forest(self.document)

    def save(self, path: PathLike) -> None:
        write_text(path, json.dumps(self.document) + "\n")

    def draw(self, path: PathLike) -> None:
        from verifier.minimum.drawing import draw_forest

        save_figure(draw_forest(self.forest, self._test_text, self._headline()), path)

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "lower": self.lower,
            "upper": self.upper,
            "lower_method": self.lower_method,
            "upper_method": self.upper_method,
            "stopped": self.stopped,
            "resumed": self.resumed,
            "classes": self.document["classes"],
            "feature_names": self.document["feature_names"],
            "forest": self.forest,
            "certificate": self.certificate and self.certificate._asdict(),
        }

    def __str__(self) -> str:
        lines = [
            self._headline(),
            f"  lower bound {self.lower}: {self.lower_method}",
            f"  upper bound {self.upper}: {self.upper_method}, "
            f"checked on {counted(self.n_points, 'distinct row')}",
        ]
        if self.resumed:
            lines.append("  resumed from a checkpoint")
        if self.stopped:
            lines.append(f"  stopped: {self.stopped}")
        if self.upper > _MAX_LEAVES_SHOWN:
            lines.append("  --output saves the forest, and --plot draws it")
        else:
            for number, tree in enumerate(self.forest):
                lines += self._outline(tree, f"tree {number}", "")
        if self.certificate:
            lines.append(str(self.certificate))
        return "\n".join(map(printable, lines))

    def _headline(self) -> str:
        leaves = f"{self.lower} to " * (self.status == "bounded") + f"{self.upper} leaves"
        trees = counted(len(self.forest), "tree")
        return f"{self.status}: {leaves} in {trees} for {self.description}"

    def _test_text(self, node: list[Any]) -> str:
        """The question whose "yes" leads to the first subtree."""
        names = self.document["feature_names"]
        name = names[node[0]] if names else f"column {node[0]}"
        return f"{name} = 0?" if len(node) == 3 else f"{name} <= {node[1]:.15g}?"

    def _outline(self, node: Any, edge: str, indent: str) -> Iterator[str]:
        if not isinstance(node, list):
            yield f"{indent}{edge}: {node}"
            return
        yield f"{indent}{edge}: {self._test_text(node)}"
        yield from self._outline(node[-2], "yes", indent + "  ")
        yield from self._outline(node[-1], "no", indent + "  ")
