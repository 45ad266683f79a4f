"""Resamples one whole tree at a time, to find small forests.

A forest's energy is a price per leaf, plus a weight per point for each vote that the point is
short of. Given the other trees, a sum over the regions yields a tree's exact Gibbs distribution.
Weights rise on points that stay wrong, and the price steers the forest towards a size. That size
starts too low and creeps up: a forest that grows until it is correct ends much smaller than one
that shrinks while it stays correct.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Floats, Ints
from forest_encodings.kernel import kernel
from forest_encodings.minimum.problem import Problem, Split, Tree
from forest_encodings.minimum.regions import LEFT, RIGHT, Regions

PRICE, AIM = range(2)
_MAX_PRICE = 50.0
_MAX_RESCALINGS = 30


class Tuning(NamedTuple):
    #: What a wrong point's weight gains in a step.
    rise: float
    #: Weights sink towards the floor, at this rate divided by the number of points.
    decay: float
    floor: float
    price_step: float
    #: The cost of a wrong vote that changes no label, as a share of the point's weight.
    spare_cost: float
    #: The share by which the aim grows in as many steps as there are points.
    growth: float = 0.0


class Chain(NamedTuple):
    #: Each tree in preorder: a row of `Regions.splits`, or `-1 - label` for a leaf.
    nodes: Ints
    leaves: Ints
    #: Each tree's vote on each point.
    votes: Ints
    weights: Floats
    #: For each tree, the logarithm of a factor per point that keeps its sums within a float.
    log_scale: Floats
    #: PRICE is that of a leaf, and AIM the number of leaves that the price steers towards.
    controls: Floats


def new_chain(problem: Problem, tuning: Tuning, aim: float) -> Chain:
    n_trees, n_points = problem.n_trees, problem.n_points
    return Chain(
        nodes=np.full((n_trees, 2 * n_points), -1, np.int32),
        leaves=np.ones(n_trees, np.int64),
        votes=np.zeros((n_trees, n_points), np.int8),
        weights=np.full(n_points, tuning.floor + 1),
        log_scale=np.zeros(n_trees),
        controls=np.array([5.0, aim]),
    )


def trees_of(chain: Chain, regions: Regions) -> list[Tree]:
    def build(nodes: Iterator[int]) -> Tree:
        node = next(nodes)
        if node < 0:
            return -1 - node
        feature, threshold = regions.splits[node, :LEFT].tolist()
        return Split(feature, threshold, build(nodes), build(nodes))

    return [build(iter(nodes)) for nodes in chain.nodes.tolist()]


@kernel
def resample(
    regions: Regions,
    labels: Ints,
    chain: Chain,
    tuning: Tuning,
    best: int,
    steps: int,
    seed: int,
) -> tuple[int, bool]:
    """Stops early at a correct forest of fewer than `best` leaves. Returns (steps, found)."""
    np.random.seed(seed)
    (n_trees, n_points), n_classes = chain.votes.shape, labels.max() + 1
    weights, controls = chain.weights, chain.controls
    cost, counts = np.empty((n_points, n_classes)), np.zeros((n_points, n_classes), np.int64)
    as_leaf, total = np.empty((len(regions.depth), n_classes)), np.empty(len(regions.depth))
    for tree in range(n_trees):
        _count_votes(chain.votes[tree], 1, counts)
    for step in range(steps):
        tree = np.random.randint(n_trees)
        _count_votes(chain.votes[tree], -1, counts)
        _price_votes(counts, labels, weights, tuning.spare_cost, cost)
        leaf_factor = np.exp(-controls[PRICE])
        for _ in range(_MAX_RESCALINGS):
            _sum_over_trees(regions, cost, chain.log_scale[tree], leaf_factor, as_leaf, total)
            if 1e-250 < total[-1] < 1e250:
                _draw_tree(regions, leaf_factor, as_leaf, total, chain, tree)
                chain.log_scale[tree] -= np.log(total[-1]) / n_points
                break
            chain.log_scale[tree] += (500 if total[-1] < 1 else -500) / n_points
        _count_votes(chain.votes[tree], 1, counts)
        is_correct = True
        for point in range(n_points):
            weights[point] -= tuning.decay / n_points * (weights[point] - tuning.floor)
            if _shortfall(counts, point, labels[point]) > 0:
                weights[point] += tuning.rise
                is_correct = False
        size = chain.leaves.sum()
        controls[AIM] = min(controls[AIM] * (1 + tuning.growth / n_points), best - 1)
        controls[PRICE] += tuning.price_step * max(-1.0, min(1.0, (size - controls[AIM]) / 3))
        controls[PRICE] = max(1.0, min(_MAX_PRICE, controls[PRICE]))
        if is_correct and size < best:
            return step + 1, True
    return steps, False


@kernel
def _count_votes(votes: Ints, change: int, counts: Ints) -> None:
    for point in range(len(votes)):
        counts[point, votes[point]] += change


@kernel
def _shortfall(counts: Ints, point: int, label: int) -> int:
    """How many votes must move from the strongest rival for the point's label to win."""
    behind = 0
    for rival in range(counts.shape[1]):
        if rival != label:
            behind = max(behind, counts[point, rival] + (rival < label) - counts[point, label])
    return (behind + 1) // 2


