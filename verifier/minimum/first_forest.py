"""A correct forest to start from: one tree that makes no error, and constants that cancel."""

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.errors import InputError
from forest_encodings.minimum.problem import Problem, Split, Tree

MAX_DEPTH = 200


def pad_with_constants(problem: Problem, tree: Tree) -> list[Tree]:
    """The constants go round the classes from the highest down, so the tree's vote decides."""
    return [tree, *(-turn % problem.n_classes for turn in range(1, problem.n_trees))]


def greedy_tree(problem: Problem) -> Tree:
    def grow(points: Ints, depth: int) -> Tree:
        labels = problem.labels[points]
        if labels.min() == labels.max():
            return int(labels[0])
        if depth == MAX_DEPTH:
            raise InputError(
                f"a greedy tree for these rows is deeper than the limit of {MAX_DEPTH}; "
                "take a sample of the rows"
            )
        feature, threshold = _purest_split(problem.ranks[points], labels)
        right = problem.ranks[points, feature] > threshold
        sides = grow(points[~right], depth + 1), grow(points[right], depth + 1)
        return Split(feature, threshold, *sides)

    return grow(np.arange(problem.n_points), 0)


def _purest_split(ranks: Ints, labels: Ints) -> tuple[int, int]:
    """The test with the least Gini impurity."""
    order = np.argsort(ranks, axis=0, kind="stable")
    ascending = np.take_along_axis(ranks, order, axis=0)
    n_left = np.arange(1, len(labels))[:, None]
    purity = np.where(ascending[:-1] < ascending[1:], 0.0, -np.inf)
    for label in np.unique(labels):
        counts = np.cumsum(labels[order] == label, axis=0)
        purity += counts[:-1] ** 2 / n_left + (counts[-1] - counts[:-1]) ** 2 / n_left[::-1]
    feature, last_left = np.unravel_index(purity.T.argmax(), purity.T.shape)
    return int(feature), int(ascending[last_left, feature])
