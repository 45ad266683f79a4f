"""What `distill` returns, and how it is reported."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

import joblib

from forest_encodings.errors import InputError
from verifier.certificates.folder import Written
from verifier.distillation.rules import conditions
from verifier.support.files import PathLike, writing
from verifier.support.plotting import save_figure
from verifier.support.text import counted, json_value, printable

_MOST_RULES_SHOWN = 32
_LEAF_WORDS = {
    "equivalent": "proved",
    "equivalent_up_to_ties": "proved up to ties",
    "different": "with a counterexample",
    "unknown": "undecided",
}


class LeafCheck(NamedTuple):
    """Whether the teacher gives a leaf's label to every input that reaches the leaf."""

    node: int
    #: As in `verify`.
    verdict: str
    #: For "different": an input in the leaf, and the teacher's label for it.
    input: tuple[float, ...] | None = None
    teacher_label: Any = None


@dataclass(frozen=True)
class HeldOut:
    """Measured on rows that had no part in making the tree."""

    rows: int
    #: The share of them on which the tree gives the teacher's label.
    fidelity: float
    #: These two need true labels.
    accuracy: float | None
    teacher_accuracy: float | None
    #: True if the teacher was evidently trained on them. False means only that it is not evident.
    teacher_saw_rows: bool
    #: Nodes and fidelity of the same tree, pruned to other sizes.
    curve: tuple[tuple[int, float], ...]


