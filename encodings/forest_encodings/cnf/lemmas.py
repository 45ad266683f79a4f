"""What sweeping claims, as small formulas that must all be unsatisfiable.

Each formula speaks of one tree, or of a few small ones, and of the thresholds that they use.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.cells import Cells
from forest_encodings.cnf.circuit import Circuit
from forest_encodings.cnf.inputs import CellInputs
from forest_encodings.comparison import Comparison
from forest_encodings.lifting import Sweep
from forest_encodings.logic import overlay_fails
from forest_encodings.pairing import NONE

_FEWEST_NODES = 200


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
    first_leaf = np.searchsorted(forest.leaves, forest.trees.root)

    def fails(inputs: CellInputs, tree: int) -> int:
        leaves = inputs.leaves(forest.trees.right, swept.tests[1], forest.trees.root[tree])
        return units_fail(inputs, swept, leaves, first_leaf[tree])

    return _in_groups(swept.cells, forest.trees.root, fails)


def overlay_lemmas(comparison: Comparison) -> Iterator[Circuit]:
    """Each leaf of a joint tree lies in the two models' leaves whose votes it holds."""
    joint = comparison.joint.trees

    def own_leaves(inputs: CellInputs, side: int, tree: int) -> dict[int, int]:
        trees = comparison.sides[side].forest.trees
        return inputs.leaves(trees.right, comparison.tests[side], trees.root[tree])

    def fails(inputs: CellInputs, tree: int) -> int:
        leaves = inputs.leaves(joint.right, joint.tests, joint.root[tree])
        return overlay_fails(inputs.circuit, comparison, leaves, partial(own_leaves, inputs))

    return _in_groups(comparison.cells, joint.root, fails)


def _in_groups(
    cells: Cells, root: Ints, fails: Callable[[CellInputs, int], int]
) -> Iterator[Circuit]:
    breaks = np.flatnonzero(np.diff(root[:-1] // _FEWEST_NODES)) + 1
    for trees in np.split(np.arange(len(root) - 1), breaks):
        inputs = CellInputs(cells)
        inputs.circuit.require(*(fails(inputs, tree) for tree in trees.tolist()))
        inputs.close()
        if inputs.has_sets:  # a test of several ranges takes a case split, so a solver
            inputs.circuit.hints.clear()
        yield inputs.circuit
