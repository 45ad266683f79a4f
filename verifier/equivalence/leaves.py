"""Which leaves of one tree agree with a teacher on every finite input that reaches them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from forest_encodings.cells import Box
from forest_encodings.comparison import Comparison
from forest_encodings.domain import Domain
from forest_encodings.forest import LEAF, Forest
from forest_encodings.overlay import LEFT, RIGHT, narrowed
from verifier.equivalence.branching import BranchAndBound
from verifier.equivalence.domains import names_or_numbers
from verifier.equivalence.hunting import Hunt
from verifier.equivalence.judging import Difference, Judge
from verifier.equivalence.pair import Misread, Pair
from verifier.equivalence.proving import Verdict
from verifier.equivalence.stages import Stages
from verifier.readers.source import Source, own_source
from verifier.support.deadline import Deadline

# Nodes to visit per leaf in each pass, so that hard leaves do not starve easy ones.
_WORK_PER_PASS = (20_000, 500_000, 10_000_000)


class LeafCheck(NamedTuple):
    verdict: Verdict = "unknown"
    input: tuple[float, ...] | None = None


def check_leaves(
    teacher: Source, tree: Forest, domain: Domain, deadline: Deadline
) -> list[LeafCheck]:
    """A result per leaf, in preorder. Each of the tree's tests must be one threshold."""
    domain, student = domain.finite(), own_source(tree)
    models = teacher.read(domain.dtype), student.read(domain.dtype)
    pair = Pair((teacher, student), models, names_or_numbers(None, domain))
    comparison = Stages(pair, domain, deadline).comparison
    checks = [LeafCheck()] * len(tree.leaves)
    try:
        pair.check_readings(domain)
        for work in _WORK_PER_PASS:
            for leaf, box in enumerate(_leaf_boxes(comparison)):
                if checks[leaf].verdict == "unknown" and deadline.remaining:
                    checks[leaf] = _check(comparison, Judge(pair, comparison, deadline), box, work)
    except Misread:
        return [LeafCheck()] * len(checks)
    return checks


def _leaf_boxes(comparison: Comparison) -> Iterator[Box]:
    trees, tests = comparison.sides[1].forest.trees, comparison.tests[1]
    waiting = [(0, comparison.cells.whole())]
    while waiting:
        node, box = waiting.pop()
        feature = trees.feature[node]
        if feature == LEAF:
            yield box
            continue
        for branch, child in ((RIGHT, int(trees.right[node])), (LEFT, node + 1)):
            low, high = box.low.copy(), box.high.copy()
            low[feature], high[feature] = narrowed(tests, node, branch, low[feature], high[feature])
            waiting.append((child, Box(low, high)))


def _check(comparison: Comparison, judge: Judge, box: Box, work: int) -> LeafCheck:
    if np.any(box.low >= box.high):
        return LeafCheck("equivalent")
    question = comparison.any_difference
    try:
        judge.settle_boxes(Hunt(comparison, question, None, box).advance(work, 1), complete=False)
        search = BranchAndBound(comparison, question, box)
        judge.settle_boxes(search.advance(work, 256))
    except Difference as difference:
        return LeafCheck("different", tuple(difference.row.tolist()))
    proved = search.finished and not judge.in_doubt
    return LeafCheck("equivalent" if proved else "unknown")