@dataclass(frozen=True)
class DistillResult:
    #: A `DecisionTreeClassifier`. None only if an exact tree was not found and proved in time.
    tree: Any
    method: str
    feature_names: tuple[str, ...]
    #: What else the reader should know, such as a timeout.
    notes: tuple[str, ...] = ()
    #: The inputs that proofs speak of.
    domain: str = ""

    held_out: HeldOut | None = None
    generated: int = 0
    generators: dict[str, float] = field(default_factory=dict)
    features_with_missing: frozenset[int] = frozenset()
    leaf_checks: tuple[LeafCheck, ...] = ()

    #: The rest is for exact trees. `lower` and `upper` bound the objective.
    status: Literal["optimal", "bounded"] | None = None
    objective: str | None = None
    lower: int | None = None
    upper: int | None = None
    #: What `verify` said of the tree.
    verdict: str | None = None
    certificate: Written | None = None

    @property
    def nodes(self) -> int | None:
        return None if self.tree is None else int(self.tree.tree_.node_count)

    @property
    def leaves(self) -> int | None:
        return None if self.tree is None else int(self.tree.get_n_leaves())

    @property
    def depth(self) -> int | None:
        return None if self.tree is None else int(self.tree.get_depth())

    @property
    def fidelity(self) -> float | None:
        return None if self.held_out is None else self.held_out.fidelity

    @property
    def accuracy(self) -> float | None:
        return None if self.held_out is None else self.held_out.accuracy

    def save(self, path: PathLike) -> None:
        with writing(path) as file:
            joblib.dump(self._found_tree(), file)

    def rules(self, *, counterexamples: bool = True) -> str:
        """A line per leaf, with what is proved about it."""
        tree, lines = self._found_tree(), []
        checks = {check.node: check for check in self.leaf_checks}
        labels = tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)]
        for node, condition in conditions(tree, self.feature_names, self.features_with_missing):
            line = f"{condition} -> {printable(labels[node])}"
            if check := checks.get(node):
                line += f"  [{_LEAF_WORDS[check.verdict]}]"
                if counterexamples and check.input is not None:
                    line += f"\n    the teacher says {printable(check.teacher_label)}"
                    line += f" at {list(check.input)}"
            lines.append(line)
        return "\n".join(lines)

    def plot(self, path: PathLike | None = None) -> Any:
        """A matplotlib figure of fidelity against size, saved if there is a path."""
        from matplotlib.figure import Figure

        if self.held_out is None:
            raise InputError("the plot needs held-out rows; give test rows or a larger holdout")
        figure = Figure(figsize=(6.4, 4))
        axes = figure.subplots()
        nodes, fidelities = zip(*self.held_out.curve, strict=True)
        axes.plot(nodes, [100 * share for share in fidelities], marker=".", label="pruned")
        axes.plot(self.nodes or 1, 100 * self.held_out.fidelity, "o", ms=9, label="the result")
        seen = ", which the teacher was trained on" * self.held_out.teacher_saw_rows
        axes.set_title(f"{counted(self.held_out.rows, 'held-out row')}{seen}", fontsize=10)
        axes.set(xscale="log", xlabel="nodes", ylabel="agreement with the teacher, %")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
        if path is not None:
            save_figure(figure, path)
        return figure

    def to_json(self) -> dict[str, Any]:
        keys = ["nodes", "leaves", "depth", "method", "notes", "domain"]
        if self.status is not None:
            keys += ["status", "objective", "lower", "upper", "verdict"]
            written = self.certificate and self.certificate._asdict()
            return {key: getattr(self, key) for key in keys} | {"certificate": written}
        keys += ["fidelity", "accuracy", "generated", "generators"]
        return {key: getattr(self, key) for key in keys} | {
            "held_out": self.held_out and asdict(self.held_out),
            "leaf_checks": [
                {
                    "node": check.node,
                    "verdict": check.verdict,
                    "input": check.input and [json_value(value) for value in check.input],
                    "teacher_label": check.input and json_value(check.teacher_label),
                }
                for check in self.leaf_checks
            ],
        }

    def __str__(self) -> str:
        lines = self._fitted_lines() if self.status is None else self._exact_lines()
        lines += [f"Note: {note}" for note in self.notes]
        lines += [str(self.certificate)] * (self.certificate is not None)
        if self.leaves is not None and self.leaves <= _MOST_RULES_SHOWN:
            lines += ["", self.rules(counterexamples=False)]
        return "\n".join(lines)

    def _found_tree(self) -> Any:
        if self.tree is None:
            raise InputError("no tree was found and proved; allow more time or narrow the bounds")
        return self.tree

    def _size(self) -> str:
        nodes, leaves = (
            counted(self.nodes or 0, "node"),
            counted(self.leaves or 0, "leaf", "leaves"),
        )
        return f"{nodes}, {leaves}, depth {self.depth}"

    def _exact_lines(self) -> list[str]:
        if self.tree is None:
            return ["bounded: no proved tree"]
        least = "fewest leaves" if self.objective == "leaves" else "least depth"
        bounds = f"between {self.lower:,} and {self.upper:,}"
        return [
            f"{self.status}: {self._size()}",
            f"The {least} possible: {f'{self.upper:,}' if self.lower == self.upper else bounds}.",
            f"Against the model: {self.verdict}, on {self.domain}.",
        ]

    def _fitted_lines(self) -> list[str]:
        lines = [f"A tree of {self._size()}"]
        if self.generated:
            mix = ", ".join(f"{name} {share:.0%}" for name, share in self.generators.items())
            lines.append(f"Made from {counted(self.generated, 'model-labelled row')}: {mix}.")
        if (held := self.held_out) is None:
            lines.append("No rows were held out, so fidelity is not measured.")
        else:
            lines.append(f"Fidelity: {held.fidelity:.1%} on {counted(held.rows, 'held-out row')}.")
            if held.accuracy is not None:
                lines.append(
                    f"Accuracy: {held.accuracy:.1%} (teacher {held.teacher_accuracy:.1%})."
                )
            lines.append(
                "The teacher was trained on these rows, so new rows will give other figures."
                if held.teacher_saw_rows
                else "These figures hold for new rows only if the teacher was not trained on these."
            )
        if self.leaf_checks:
            tally = Counter(check.verdict for check in self.leaf_checks)
            parts = [f"{tally[key]:,} {words}" for key, words in _LEAF_WORDS.items() if tally[key]]
            lines.append(f"Leaves, on {self.domain}: {', '.join(parts)}.")
        return lines
