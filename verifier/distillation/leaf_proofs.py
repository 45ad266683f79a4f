"""Which leaves of one tree agree with a teacher on every finite input that reaches them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba.core import event

from forest_encodings.cells import Box
from forest_encodings.comparison import Comparison
from forest_encodings.domain import Domain
from forest_encodings.forest import LEAF
from forest_encodings.overlay import LEFT, RIGHT, narrowed
from verifier.distillation.result import LeafCheck
from verifier.equivalence.domains import names_or_numbers
from verifier.equivalence.engines.branching import BranchAndBound
from verifier.equivalence.engines.hunting import Hunt
from verifier.equivalence.judging import Difference, Judge
from verifier.equivalence.pair import Misread, Pair
from verifier.equivalence.stages import Stages
from verifier.readers.opening import open_model
from verifier.readers.source import Source
from verifier.support.deadline import Deadline

# Nodes to visit per leaf in each pass, so that hard leaves do not starve easy ones.
_WORK_PER_PASS = (20_000, 500_000, 10_000_000)
_DEFAULT_SECONDS = 10.0


def check_leaves(
    teacher: Source, estimator: Any, domain: Domain, deadline: Deadline | None
) -> tuple[LeafCheck, ...]:
    """A result per leaf of a scikit-learn tree, from left to right."""
    student = open_model(estimator)
    models = teacher.read(domain.dtype), student.read(domain.dtype)
    pair = Pair((teacher, student), models, names_or_numbers(None, domain))
    limit = deadline or Deadline(_DEFAULT_SECONDS)
    with event.install_recorder("numba:compile") as compilations:
        checks = _check_all(pair, domain.finite(), limit)
    if deadline is None and compilations.buffer and not limit.remaining:
        # On first use, compiling takes up the default time.
        return _check_all(pair, domain.finite(), Deadline(_DEFAULT_SECONDS))
    return checks


def _check_all(pair: Pair, domain: Domain, deadline: Deadline) -> tuple[LeafCheck, ...]:
    comparison = Stages(pair, domain, deadline).comparison
    tree = comparison.sides[1].forest
    undecided = tuple(LeafCheck(node, "unknown") for node in tree.node_id[tree.leaves].tolist())
    checks = list(undecided)
    try:
        pair.check_readings(domain)
        for work in _WORK_PER_PASS:
            for leaf, box in enumerate(_leaf_boxes(comparison)):
                if checks[leaf].verdict == "unknown" and deadline.remaining:
                    judge = Judge(pair, comparison, deadline)
                    checks[leaf] = _check(checks[leaf].node, comparison, judge, box, work)
    except Misread:
        return undecided
    inputs = np.array([check.input for check in checks if check.input])
    labels = iter(pair.real_outputs(0, inputs, domain.dtype).tolist() if len(inputs) else ())
    return tuple(c._replace(teacher_label=next(labels)) if c.input else c for c in checks)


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


def _check(node: int, comparison: Comparison, judge: Judge, box: Box, work: int) -> LeafCheck:
    if np.any(box.low >= box.high):
        return LeafCheck(node, "equivalent")
    question = comparison.any_difference
    try:
        judge.settle_boxes(Hunt(comparison, question, None, box).advance(work, 1), complete=False)
        search = BranchAndBound(comparison, question, box)
        judge.settle_boxes(search.advance(work, 256))
    except Difference as difference:
        return LeafCheck(node, "different", tuple(difference.row.tolist()))
    proved = search.finished and not judge.in_doubt
    return LeafCheck(node, "equivalent" if proved else "unknown")
