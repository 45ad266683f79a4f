"""The whole miter in CNF: satisfiable exactly when some input of the domain gets two labels.

Between a forest and a network, the goal is "a unit and its leaf disagree, or the labels differ".
The first part never holds, but it leaves the matching of units for the solver to prove. That in
turn lets units of one tree share an adder, and the labels be compared only where a vote changed.
"""

from collections.abc import Iterator

import numpy as np

from forest_encodings import evaluate
from forest_encodings.cells import divide, tests_of
from forest_encodings.cnf.circuit import FALSE, TRUE, dimacs
from forest_encodings.cnf.executed import Step, says
from forest_encodings.cnf.inputs import CellInputs
from forest_encodings.cnf.lemmas import units_fail
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.lifting import Sweep, sweep
from forest_encodings.logic import labels_differ
from forest_encodings.pairing import NONE
from forest_encodings.tally import Side


def miter(
    sides: tuple[Side, Side], sweeps: tuple[Sweep | None, Sweep | None], domain: Domain
) -> Iterator[str]:
    """DIMACS lines. A side with a sweep is that network's lifted forest."""
    cells, tests = divide(domain, *(tests_of(side.forest.trees) for side in sides))
    swept = next((s for s in sweeps if s and s.skeleton), None)
    if swept:  # the units' gates must be on the same cells as the lifted trees
        swept = sweep(
            swept.network, swept.skeleton, domain, *(tests_of(s.forest.trees) for s in sides)
        )
        cells, tests = swept.cells, swept.tests[2:]
    inputs = CellInputs(cells)
    circuit = inputs.circuit
    labels, trees = [], []
    for side, own, own_sweep in zip(sides, tests, sweeps, strict=True):
        forest = side.forest
        trees.append(
            [inputs.leaves(forest.trees.right, own, root) for root in forest.trees.root[:-1]]
        )
        steps: list[Step] = [[(on, leaf) for leaf, on in tree.items()] for tree in trees[-1]]
        if own_sweep and side.is_open:
            labels.append(_says_by_row(inputs, side, own_sweep))
            continue
        if own_sweep and swept:
            steps = _unit_steps(inputs, swept, side, trees[-1])
        labels.append(says(circuit, side, forest.votes, steps))
    goal = labels_differ(circuit, *labels)
    if swept and swept.skeleton:
        skeleton = trees[sweeps.index(None)]
        firsts = np.searchsorted(swept.skeleton.leaves, swept.skeleton.trees.root[:-1])
        failures = [units_fail(inputs, swept, *tree) for tree in zip(skeleton, firsts, strict=True)]
        changed = TRUE
        if swept.same_arithmetic and np.array_equal(sides[0].positions, sides[1].positions):
            changed = _some_vote_changed(inputs, swept, skeleton)
        goal = circuit.any_of([*failures, circuit.all_of([goal, changed])])
    circuit.require(goal)
    inputs.close()
    header = ["Satisfiable exactly when the models' labels differ, adding trees in listed order."]
    return dimacs(circuit, header + inputs.legend())


def _unit_steps(
    inputs: CellInputs, swept: Sweep, lifted: Side, trees: list[dict[int, int]]
) -> list[Step]:
    """The network's sum in unit order: a gate on its own literal, a loose unit by its table."""
    options: dict[int, list[tuple[int, int]]] = {}
    for tree in trees:
        for leaf, reached in tree.items():
            unit = int(lifted.forest.node_id[leaf])
            if unit != NONE:
                on = reached if swept.loose[unit] else inputs.passes(swept.gates, unit)
                options.setdefault(unit, []).append((on, leaf))
    return [[option for unit in run for option in options[unit]] for run in swept.steps()]


def _some_vote_changed(inputs: CellInputs, swept: Sweep, trees: list[dict[int, int]]) -> int:
    leaves = np.array([reached for tree in trees for reached in tree.values()])
    extra = [TRUE if swept.loose[u] else inputs.passes(swept.gates, u) for u in swept.left_over]
    return inputs.circuit.any_of([FALSE, *leaves[~swept.cancels].tolist(), *extra])


def _says_by_row(inputs: CellInputs, side: Side, swept: Sweep) -> dict[int, int]:
    """A network that varies inside cells, as a table of its labels on the listed rows."""
    rows, circuit = inputs.cells.domain.rows, inputs.circuit
    if rows is None:
        raise InputError("this network varies between thresholds; emit .smt2, or add --data")
    scores = evaluate.scores(swept.network, rows)
    label = side.positions[evaluate.winners(side.readout, scores)]
    chosen = np.array(inputs.row_variables)
    return {int(k): circuit.any_of(chosen[label == k].tolist()) for k in side.positions}
