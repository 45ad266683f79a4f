"""Recognises states that a symmetry of the problem maps onto each other.

A state's form is its room after some symmetry. Hashes only pick which one, so a poor pick can
miss a duplicate but never merges states that differ.
"""

import math
from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Ints
from forest_encodings.kernel import kernel
from forest_encodings.minimum.problem import Problem
from forest_encodings.minimum.symmetry import complement, interchangeable_features

_MAX_CODES = 1 << 22


class Symmetries(NamedTuple):
    #: The problem's ranks, with a row per feature.
    columns: Ints
    labels: Ints
    #: For each feature, the first that it is interchangeable with.
    group: Ints
    #: `point_at[code[p]] == p`, where a point's code is its ranks times `stride`.
    stride: Ints
    code: Ints
    point_at: Ints
    #: Each point's complement; empty if that is no symmetry.
    opposite: Ints


def find_symmetries(problem: Problem) -> Symmetries | None:
    """None if there are none, or if the grid of all ranks is too large to index."""
    levels = problem.n_thresholds + 1
    n_codes = math.prod(levels.tolist())
    if n_codes > _MAX_CODES:
        return None
    groups, opposite = interchangeable_features(problem), complement(problem)
    if len(groups) == problem.n_features and opposite is None:
        return None
    group = np.empty(problem.n_features, np.int64)
    for features in groups:
        group[features] = features[0]
    stride = np.cumprod(levels) // levels
    code, point_at = problem.ranks @ stride, np.zeros(n_codes, np.int64)
    point_at[code] = np.arange(problem.n_points)
    columns = np.ascontiguousarray(problem.ranks.T, dtype=np.int32)
    opposite = np.zeros(0, np.int64) if opposite is None else opposite
    return Symmetries(columns, problem.labels, group, stride, code, point_at, opposite)


@kernel
def feature_order(symmetries: Symmetries, room: Ints) -> Ints:
    """For each feature, the last before it that it can swap with in this state, or -1."""
    follows = np.full(len(symmetries.group), -1, np.int64)
    for second in range(len(follows)):
        for first in range(second):
            if _can_swap(symmetries, room, first, second):
                follows[second] = first
    return follows


@kernel
def canonical_forms(symmetries: Symmetries, rooms: Ints) -> Ints:
    forms = np.empty_like(rooms)
    mirrored = np.empty_like(rooms[0])
    for state in range(len(rooms)):
        room = rooms[state]
        if len(symmetries.opposite):
            for point in range(len(room)):
                mirrored[symmetries.opposite[point]] = room[point]
            if _fingerprint(symmetries, mirrored) < _fingerprint(symmetries, room):
                room = mirrored
        _relabel(symmetries, room, _tell_features_apart(symmetries, room), forms[state])
    return forms


@kernel
def _can_swap(symmetries: Symmetries, room: Ints, first: int, second: int) -> bool:
    if symmetries.group[first] != symmetries.group[second]:
        return False
    step = symmetries.stride[first] - symmetries.stride[second]
    for point in range(len(room)):
        gap = symmetries.columns[second, point] - symmetries.columns[first, point]
        if room[symmetries.point_at[symmetries.code[point] + gap * step]] != room[point]:
            return False
    return True


@kernel
def _mix(value: int) -> int:
    mixed = np.uint32(np.uint32(value) * np.uint32(0x9E3779B1))
    mixed = np.uint32((mixed ^ (mixed >> np.uint32(15))) * np.uint32(0x85EBCA6B))
    return int(mixed ^ (mixed >> np.uint32(13)))


@kernel
def _refine(symmetries: Symmetries, room: Ints, colour: Array) -> None:
    """Colour each point by its features' colours, then each feature by its points' colours."""
    shade = np.empty(len(room), np.uint32)
    for point in range(len(room)):
        shade[point] = 2 * room[point] + symmetries.labels[point]
    for feature in range(len(colour)):
        tint = colour[feature]
        for point in range(len(room)):
            shade[point] += tint * symmetries.columns[feature, point]
    for point in range(len(room)):
        shade[point] = _mix(shade[point])
    for feature in range(len(colour)):
        total = colour[feature]
        for point in range(len(room)):
            total = np.uint32(total + shade[point] * symmetries.columns[feature, point])
        colour[feature] = _mix(total)


@kernel
def _first_colours(symmetries: Symmetries, room: Ints) -> Array:
    colour = np.empty(len(symmetries.group), np.uint32)
    for feature in range(len(colour)):
        colour[feature] = _mix(symmetries.group[feature] + 1)
    _refine(symmetries, room, colour)
    _refine(symmetries, room, colour)
    return colour


@kernel
def _fingerprint(symmetries: Symmetries, room: Ints) -> int:
    """A number that permuting interchangeable features leaves alone."""
    total = 0
    for colour in _first_colours(symmetries, room):
        total += colour
    return total


@kernel
def _tell_features_apart(symmetries: Symmetries, room: Ints) -> Array:
    """Colours in which features tie only if swapping them changes nothing."""
    colour = _first_colours(symmetries, room)
    for _ in range(len(colour)):
        tied = -1
        for second in range(len(colour)):
            for first in range(second):
                if colour[first] == colour[second]:
                    lowest = tied < 0 or colour[first] < colour[tied]
                    if lowest and not _can_swap(symmetries, room, first, second):
                        tied = first
                    break
        if tied < 0:
            break
        colour[tied] += 1
        _refine(symmetries, room, colour)
    return colour


@kernel
def _relabel(symmetries: Symmetries, room: Ints, colour: Array, form: Ints) -> None:
    """Write the room after sorting each group's features by colour."""
    group, code = symmetries.group, np.zeros(len(room), np.int64)
    placed = np.zeros(len(colour), np.bool_)
    for place in range(len(colour)):
        best = -1
        for feature in range(len(colour)):
            free = group[feature] == group[place] and not placed[feature]
            if free and (best < 0 or colour[feature] < colour[best]):
                best = feature
        placed[best] = True
        for point in range(len(room)):
            code[point] += symmetries.columns[best, point] * symmetries.stride[place]
    for point in range(len(room)):
        form[symmetries.point_at[code[point]]] = room[point]
