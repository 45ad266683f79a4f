"""What `verify` returns, and how it reads."""

import textwrap
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from forest_encodings.floats import FloatType
from verifier.certificates.folder import Written
from verifier.equivalence.diagnosis import Cause
from verifier.equivalence.proving import Verdict
from verifier.support.files import PathLike, write_csv
from verifier.support.text import json_value, printable, spreadsheet_cell

_WORST_FIRST: tuple[Verdict, ...] = ("different", "unknown", "equivalent_up_to_ties", "equivalent")
_FEATURES_SHOWN = 40
_LABEL_WIDTH = 10


@dataclass(frozen=True)
class Counterexample:
    """An input that was replayed in both real runtimes."""

    input: tuple[float, ...]
    #: The first model's label and the second's; for regressors, their values.
    labels: tuple[Any, Any]
    cause: str
    #: Its position in the listed rows, or that of the `like` row that it is close to.
    row: int | None = None
    #: With `like`, the features in which it departs from that row.
    changed: tuple[int, ...] | None = None

    def to_json(self) -> dict[str, Any]:
        values = {"input": self.input, "labels": self.labels}
        return asdict(self) | {key: [json_value(v) for v in part] for key, part in values.items()}


@dataclass(frozen=True)
class Check:
    """One proof attempt: against one second model, on one part of the domain."""

    against: str
    #: "finite inputs", "missing or infinite values", or empty for the whole domain.
    part: str
    verdict: Verdict
    method: str = ""
    reason: str = ""
    counterexample: Counterexample | None = None
    #: With `allow_ties`, an input that differs inside the tie bound, if one was found.
    tie_example: Counterexample | None = None
    causes: tuple[Cause, ...] = ()
    #: Labels are proved equal wherever either model's top two scores are further apart than this.
    tie_bound: float | None = None
    #: For regressors, the difference in value that was allowed.
    tolerance: float | None = None

    def to_json(self) -> dict[str, Any]:
        examples = {"counterexample": self.counterexample, "tie_example": self.tie_example}
        return asdict(self) | {key: found and found.to_json() for key, found in examples.items()}


@dataclass(frozen=True)
class VerifyResult:
    domain: str
    checks: tuple[Check, ...]
    #: A line on the first model, then one on each model that it was compared with.
    models: tuple[str, ...]
    feature_names: tuple[str, ...]
    dtype: FloatType
    allow_ties: bool
    seconds: float
    certificate: Written | None = None

    @property
    def verdict(self) -> Verdict:
        return min((check.verdict for check in self.checks), key=_WORST_FIRST.index)

    @property
    def ok(self) -> bool:
        """Whether the command would exit with 0."""
        return self.verdict == "equivalent" or (
            self.allow_ties and self.verdict == "equivalent_up_to_ties"
        )

    def __bool__(self) -> bool:
        """So that `assert verify(...)` cannot pass on models that differ."""
        return self.ok

    @property
    def counterexamples(self) -> list[Counterexample]:
        """Finite ones first."""
        found = [check.counterexample for check in self.checks if check.counterexample]
        return sorted(found, key=lambda example: not np.isfinite(example.input).all())

    @property
    def counterexample(self) -> Counterexample | None:
        return next(iter(self.counterexamples), None)

    @property
    def tie_bound(self) -> float | None:
        return max((c.tie_bound for c in self.checks if c.tie_bound is not None), default=None)

    @property
    def tolerance(self) -> float | None:
        return max((c.tolerance for c in self.checks if c.tolerance is not None), default=None)

    def save_counterexamples(self, path: PathLike) -> None:
        """A CSV of the inputs alone, exact to the last bit, which `--data` reads back."""
        inputs = (found.input for found in self.counterexamples)
        write_csv(path, [map(spreadsheet_cell, self.feature_names), *inputs])

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "domain": self.domain,
            "counterexample": self.counterexample and self.counterexample.to_json(),
            "tie_bound": self.tie_bound,
            "tolerance": self.tolerance,
            "dtype": self.dtype,
            "feature_names": self.feature_names,
            "models": self.models,
            "checks": [check.to_json() for check in self.checks],
            "seconds": self.seconds,
            "certificate": self.certificate and self.certificate._asdict(),
        }

    def __str__(self) -> str:
        lines = [self.verdict.replace("_", " ").upper(), _line("domain", self.domain)]
        lines += [_line("against" if i else "model", text) for i, text in enumerate(self.models)]
        for check in self.checks:
            lines += ["", *self._check_lines(check)]
        if self.certificate:
            lines += ["", str(self.certificate)]
        return "\n".join(lines)

    def _check_lines(self, check: Check) -> list[str]:
        several = len(self.models) > 2
        subject = ", ".join(filter(None, [check.against * several, check.part])) or "all inputs"
        lines = [printable(f"{subject}: {check.verdict.replace('_', ' ')}")]
        if check.tolerance is not None:
            lines.append(_line("within", f"{check.tolerance:.3g}"))
        if check.tie_bound is not None:
            claim = f"equal wherever the top two scores are over {check.tie_bound:.3g} apart"
            lines.append(_line("proved", claim))
        lines += [
            _line(k, text) for k, text in (("why", check.reason), ("method", check.method)) if text
        ]
        if example := check.counterexample or check.tie_example:
            lines += self._example_lines(example, values=check.tolerance is not None)
        for position, cause in enumerate(check.causes):
            summary = f"{cause.kind} ({cause.count:,}): {cause.example}"
            lines.append(_line("" if position else "in all", summary))
        return lines

    def _example_lines(self, example: Counterexample, values: bool) -> list[str]:
        as_type = np.dtype(self.dtype).type
        shown = list(range(len(example.input)) if example.changed is None else example.changed)
        if len(shown) > _FEATURES_SHOWN and example.changed is None:
            shown = [feature for feature in shown if example.input[feature] != 0]
        cells = [f"{self.feature_names[f]}={as_type(example.input[f])!s}" for f in shown]
        if len(cells) > _FEATURES_SHOWN:
            cells[_FEATURES_SHOWN:] = ["... (--json has every value)"]
        elif len(shown) < len(example.input) and example.changed is None:
            cells.append("all others 0")
        text = ", ".join(cells)
        if example.row is not None and example.changed is None:
            text = f"row {example.row + 1} of the data: {text}"
        elif example.row is not None:
            text = f"real row {example.row + 1}" + f", but {text}" * bool(text)
        first, second = (json_value(label) for label in example.labels)
        outputs = f"{first!r} against {second!r}"
        if values:
            outputs += f", a gap of {abs(example.labels[0] - example.labels[1]):.6g}"
        kind = "values" if values else "labels"
        return [_line("input", text), _line(kind, outputs), _line("cause", example.cause)]


def _line(label: str, text: str) -> str:
    indent = " " * _LABEL_WIDTH
    return textwrap.fill(
        printable(text),
        100,
        initial_indent=f"  {label}".ljust(_LABEL_WIDTH),
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
