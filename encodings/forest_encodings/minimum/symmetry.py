"""Changes to the features that map a problem's labelled points onto themselves."""

import numpy as np

from forest_encodings.arrays import Ints
from forest_encodings.minimum.problem import Problem


def interchangeable_features(problem: Problem) -> list[list[int]]:
    """The features in ascending groups. Any permutation within a group is a symmetry.

    Swaps compose, so a feature that swaps with one member of a group swaps with all.
    """
    groups: dict[bytes, list[list[int]]] = {}
    rows = _Rows(problem)
    for feature, profile in enumerate(_profiles(problem)):
        alike = groups.setdefault(profile, [])
        group = next((group for group in alike if rows.swap(group[0], feature)), None)
        if group is None:
            alike.append([feature])
        else:
            group.append(feature)
    return sorted(group for alike in groups.values() for group in alike)


def complement(problem: Problem) -> Ints | None:
    """Each point's image, if reversing every feature and swapping the labels is a symmetry.

    A tie favours class 0, so this needs two classes and an odd number of trees.
    """
    if problem.n_classes != 2 or problem.n_trees % 2 == 0:
        return None
    rows = _Rows(problem)
    images = []
    for ranks, label in zip(problem.n_thresholds - problem.ranks, problem.labels, strict=True):
        images.append(rows.find(ranks, 1 - label))
    return None if None in images else np.array(images)


def _profiles(problem: Problem) -> list[bytes]:
    """For each feature, a summary that interchangeable features share."""
    kinds = np.c_[np.sort(problem.ranks, axis=1), problem.labels]
    kind = np.unique(kinds, axis=0, return_inverse=True)[1]
    return [np.sort(column * problem.n_points + kind).tobytes() for column in problem.ranks.T]


class _Rows:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._position = {ranks.tobytes(): point for point, ranks in enumerate(problem.ranks)}

    def find(self, ranks: Ints, label: int) -> int | None:
        point = self._position.get(ranks.tobytes())
        return point if point is not None and self._problem.labels[point] == label else None

    def swap(self, first: int, second: int) -> bool:
        for ranks, label in zip(self._problem.ranks, self._problem.labels, strict=True):
            image = ranks.copy()
            image[first], image[second] = ranks[second], ranks[first]
            if self.find(image, label) is None:
                return False
        return True
