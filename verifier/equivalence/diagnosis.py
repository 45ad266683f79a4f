"""Why two models differ: the tree and node, or the unit, at fault. No proof depends on this."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forest_encodings import evaluate, floats, rounding
from forest_encodings.alignment import leaf_marks, past_guards
from forest_encodings.arrays import Bools, Floats, Ints, row_of_each_entry
from forest_encodings.comparison import Comparison
from forest_encodings.first_layer import switches_of
from forest_encodings.forest import LEAF, Forest
from forest_encodings.lifting import Sweep
from forest_encodings.pairing import NONE
from verifier.equivalence.stages import Stages

ROUNDED, MOVED = "threshold rounded", "changed threshold"
NAN_ROUTE, CATEGORIES = "NaN routed differently", "categories or zero routed differently"
SPLIT, VOTES, TREES = "different split", "changed leaf", "different trees"
_PROBES = 8


@dataclass(frozen=True)
class Cause:
    """One kind of difference between the models' trees."""

    kind: str
    count: int
    example: str


class _Places(NamedTuple):
    """Nodes of the first model and of the second that stand in the same place."""

    first: Ints
    second: Ints


def diagnose(stages: Stages, row: Floats, probes: Floats) -> tuple[str, list[Cause]]:
    """What makes this input differ, and all the kinds of difference that the models have.

    A cause outside the trees shows only on inputs, so it is looked for on the `probes` too.
    """
    swept = next((s for s in stages.sweeps if s and s.skeleton), None)
    if swept:
        return _unit_at_fault(stages, swept, row) or ": ".join(_in_the_readout(stages, row)), []
    comparison = stages.comparison
    places = _differences(comparison)
    causes = {
        kind: Cause(kind, len(where.first), _place(stages, kind, where.first[0], where.second[0]))
        for kind, where in places.items()
    }
    alone = int(np.sum(comparison.alignment.partner == NONE))
    others = comparison.sides[1].forest.n_trees - (len(comparison.partner) - alone)
    if alone + others:
        example = f"{alone} of the first model's and {others} of the second's have no counterpart"
        causes[TREES] = Cause(TREES, alone + others, example)

    forests = [side.forest for side in comparison.sides]
    guarded = any(np.any(past_guards(f)[f.trees.root[:-1]] != f.trees.root[:-1]) for f in forests)

    def cause_at(point: Floats) -> tuple[str, str]:
        if found := _in_the_trees(stages, places, point):
            return found
        if TREES in causes:
            return TREES, causes[TREES].example
        if guarded and not np.isfinite(point).all():
            return NAN_ROUTE, "one model sends a missing or infinite value another way altogether"
        return _in_the_readout(stages, point)

    probes = probes[: stages.pair.rows_at_once]
    differing = probes[stages.judge.examine(probes).differ][:_PROBES] if len(probes) else probes
    found = [cause_at(point) for point in (row, *differing)]
    for kind, example in found:
        causes.setdefault(kind, Cause(kind, 1, example))
    return ": ".join(found[0]), list(causes.values())


def _in_the_trees(
    stages: Stages, places: dict[str, _Places], row: Floats
) -> tuple[str, str] | None:
    first, second = (side.forest for side in stages.sides)
    for kind, where in places.items():
        on_both = _on_path(first, row, where.first) & _on_path(second, row, where.second)
        for one, other in zip(where.first[on_both], where.second[on_both], strict=True):
            if kind in (SPLIT, VOTES):
                return kind, _place(stages, kind, one, other)
            is_nan = np.isnan(row[first.trees.feature[one]])
            if is_nan == (kind == NAN_ROUTE) and _turn(first, one, row) != _turn(
                second, other, row
            ):
                return kind, _place(stages, kind, one, other)
    return None


def _differences(comparison: Comparison) -> dict[str, _Places]:
    """Walk the paired trees in step, level by level."""
    first, second = (side.forest.trees for side in comparison.sides)
    partner, ratio = comparison.alignment
    paired = np.flatnonzero(partner != NONE)
    skip = [past_guards(side.forest) for side in comparison.sides]
    one, other = skip[0][first.root[paired]], skip[1][second.root[partner[paired]]]
    levels = [(one, other)]
    while len(one):
        alike = (first.feature[one] == second.feature[other]) & (first.feature[one] != LEAF)
        one, other = one[alike], other[alike]
        one, other = np.r_[one + 1, first.right[one]], np.r_[other + 1, second.right[other]]
        one, other = skip[0][one], skip[1][other]
        levels.append((one, other))
    one, other = (np.concatenate(part) for part in zip(*levels, strict=True))
    feature = first.feature[one]
    alike = feature == second.feature[other]
    tests, leaves = alike & (feature != LEAF), alike & (feature == LEAF)

    sizes = np.diff(first.cut_start)[one], np.diff(second.cut_start)[other]
    plain = tests & (sizes[0] == 1) & (sizes[1] == 1)
    cuts = (
        np.r_[first.cuts, 0][first.cut_start[one]],
        np.r_[second.cuts, 0][second.cut_start[other]],
    )
    keys = [floats.to_key(floats.nearest(own, "float32"), "float32") for own in cuts]
    moved, slightly = plain & (cuts[0] != cuts[1]), np.abs(keys[0] - keys[1]) <= 4
    sets = tests & ~plain
    for place in np.flatnonzero(sets):
        own = first.cuts[first.cut_start[one[place]] :][: sizes[0][place]]
        sets[place] = not np.array_equal(
            own, second.cuts[second.cut_start[other[place]] :][: sizes[1][place]]
        )

    marks = leaf_marks(comparison.sides[0])[one], ratio * leaf_marks(comparison.sides[1])[other]
    change = marks[0] - marks[1]
    change -= np.median(change[leaves]) if leaves.any() else 0
    roundoff = max(rounding.unit_roundoff(side.readout.dtype) for side in comparison.sides)
    missing = comparison.cells.domain.missing[feature]
    found = {
        ROUNDED: moved & slightly,
        MOVED: moved & ~slightly,
        CATEGORIES: sets,
        NAN_ROUTE: tests & missing & (first.nan_left[one] != second.nan_left[other]),
        VOTES: leaves & (np.abs(change) > 16 * roundoff * np.abs(marks[0]).max(initial=0)),
        SPLIT: ~alike,
    }
    return {kind: _Places(one[at], other[at]) for kind, at in found.items() if at.any()}


