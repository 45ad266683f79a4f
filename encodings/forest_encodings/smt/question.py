"""A comparison's question in linear real arithmetic, satisfiable by every input that meets it.

Each joint tree has a real variable per channel that it can change, held between the bounds of the
leaf that is reached.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.cells import Box, Cells
from forest_encodings.comparison import Comparison, Question, channel_by_tree
from forest_encodings.logic import leaf_conditions
from forest_encodings.smt.inputs import RealInputs
from forest_encodings.smt.script import real, real_sum


def joint_leaves(inputs: RealInputs, comparison: Comparison, tree: int) -> dict[int, str]:
    trees = comparison.joint.trees

    def goes_right(node: int) -> str:
        tests = trees.tests
        edges = tests.edges[tests.start[node] : tests.start[node + 1]].tolist()
        crossed = map(partial(_at_least, inputs, comparison.cells, int(tests.feature[node])), edges)
        return inputs.script.define("Bool", f"(xor false false {' '.join(crossed)})")

    return leaf_conditions(inputs.script, trees.right, trees.root[tree], goes_right)


def require_question(
    inputs: RealInputs, comparison: Comparison, question: Question, pause: Callable[[], None]
) -> None:
    script, joint, n_labels = inputs.script, comparison.joint, len(question.gap)
    leaves = [
        list(joint_leaves(inputs, comparison, tree).values())
        for tree in range(len(joint.trees.root) - 1)
    ]
    unit = comparison.tallies[0].scale  # whole votes then have small coefficients

    def total(channel: int) -> str:
        fixed, parts = int(joint.base[channel]), []
        for own, lows, highs in zip(leaves, *channel_by_tree(joint, channel), strict=True):
            pause()
            if lows.min() == highs.max():
                fixed += int(lows[0])
                continue
            parts.append(script.declare("Real"))
            ranges: dict[tuple[int, int], list[str]] = {
                (int(lows.min()), int(highs.max())): ["true"]
            }
            for reached, *ends in zip(own, lows.tolist(), highs.tolist(), strict=True):
                ranges.setdefault((ends[0], ends[1]), []).append(reached)
            for (low, high), where in ranges.items():
                within = f"(<= {real(low / unit)} {parts[-1]} {real(high / unit)})"
                script.require(f"(=> {script.any_of(where)} {within})")
        return script.define("Real", real_sum([real(fixed / unit), *parts]))

    totals = [total(channel) for channel in range(3 * n_labels)]

    def ahead(offset: int, one: int, other: int, margin: int) -> str:
        least = real(Fraction(int(margin)) / unit)
        return f"(>= (- {totals[offset + one]} {totals[offset + other]}) {least})"

    def wins(offset: int, label: int, need: Ints) -> str:
        rivals = (rival for rival in range(n_labels) if rival != label)
        return script.all_of(ahead(offset, label, rival, need[label, rival]) for rival in rivals)

    options = [
        script.all_of(
            [
                wins(0, a, question.need_first),
                wins(n_labels, b, question.need_second),
                ahead(2 * n_labels, b, a, question.gap[a, b]),
            ]
        )
        for a in range(n_labels)
        for b in range(n_labels)
        if a != b
    ]
    script.require(script.any_of(options))
    if question.changes:
        changed = np.concatenate(channel_by_tree(joint, 3 * n_labels)[1]) > 0
        script.require(script.any_of(np.concatenate(leaves)[changed].tolist()))


def exclude(inputs: RealInputs, cells: Cells, box: Box) -> None:
    script, inside = inputs.script, []
    for feature, (low, high) in enumerate(zip(box.low.tolist(), box.high.tolist(), strict=True)):
        inside.append(_at_least(inputs, cells, feature, low))
        inside.append(script.negate(_at_least(inputs, cells, feature, high)))
    script.require(script.negate(script.all_of(inside)))


def _at_least(inputs: RealInputs, cells: Cells, feature: int, edge: int) -> str:
    if not cells.first[feature] < edge < cells.first[feature + 1]:
        return "true" if edge <= cells.first[feature] else "false"
    if np.isnan(cells.top[edge]):
        return inputs.is_nan(feature)
    cut = float(cells.top[edge - 1])
    inputs.mark(feature, cut)
    return inputs.script.any_of([inputs.is_nan(feature), f"(> x{feature} {real(cut)})"])
