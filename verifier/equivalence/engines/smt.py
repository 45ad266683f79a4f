"""`--engine smt`: Z3 proves each lemma from raw weights and thresholds, then decides the rest."""

from collections.abc import Callable
from functools import partial
from itertools import count

from forest_encodings.arrays import Ints
from forest_encodings.cells import Cells
from forest_encodings.comparison import Comparison, Question
from forest_encodings.domain import Domain
from forest_encodings.lifting import Lifted, Sweep
from forest_encodings.logic import overlay_fails
from forest_encodings.smt import lemmas
from forest_encodings.smt.inputs import RealInputs, declare_inputs
from forest_encodings.smt.question import exclude, joint_leaves, require_question
from forest_encodings.smt.script import Script
from forest_encodings.smt.units import Units
from verifier.equivalence.candidates import settle_around
from verifier.equivalence.judging import Judge
from verifier.solvers.smt import SmtSolver
from verifier.support.deadline import Deadline, OutOfTime
from verifier.support.progress import progress
from verifier.support.text import counted

_CONFLICTS_PER_EFFORT = 20_000
_CANDIDATES_PER_EFFORT = 500
_LEMMAS_PER_SOLVER = 10  # Z3 never forgets a definition

Failure = Callable[[RealInputs], str]


class SmtEngine:
    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self.steps: list[str] = []

    def check_sweep(self, swept: Sweep, lifted: Lifted | None) -> None:
        forest = swept.skeleton
        n_trees = forest.n_trees if forest else 0

        def tree_fails(tree: int, inputs: RealInputs) -> str:
            assert forest
            first_leaf = (forest.trees.root[tree] + tree) // 2
            units, leaves = Units(inputs, swept.network), inputs.leaves(forest.trees, tree)
            return lemmas.units_fail(inputs, units, swept, leaves, first_leaf)

        def table_fails(tree: int, inputs: RealInputs) -> str:
            assert lifted
            return lemmas.table_fails(inputs, Units(inputs, swept.network), lifted, tree)

        def wakes(unit: int, inputs: RealInputs) -> str:
            return lemmas.strays(inputs, Units(inputs, swept.network), unit, [("true", 0.0, 0.0)])

        failures = [partial(tree_fails, tree) for tree in range(n_trees)]
        failures += [partial(wakes, unit) for unit in lemmas.dead_units(swept)]
        if lifted:
            failures += [partial(table_fails, t) for t in range(n_trees, lifted.forest.n_trees)]
        self._refute(swept.cells.domain, [*failures])

    def check_overlay(self, comparison: Comparison) -> None:
        def fails(tree: int, inputs: RealInputs) -> str:
            return overlay_fails(
                inputs.script,
                comparison,
                joint_leaves(inputs, comparison, tree),
                lambda side, *part: inputs.leaves(comparison.sides[side].forest.trees, *part),
            )

        n_trees = len(comparison.joint.trees.root) - 1
        self._refute(comparison.cells.domain, [partial(fails, tree) for tree in range(n_trees)])

    def explore(
        self, comparison: Comparison, question: Question, judge: Judge, effort: float | None
    ) -> bool:
        self.steps.append("Z3 on the votes")
        cells, script = comparison.cells, Script()
        declare_inputs(script, cells.domain)
        inputs = RealInputs(script, cells.domain)
        require_question(inputs, comparison, question, self._deadline.check)
        conflicts = None if effort is None else int(effort * _CONFLICTS_PER_EFFORT)
        with SmtSolver(self._deadline) as solver:
            inputs.close()  # regions to exclude bring no new threshold
            for _ in count() if effort is None else range(int(effort * _CANDIDATES_PER_EFFORT)):
                solver.add(script.take_text())
                answer = solver.solve(conflicts)
                if not answer:
                    return answer is False
                exclude(inputs, cells, settle_around(comparison, judge, _cells_in(solver, cells)))
        return False

    def _refute(self, domain: Domain, failures: list[Failure]) -> None:
        base = Script()
        declare_inputs(base, domain)
        declarations = base.take_text()
        with progress("lemmas", total=len(failures), unit="lemmas") as bar:
            for first in range(0, len(failures), _LEMMAS_PER_SOLVER):
                with SmtSolver(self._deadline) as solver:
                    solver.add(declarations)
                    for number, failure in enumerate(
                        failures[first : first + _LEMMAS_PER_SOLVER], first
                    ):
                        inputs = RealInputs(Script(f"lemma{number}_"), domain)
                        inputs.script.require(failure(inputs))
                        if self._can_hold(inputs, solver, declarations):
                            raise AssertionError(f"Z3 refutes lemma {number} of sweeping")
                        bar.update()
        self.steps.append(f"Z3 proved {counted(len(failures), 'lemma')}")

    def _can_hold(self, inputs: RealInputs, solver: SmtSolver, declarations: str) -> bool:
        inputs.close()
        if inputs.uses_floats:
            with SmtSolver(self._deadline, floating_point=True) as own:
                own.add(declarations + inputs.script.take_text())
                answer = own.solve()
        else:
            answer = solver.solve_with(inputs.script.take_text())
        if answer is None:
            raise OutOfTime
        return answer


def _cells_in(solver: SmtSolver, cells: Cells) -> Ints:
    """The cell of each real in the solver's model, found exactly."""
    point = cells.first[:-1].copy()
    for feature, end in enumerate(cells.first[1:]):
        if cells.domain.missing[feature] and solver.holds(f"nan{feature}"):
            point[feature] = end - 1
            continue
        value = solver.number(f"x{feature}")
        cuts = cells.top[point[feature] : end - 1 - cells.domain.missing[feature]].tolist()
        point[feature] += sum(cut < value for cut in cuts)
    return point