@kernel
def _price_votes(
    counts: Ints, labels: Ints, weights: Floats, spare_cost: float, cost: Floats
) -> None:
    """What each vote on each point costs, beyond the right vote, given the other trees' counts."""
    for point in range(len(labels)):
        for vote in range(counts.shape[1]):
            counts[point, vote] += 1
            cost[point, vote] = _shortfall(counts, point, labels[point])
            counts[point, vote] -= 1
        unavoidable = cost[point, labels[point]]
        for vote in range(counts.shape[1]):
            cost[point, vote] = weights[point] * max(cost[point, vote] - unavoidable, spare_cost)
        cost[point, labels[point]] = 0


@kernel
def _sum_over_trees(
    regions: Regions,
    cost: Floats,
    log_scale: float,
    leaf_factor: float,
    as_leaf: Floats,
    total: Floats,
) -> None:
    """For each region, exp(-energy) of each vote on it, and summed over all its subtrees."""
    # Unsigned indices spare a test for negative ones in the innermost loop.
    start, splits = regions.start.view(np.uint64), regions.splits.view(np.uint32)
    for region in range(len(total)):
        leaves = subtrees = 0.0
        for vote in range(as_leaf.shape[1]):
            if region < len(cost):
                as_leaf[region, vote] = np.exp(log_scale - cost[region, vote])
            else:
                left, right = splits[start[region], LEFT], splits[start[region], RIGHT]
                as_leaf[region, vote] = as_leaf[left, vote] * as_leaf[right, vote]
            leaves += as_leaf[region, vote]
        if regions.exact[region] > 1:
            for split in range(start[region], start[region + 1]):
                subtrees += total[splits[split, LEFT]] * total[splits[split, RIGHT]]
        total[region] = leaf_factor * leaves + subtrees


@kernel
def _draw_tree(
    regions: Regions, leaf_factor: float, as_leaf: Floats, total: Floats, chain: Chain, tree: int
) -> None:
    splits, waiting, n_nodes = regions.splits, [len(total) - 1], 0
    while waiting:
        region = waiting.pop()
        left_over, node = np.random.random() * total[region], -1
        for vote in range(as_leaf.shape[1]):
            if left_over >= 0:
                left_over -= leaf_factor * as_leaf[region, vote]
                node = -1 - vote
        for split in range(regions.start[region], regions.start[region + 1]):
            if left_over >= 0 and regions.exact[region] > 1:
                left_over -= total[splits[split, LEFT]] * total[splits[split, RIGHT]]
                node = split
        chain.nodes[tree, n_nodes] = node
        n_nodes += 1
        if node >= 0:
            waiting.append(int(splits[node, RIGHT]))
            waiting.append(int(splits[node, LEFT]))
            continue
        for point in range(chain.votes.shape[1]):
            if regions.members[region, point >> 6] >> np.uint64(point & 63) & np.uint64(1):
                chain.votes[tree, point] = -1 - node
    chain.leaves[tree] = (n_nodes + 1) // 2
