"""What sweeping claims, as small formulas that must all be unsatisfiable.

Each formula speaks of the leaves in one short run of nodes, and of the thresholds on their paths,
so proving and checking grow only with the forest.
"""

from collections.abc import Callable, Iterator
from functools import partial

from forest_encodings.arrays import Ints
from forest_encodings.cells import Cells
from forest_encodings.cnf.circuit import Circuit
from forest_encodings.cnf.inputs import CellInputs
from forest_encodings.comparison import Comparison
from forest_encodings.lifting import Sweep
from forest_encodings.logic import overlay_fails
from forest_encodings.pairing import NONE

_NODES_AT_ONCE = 512


def units_fail(inputs: CellInputs, swept: Sweep, leaves: dict[int, int], first_leaf: int) -> int:
    """Some leaf of one tree disagrees with its unit, or is reached though said to be dead.

    The hints refute each case: a path's tests imply the unit's ranges, and the ranges the tests.
    """
    circuit, failures = inputs.circuit, []
    for position, reached in enumerate(leaves.values(), first_leaf):
        unit = swept.unit_of_leaf[position]
        if unit != NONE:
            failures.append(circuit.differ(reached, inputs.passes(swept.gates, unit)))
            circuit.hints += [(-failures[-1], -reached), (-failures[-1],)]
        elif swept.cancels[position]:
            failures.append(reached)
            circuit.hints.append((-reached,))
    return circuit.any_of(failures)


def sweep_lemmas(swept: Sweep) -> Iterator[Circuit]:
    """Each leaf of the skeleton is reached exactly when its unit is on."""
    forest = swept.skeleton
    if forest is None:
        return iter(())
    all_leaves = forest.leaves

    def fails(inputs: CellInputs, root: int, among: range) -> int:
        leaves = inputs.leaves(forest.trees.right, swept.tests[1], root, among)
        return units_fail(
            inputs, swept, leaves, int(all_leaves.searchsorted(max(root, among.start)))
        )

    return _in_groups(swept.cells, forest.trees.root, fails)


def overlay_lemmas(comparison: Comparison) -> Iterator[Circuit]:
    """Each leaf of a joint tree lies in the two models' leaves whose votes it holds."""
    joint = comparison.joint.trees

    def own_leaves(inputs: CellInputs, side: int, tree: int, among: range) -> dict[int, int]:
        trees = comparison.sides[side].forest.trees
        return inputs.leaves(trees.right, comparison.tests[side], trees.root[tree], among)

    def fails(inputs: CellInputs, root: int, among: range) -> int:
        leaves = inputs.leaves(joint.right, joint.tests, root, among)
        return overlay_fails(inputs.circuit, comparison, leaves, partial(own_leaves, inputs))

    return _in_groups(comparison.cells, joint.root, fails)


def _in_groups(
    cells: Cells, root: Ints, fails: Callable[[CellInputs, int, range], int]
) -> Iterator[Circuit]:
    for first in range(0, root[-1], _NODES_AT_ONCE):
        among = range(first, min(first + _NODES_AT_ONCE, root[-1]))
        roots = root[root.searchsorted(first, side="right") - 1 : root.searchsorted(among.stop)]
        inputs = CellInputs(cells)
        inputs.circuit.require(*(fails(inputs, own, among) for own in roots.tolist()))
        inputs.close()
        if inputs.has_sets:  # a test of several ranges takes a case split, so a solver
            inputs.circuit.hints.clear()
        yield inputs.circuit
