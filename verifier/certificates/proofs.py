"""Writing a formula with its refutation."""

from forest_encodings.cnf.circuit import Circuit, clause_lines, dimacs
from verifier.certificates.folder import Draft
from verifier.solvers.sat import SatSolver
from verifier.support.deadline import Deadline

#: Beyond this a proof is too long to be of use, and the step is left as asserted.
MOST_CONFLICTS = 2_000_000


def write_refutation(draft: Draft, name: str, circuit: Circuit, deadline: Deadline) -> bool:
    """Write NAME.cnf and NAME.drat. False if the solver's conflicts ran out first."""
    deadline.check()
    proof = "".join(clause_lines(circuit.hints))
    if not circuit.hints:
        with SatSolver(deadline, proof=True) as solver:
            solver.add(circuit.clauses)
            answer = solver.solve(conflicts=MOST_CONFLICTS)
            if answer:
                raise AssertionError(f"{name}, which should be refuted, is satisfiable")
            if answer is None:
                return False
            proof = "".join(f"{step}\n" for step in solver.proof() if step != "0")
    draft.writestr(f"{name}.cnf", "".join(dimacs(circuit)))
    draft.writestr(f"{name}.drat", f"{proof}0\n")
    return True
