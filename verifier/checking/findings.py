"""What a check has established so far, and its result."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from forest_encodings.cnf.circuit import Circuit
from verifier.checking import drat
from verifier.support.files import read_limited, reading
from verifier.support.text import counted, printable


class Invalid(Exception):
    """The certificate does not prove its claim."""


@dataclass
class CheckResult:
    #: In the checker's own words, from the data that it checked.
    claim: str = ""
    #: Why the certificate is invalid, if it is.
    fault: str | None = None
    checked: list[str] = field(default_factory=list)
    #: Arguments that the docs give on paper, and that the proofs rest on.
    assumed: list[str] = field(default_factory=list)
    #: Parts of the claim without a proof object.
    asserted: list[str] = field(default_factory=list)
    #: Whether the claim itself leaves the question open, as "bounded" does.
    undecided: bool = False
    proofs: int = 0

    @property
    def status(self) -> Literal["valid", "incomplete", "invalid"]:
        if self.fault is not None:
            return "invalid"
        return "incomplete" if self.asserted else "valid"

    def __bool__(self) -> bool:
        """Whether the command would exit with 0."""
        return self.status == "valid" and not self.undecided

    def to_json(self) -> dict[str, Any]:
        return {"status": self.status, **asdict(self)}

    def __str__(self) -> str:
        proofs = [counted(self.proofs, "DRAT proof")] * (self.proofs > 0)
        groups = {"claim": [self.claim] * bool(self.claim)}
        if self.fault is None:
            groups["checked"] = [*proofs, *self.checked]
            groups |= {"assumed": self.assumed, "asserted": self.asserted}
        else:
            groups["fault"] = [self.fault]
        lines = (f"  {label:9}{printable(text)}" for label, own in groups.items() for text in own)
        return "\n".join([self.status.upper(), *lines])


def require(holds: object, fault: str) -> None:
    if not holds:
        raise Invalid(fault)


def check_refutation(result: CheckResult, stem: Path, circuit: Circuit) -> None:
    """The stored proof must refute the formula as made here, which the stored one must equal."""
    formula, stored = drat.as_clause_list(circuit.clauses), []
    for path in (stem.with_suffix(".cnf"), stem.with_suffix(".drat")):
        require(path.is_file(), f"{path.name} is missing")
        with reading(path.name, "clauses"):
            text = read_limited(path)
            stored.append(drat.parse(text.partition(b"\n")[2] if path.suffix == ".cnf" else text))
    require(
        _same_formula(formula, stored[0]),
        f"{stem.name}.cnf is not the formula that this claim needs",
    )
    require(
        drat.refutes(stored[1], formula, circuit.n_variables),
        f"{stem.name}.drat is not a refutation",
    )
    result.proofs += 1


def _same_formula(made: drat.ClauseList, stored: drat.ClauseList) -> bool:
    return all(map(np.array_equal, made, stored))