def _on_path(forest: Forest, row: Floats, nodes: Ints) -> Bools:
    """In preorder, a node's subtree runs from it to its last leaf."""
    last = nodes.copy()
    while np.any(inner := forest.trees.feature[last] != LEAF):
        last[inner] = forest.trees.right[last[inner]]
    leaf = evaluate.reached_leaves(forest, row[None])[0, forest.tree_of(nodes)]
    return np.asarray((nodes <= leaf) & (leaf <= last))


def _turn(forest: Forest, node: int, row: Floats) -> bool:
    return evaluate.goes_left(forest.trees, node, row[forest.trees.feature[node]])


def _node_name(forest: Forest, node: int) -> str:
    number = forest.node_id[node]  # negative where a library numbers its leaves separately
    return f"tree {forest.tree_of(node)}, " + (
        f"node {number}" if number >= 0 else f"leaf {~number}"
    )


def _place(stages: Stages, kind: str, one: int, other: int) -> str:
    forests = [side.forest for side in stages.sides]
    names = _node_name(forests[0], one), _node_name(forests[1], other)
    where = names[0] if names[0] == names[1] else f"{names[0]} (there {names[1]})"
    feature = stages.pair.feature_names[forests[0].trees.feature[one]]
    if kind in (ROUNDED, MOVED):
        as_type = np.dtype(stages.domain.dtype).type
        cuts = [
            as_type(f.trees.cuts[f.trees.cut_start[n]])
            for f, n in zip(forests, (one, other), strict=True)
        ]
        return f"{where} tests {feature} <= {cuts[0]!s} against <= {cuts[1]!s}"
    return f"{where}, on {feature}" if kind in (NAN_ROUTE, CATEGORIES) else where


def _in_the_readout(stages: Stages, row: Floats) -> tuple[str, str]:
    """The cause when the input reaches matching leaves in both models."""
    if stages.judge.examine(row[None]).tie[0]:
        if all(side.repeated_vote or side.sums.exact for side in stages.sides):
            return "tie rule", "the votes are tied, and the models break the tie differently"
        return "tie rule", "the scores are within rounding of a tie, and the sums round differently"
    if not np.array_equal(*stages.pair.labels.positions):
        return "changed labels", "the leaves agree, but the models name their classes differently"
    return "base score", "the leaves agree, but the start value, divisor or cut-off differs"


def _unit_at_fault(stages: Stages, swept: Sweep, row: Floats) -> str | None:
    forest = swept.skeleton
    assert forest
    units = evaluate.unit_values(swept.network, row)[1]
    leaves = forest.leaves
    reached = np.searchsorted(leaves, evaluate.reached_leaves(forest, row[None])[0])
    for position in reached[~swept.cancels[reached]]:
        leaf, unit = _node_name(forest, leaves[position]), swept.unit_of_leaf[position]
        if unit != NONE:
            return f"changed leaf: layer-2 unit {unit} does not vote as its leaf does ({leaf})"
        # With no unit of the same gate, the unit in the leaf's own place is the likely one.
        if len(units) != len(leaves) or swept.tree_of_unit[position] != NONE:
            return f"missing unit: no unit stands for the leaf that is reached ({leaf})"
        if units[position] != swept.height[position] or units[position] <= 0:
            text = f"changed unit: layer-2 unit {position} is {units[position]:g}"
            return f"{text}, though its leaf is reached ({leaf})" + _stray_input(
                stages, swept, position
            )
    stray = [u for u in swept.left_over if units[u] != 0]
    stray.sort(key=lambda unit: unit in reached and len(units) == len(leaves))
    for unit in stray:
        text = (
            f"changed unit: layer-2 unit {unit} is {units[unit]:g}, though no leaf matches it here"
        )
        return text + _stray_input(stages, swept, unit)
    return None


def _stray_input(stages: Stages, swept: Sweep, unit: int) -> str:
    """An input of the unit whose threshold the forest does not have."""
    assert swept.skeleton
    trees, layer = swept.skeleton.trees, swept.network.second
    tests = switches_of(swept.network, stages.domain.dtype).tests
    owner = trees.feature[row_of_each_entry(trees.cut_start)]
    for source in layer.source[layer.start[unit] : layer.start[unit + 1]]:
        feature = tests.feature[source]
        for cut in tests.cuts[tests.cut_start[source] : tests.cut_start[source + 1]]:
            if np.isfinite(cut) and cut not in trees.cuts[owner == feature]:
                name = stages.pair.feature_names[feature]
                value = np.dtype(stages.domain.dtype).type(cut)
                return (
                    f"; layer-1 unit {source} switches after {name} = {value!s}, where no tree does"
                )
    return ""
