"""What sweeping claims about a network, as conditions that a solver must refute."""

import numpy as np

from forest_encodings.lifting import Lifted, Sweep
from forest_encodings.pairing import NONE
from forest_encodings.smt.inputs import RealInputs
from forest_encodings.smt.units import Units, double


def strays(
    inputs: RealInputs, units: Units, unit: int, cases: list[tuple[str, float, float]]
) -> str:
    """In one of the cases (a condition, and two bounds) the unit is outside the bounds."""
    script, on = inputs.script, units.is_on(unit)
    failures = []
    for condition, low, high in cases:
        if on is not None:
            values = (on, units.height(unit)), (script.negate(on), 0.0)
            wrong = [where for where, value in values if not low <= value <= high]
            failures.append(script.all_of([condition, script.any_of(wrong)]))
        elif (low, high) != (-np.inf, np.inf):
            value = units.as_float(unit)
            inside = f"(and (fp.leq {double(low)} {value}) (fp.leq {value} {double(high)}))"
            failures.append(script.all_of([condition, script.negate(inside)]))
    return script.any_of(failures)


def units_fail(
    inputs: RealInputs, units: Units, swept: Sweep, leaves: dict[int, str], first_leaf: int
) -> str:
    """Some leaf of one tree disagrees with its unit, or is reached though said to be dead."""
    failures = []
    for position, reached in enumerate(leaves.values(), first_leaf):
        unit = int(swept.unit_of_leaf[position])
        if unit != NONE:
            height = float(swept.height[unit])
            cases = [(reached, height, height), (inputs.script.negate(reached), 0.0, 0.0)]
            failures.append(strays(inputs, units, unit, cases))
        elif swept.cancels[position]:
            failures.append(reached)
    return inputs.script.any_of(failures)


def table_fails(inputs: RealInputs, units: Units, lifted: Lifted, tree: int) -> str:
    """The unit that this tree of the lifted forest stands for is outside a leaf's bounds."""
    leaves = inputs.leaves(lifted.forest.trees, tree)
    unit = int(lifted.unit[lifted.forest.trees.root[tree]])
    low, high = lifted.bounds
    cases = [(reached, float(low[leaf]), float(high[leaf])) for leaf, reached in leaves.items()]
    return "false" if unit == NONE else strays(inputs, units, unit, cases)


def dead_units(swept: Sweep) -> list[int]:
    """Units with votes that sweeping says are always 0."""
    return list(np.flatnonzero(~swept.may_vote & (np.diff(swept.votes.start) > 0)).tolist())
