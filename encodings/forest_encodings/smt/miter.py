"""The whole miter in SMT-LIB: satisfiable exactly when some input of the domain gets two labels.

Sums are over the reals where they are exact, and in floating point otherwise. The goal has the
same two parts as the CNF miter's.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from forest_encodings import floats, rounding
from forest_encodings.domain import Domain
from forest_encodings.lifting import Sweep
from forest_encodings.logic import labels_differ
from forest_encodings.readout import Votes
from forest_encodings.smt.inputs import RealInputs, declare_inputs
from forest_encodings.smt.lemmas import dead_units, strays, units_fail
from forest_encodings.smt.script import CAST, FLOAT_SORT, Script, float_constant, real, real_sum
from forest_encodings.smt.units import Units, double, times
from forest_encodings.tally import Side

#: Per score, alternatives of which at most one holds: a condition, and a number or a float term.
Step = dict[int, list[tuple[str, float | str]]]


def miter(
    sides: tuple[Side, Side], sweeps: tuple[Sweep | None, Sweep | None], domain: Domain
) -> Iterator[str]:
    """A side with a sweep is encoded from that network's weights."""
    script = Script()
    declare_inputs(script, domain)
    inputs = RealInputs(script, domain)
    labels, failures, changed = [], [], "true"
    for side, swept in zip(sides, sweeps, strict=True):
        if swept is None:
            forest = side.forest
            trees = (inputs.leaves(forest.trees, tree) for tree in range(forest.n_trees))
            steps = [_step(forest.votes, tree) for tree in trees]
        else:
            units = Units(inputs, swept.network)
            steps = [_unit_step(units, swept, run) for run in swept.steps()]
            failures += [strays(inputs, units, u, [("true", 0.0, 0.0)]) for u in dead_units(swept)]
            if swept.skeleton:
                mismatch, touched = _matching(inputs, units, swept)
                failures += mismatch
                if swept.same_arithmetic and np.array_equal(sides[0].positions, sides[1].positions):
                    changed = touched
        labels.append(_says(script, side, steps))
    script.require(
        script.any_of([*failures, script.all_of([labels_differ(script, *labels), changed])])
    )
    inputs.close()
    yield "; Satisfiable exactly when the models' labels differ, adding trees in listed order.\n"
    yield "; An x stands for any input on the same side of every threshold.\n(set-logic ALL)\n"
    yield script.take_text()
    yield "(check-sat)\n"


def _matching(inputs: RealInputs, units: Units, swept: Sweep) -> tuple[list[str], str]:
    """Per tree, that a unit disagrees with its leaf; and that some vote is not the forest's."""
    assert swept.skeleton
    failures: list[str] = []
    reached: list[str] = []
    for tree in range(swept.skeleton.n_trees):
        leaves = inputs.leaves(swept.skeleton.trees, tree)
        failures.append(units_fail(inputs, units, swept, leaves, len(reached)))
        reached += leaves.values()
    extra = [_nonzero(units, int(unit)) for unit in swept.left_over]
    return failures, inputs.script.any_of([*np.array(reached)[~swept.cancels].tolist(), *extra])


def _nonzero(units: Units, unit: int) -> str:
    return units.is_on(unit) or f"(not (fp.eq {units.as_float(unit)} {double(0.0)}))"


def _step(votes: Votes, conditions: dict[int, str]) -> Step:
    step: Step = {}
    for row, condition in conditions.items():
        for entry in range(votes.start[row], votes.start[row + 1]):
            step.setdefault(int(votes.score[entry]), []).append(
                (condition, float(votes.value[entry]))
            )
    return step


def _unit_step(units: Units, swept: Sweep, run: list[int]) -> Step:
    (unit, *_), network = run, swept.network
    if not swept.loose[unit] or units.is_on(unit):
        return _step(swept.votes, {unit: _nonzero(units, unit) for unit in run})
    cast, value = CAST[network.readout.dtype], units.as_float(unit)
    return {
        score: [("true", f"({cast} {times(float(weight), value)})")]
        for score, ((_, weight),) in _step(network.votes, {unit: "true"}).items()
    }


def _says(script: Script, side: Side, steps: Sequence[Step]) -> dict[int, str]:
    """For each joint label of the side, the condition under which the side gives it."""
    readout, positions = side.readout, side.positions.tolist()
    own = [[step[score] for step in steps if score in step] for score in range(readout.n_scores)]
    numeric = all(isinstance(v, float) for step in steps for part in step.values() for _, v in part)
    plain = readout.cut is not None or rounding.finish_keeps_order(readout, side.sums)
    if numeric and side.sums.exact and plain:
        scores = [_real_sum(script, side, score, parts) for score, parts in enumerate(own)]
        greater, at_least = "(> {} {})", "(>= {} {})"
        last_no = rounding.last_sum_below(readout, np.array([readout.cut or 0.0]))[0]
        yes = greater.format(scores[0], real(float(last_no)))
    else:
        scores = [_float_score(script, side, score, parts) for score, parts in enumerate(own)]
        # As in numpy's argmax, the first NaN wins.
        greater = "(and (not (fp.isNaN {1})) (not (fp.leq {0} {1})))"
        at_least = "(or (fp.isNaN {0}) (fp.geq {0} {1}))"
        cut = float(floats.round_up(readout.cut or 0.0, readout.dtype))
        yes = f"(fp.geq {scores[0]} {float_constant(cut, readout.dtype)})"
    if readout.cut is not None:
        return {positions[0]: script.negate(yes), positions[1]: yes}
    present = [
        script.any_of(on for part in parts for on, _ in part) if readout.skips_absent else "true"
        for parts in own
    ]

    def beats(one: int, rival: int) -> str:
        ahead = (greater if rival < one else at_least).format(scores[one], scores[rival])
        unopposed = script.all_of(
            [script.negate(present[rival]), present[one] if rival < one else "true"]
        )
        return script.any_of([unopposed, script.all_of([present[one], ahead])])

    return {
        position: script.all_of(beats(one, rival) for rival in range(len(scores)) if rival != one)
        for one, position in enumerate(positions)
    }


def _real_sum(
    script: Script, side: Side, score: int, parts: list[list[tuple[str, float | str]]]
) -> str:
    def number(value: float | str) -> str:
        return real(float(floats.nearest(float(value), side.readout.dtype)))

    terms = (f"(ite {on} {number(value)} 0.0)" for part in parts for on, value in part)
    return script.define("Real", real_sum([number(side.readout.start[score]), *terms]))


def _float_score(
    script: Script, side: Side, score: int, parts: list[list[tuple[str, float | str]]]
) -> str:
    readout = side.readout
    sort = FLOAT_SORT[readout.dtype]

    def number(value: float | str) -> str:
        return value if isinstance(value, str) else float_constant(value, readout.dtype)

    total = number(readout.start[score])
    for part in parts:
        addend = number(0.0)
        for on, value in part:
            addend = script.define(sort, f"(ite {on} {number(value)} {addend})")
        total = script.define(sort, f"(fp.add RNE {total} {addend})")
    if readout.divisor != 1:
        total = f"(fp.div RNE {total} {number(readout.divisor)})"
    if readout.offset[score]:
        total = f"(fp.add RNE {total} {number(readout.offset[score])})"
    return script.define(sort, total)
