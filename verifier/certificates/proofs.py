"""Writing a formula with its refutation."""

from collections.abc import Sequence
from pathlib import Path

from forest_encodings.cnf.circuit import clause_lines, dimacs
from verifier.solvers.sat import SatSolver
from verifier.support.deadline import Deadline

#: Beyond this a proof is too long to be of use, and the step is left as asserted.
MOST_CONFLICTS = 2_000_000


def write_refutation(
    stem: Path,
    n_variables: int,
    clauses: Sequence[Sequence[int]],
    deadline: Deadline,
    known_steps: Sequence[Sequence[int]] = (),
) -> bool:
    """Write STEM.cnf and STEM.drat. False if the solver's conflicts ran out first."""
    deadline.check()
    proof = "".join(clause_lines(known_steps))
    if not known_steps:
        with SatSolver(deadline, proof=True) as solver:
            solver.add(clauses)
            answer = solver.solve(conflicts=MOST_CONFLICTS)
            if answer:
                raise AssertionError(f"{stem.name}, which should be refuted, is satisfiable")
            if answer is None:
                return False
            proof = "".join(f"{step}\n" for step in solver.proof() if step != "0")
    with stem.with_suffix(".cnf").open("w") as file:
        file.writelines(dimacs(n_variables, clauses))
    stem.with_suffix(".drat").write_text(f"{proof}0\n")
    return True
