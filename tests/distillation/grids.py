"""Random forests on a grid of whole numbers, and their smallest tree by brute force."""

import functools
import itertools
from dataclasses import replace

import numpy as np

from forest_encodings.domain import Domain
from forest_encodings.forest import LEAF, Nodes, make_forest
from forest_encodings.readout import Readout, Votes

SHAPES = [(6,), (5, 5), (4, 3, 4), (3, 3, 3, 2), (2, 2, 2, 2, 2, 2)]
RULES = ["maximum", "cut", "absent"]
# Sums of these round differently in different orders, and often tie.
VOTES = [0.0, 0.1, 0.2, 0.3, 0.7, 1.0, -0.1]


def random_forest(seed, shape, n_trees=4, depth=3, dtype="float64", rule="maximum"):
    """Tests have 0 to 3 cuts, each between two whole numbers of the grid."""
    random = np.random.default_rng(seed)
    n_scores = 1 if rule == "cut" else 3
    left, right, feature, cuts = [], [], [], []

    def add(levels):
        node = len(left)
        for column in (left, right, feature):
            column.append(LEAF)
        cuts.append([])
        if levels and random.random() < 0.9:
            feature[node] = random.integers(len(shape))
            n_cuts = random.choice([0, 1, 1, 1, 1, 1, 2, 3])
            cuts[node] = sorted(random.permutation(shape[feature[node]] - 1)[:n_cuts] + 0.5)
            left[node], right[node] = add(levels - 1), add(levels - 1)
        return node

    roots = [add(depth) for _ in range(n_trees)]
    nodes = Nodes(
        *map(np.array, (roots, left, right, feature)),
        random.random(len(left)) < 0.5,
        np.array([cut for own in cuts for cut in own], float),
        np.arange(len(left)),
        np.cumsum([0, *map(len, cuts)]),
    )
    table = random.choice(VOTES, (len(left), n_scores))
    if rule == "absent":
        table = -np.abs(table) * (random.random(table.shape) < 0.5)
    readout = Readout(
        start=random.choice(VOTES[:3], n_scores),
        offset=random.choice(VOTES[:2], n_scores),
        classes=np.array(["a", "b", "c"][: max(n_scores, 2)]),
        dtype=dtype,
        divisor=float(random.choice([1, n_trees])),
        skips_absent=rule == "absent",
    )
    if rule == "cut":
        readout = replace(readout, divisor=1.0, cut=0.3 * n_trees)
    accepts = Domain.every(len(shape), "float32", missing=True)
    return make_forest(nodes, Votes.from_table(table), readout, accepts)


def grid_of(shape):
    return np.array(list(itertools.product(*map(range, shape))), np.float32)


def brute_force(labels, objective):
    @functools.cache
    def best(box):
        inside = labels[tuple(slice(*ends) for ends in box)]
        if np.all(inside == inside.flat[0]):
            return int(objective == "leaves")
        costs = []
        for axis, (low, high) in enumerate(box):
            for middle in range(low + 1, high):
                halves = (low, middle), (middle, high)
                sides = [best((*box[:axis], half, *box[axis + 1 :])) for half in halves]
                costs.append(sum(sides) if objective == "leaves" else 1 + max(sides))
        return min(costs)

    return best(tuple((0, size) for size in labels.shape))
