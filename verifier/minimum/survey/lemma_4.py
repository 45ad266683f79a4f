"""Asks a SAT solver whether any correct forest breaks condition 3 of the paper's lemma 4."""

from forest_encodings.minimum.problem import Tree
from forest_encodings.minimum.shared_leaves import SharingFormula, check_lemma_4
from verifier.minimum.task import Task
from verifier.solvers.sat import SatSolver
from verifier.support.deadline import Deadline


def forest_breaking_condition_3(task: Task) -> list[Tree] | None:
    """A correct forest in which two points share too many leaves, or None if there is none."""
    formula = SharingFormula(task.problem)
    with SatSolver(Deadline()) as solver:
        solver.add(formula.circuit.clauses)
        if not any(solver.solve([breaks]) for breaks in formula.breaks.values()):
            return None
        trees = formula.decode(set(solver.model()))
    if not task.is_solved_by(trees) or check_lemma_4(task.problem, trees).condition_3:
        raise AssertionError("the solver's forest is wrong, or does not break condition 3")
    return trees
