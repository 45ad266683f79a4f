"""Writing a formula with its refutation."""

from collections.abc import Sequence
from pathlib import Path

from forest_encodings.cnf.circuit import dimacs
from verifier.solvers.sat import SatSolver
from verifier.support.deadline import Deadline

#: Beyond this a proof is too long to be of use, and the step is left as asserted.
MOST_CONFLICTS = 2_000_000


def write_refutation(
    stem: Path, n_variables: int, clauses: Sequence[Sequence[int]], deadline: Deadline
) -> bool:
    """Write STEM.cnf and STEM.drat. False if the conflicts ran out first."""
    with SatSolver(deadline, proof=True) as solver:
        solver.add(clauses)
        answer = solver.solve(conflicts=MOST_CONFLICTS)
        if answer:
            raise AssertionError(
                f"the formula {stem.name}, which should be refuted, is satisfiable"
            )
        if answer is None:
            return False
        steps = solver.proof()
    with stem.with_suffix(".cnf").open("w") as file:
        file.writelines(dimacs(n_variables, clauses))
    stem.with_suffix(".drat").write_text("\n".join([*steps, *["0"] * (steps[-1:] != ["0"]), ""]))
    return True
