"""The smallest single tree that is right on chosen points."""

import numpy as np

from forest_encodings.arrays import Bools
from forest_encodings.minimum.problem import Problem, Split, Tree
from forest_encodings.minimum.regions import Regions, fewest_leaves, unpack


def smallest_tree(problem: Problem, regions: Regions, needed: Bools) -> Tree:
    lane = np.ascontiguousarray(needed[:, None])
    leaves = fewest_leaves(regions.start, regions.splits, problem.labels, lane)[:, 0]

    def build(region: int) -> Tree:
        if leaves[region] == 1:
            inside = unpack(regions.members[[region]], problem.n_points)[0]
            return int(problem.labels[inside & needed].max(initial=0))
        options = regions.splits[regions.start[region] : regions.start[region + 1]].tolist()
        feature, threshold, left, right = min(options, key=lambda split: leaves[split[2:]].sum())
        return Split(feature, threshold, build(left), build(right))

    return build(len(leaves) - 1)
