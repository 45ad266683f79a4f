"""From a solver's solution to the judge, and back as a region to exclude."""

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.cells import Box
from forest_encodings.comparison import Comparison
from forest_encodings.forest import LEAF
from forest_encodings.kernel import kernel
from forest_encodings.overlay import LEFT, CellTrees, branch_of
from verifier.equivalence.judging import Judge


def settle_around(comparison: Comparison, judge: Judge, point: Ints) -> Box:
    """Settle every input of the domain that reaches the same leaves as the point's cells."""
    box = box_around(comparison.joint.trees, point, comparison.cells.whole())
    rows = comparison.cells.domain.rows
    if rows is None:
        judge.settle_boxes(Box(box.low[None], box.high[None]))
    else:
        located = comparison.cells.located_rows
        judge.settle_rows(rows[np.all((box.low <= located) & (located < box.high), axis=1)])
    return box


@kernel
def box_around(trees: CellTrees, point: Ints, box: Box) -> Box:
    """Narrow `box`, in place, to the point's side of every edge that the point meets."""
    tests = trees.tests
    for node in trees.root[:-1]:
        while tests.feature[node] != LEAF:
            feature = tests.feature[node]
            for edge in tests.edges[tests.start[node] : tests.start[node + 1]]:
                if edge <= point[feature]:
                    box.low[feature] = max(box.low[feature], edge)
                else:
                    box.high[feature] = min(box.high[feature], edge)
            left = branch_of(tests, node, point[feature], point[feature] + 1) == LEFT
            node = node + 1 if left else trees.right[node]
    return box
