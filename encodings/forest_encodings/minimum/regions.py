"""Every set of points that a node of a tree can hold, and how each one splits.

On the 0/1 cube these are the 3^n subcubes. Listing them by their points serves numeric features
too, and merges subcubes that hold the same points. A table with too many gets none.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Bools, Ints, take_rows
from forest_encodings.kernel import kernel
from forest_encodings.minimum.problem import Problem

MAX_REGIONS = 200_000
_MAX_TESTS = 2_000
_MAX_SPLITS = 2_000_000
# Steps and rows of one pass of the dynamic program over tree sizes.
_MAX_STEPS = 200_000_000
_MAX_ROWS = 3_000_000

FEATURE, THRESHOLD, LEFT, RIGHT = range(4)


class Regions(NamedTuple):
    """Regions in ascending size: region `p` is point `p` alone, and the last holds all points.

    Region `r` owns the rows `start[r]:start[r + 1]` of `splits`, whose columns are FEATURE,
    THRESHOLD, LEFT and RIGHT. Of tests that divide it alike, the first stands for all. A region
    of one class keeps a single split, for sums over its points: no small tree divides it.
    """

    #: A row of 64-bit words per region, with a bit per point.
    members: Array
    start: Ints
    splits: Ints
    #: The fewest tests that lead to the region.
    depth: Ints
    #: The leaves of the smallest tree that makes no error on the region.
    exact: Ints


def list_regions(problem: Problem) -> Regions | None:
    """The regions, or None if they are too many to work with."""
    if problem.n_thresholds.sum() > _MAX_TESTS:
        return None
    tests = np.array([(f, t) for f, count in enumerate(problem.n_thresholds) for t in range(count)])
    goes_right = pack(tests[:, 1:] < problem.ranks[:, tests[:, 0]].T)
    classes = pack(problem.labels == np.arange(problem.n_classes)[:, None])
    capacity = min(MAX_REGIONS, 2**problem.n_points, 3 ** len(tests))
    members, start, found, depth = _discover(goes_right, classes, capacity)
    if len(members) == 0:
        return None
    order = np.argsort(np.bitwise_count(members).sum(axis=1), kind="stable")
    singles = order[: problem.n_points].copy()
    order[unpack(members[singles], problem.n_points).argmax(axis=1)] = singles
    start, entries = take_rows(start, order)
    found = found[entries]
    splits = np.c_[tests[found[:, 0]], np.argsort(order)[found[:, 1:]]].astype(np.int32)
    everywhere = np.ones((problem.n_points, 1), np.bool_)
    exact = fewest_leaves(start, splits, problem.labels, everywhere)[:, 0].astype(np.int64)
    if exact[splits[:, LEFT]] @ exact[splits[:, RIGHT]] > _MAX_STEPS or exact.sum() > _MAX_ROWS:
        return None
    return Regions(members[order], start, splits, depth[order], exact)


def pack(flags: Bools) -> Array:
    """Rows of flags as rows of 64-bit words."""
    padded = np.pad(flags, ((0, 0), (0, -flags.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.uint64)


def unpack(words: Array, length: int) -> Bools:
    return np.unpackbits(words.view(np.uint8), axis=1, count=length, bitorder="little").view(bool)


@kernel
def fewest_leaves(start: Ints, splits: Ints, labels: Ints, needed: Bools) -> Ints:
    """By region and lane, the leaves of the smallest tree that is right on the needed points.

    `needed` has a column, or lane, per question. Lanes run side by side in vector registers.
    """
    n_points, lanes = needed.shape
    leaves = np.ones((len(start) - 1, lanes), np.int16)
    lowest, highest = np.empty_like(leaves), np.empty_like(leaves)  # labels of needed points
    for point in range(n_points):
        for lane in range(lanes):
            lowest[point, lane] = labels[point] if needed[point, lane] else n_points
            highest[point, lane] = labels[point] if needed[point, lane] else 0
    for region in range(n_points, len(leaves)):
        left, right = splits[start[region], LEFT], splits[start[region], RIGHT]
        for lane in range(lanes):
            lowest[region, lane] = min(lowest[left, lane], lowest[right, lane])
        for lane in range(lanes):
            highest[region, lane] = max(highest[left, lane], highest[right, lane])
        for lane in range(lanes):
            leaves[region, lane] = n_points if lowest[region, lane] < highest[region, lane] else 1
        for split in range(start[region], start[region + 1]):
            left, right = splits[split, LEFT], splits[split, RIGHT]
            for lane in range(lanes):
                both = np.int16(leaves[left, lane] + leaves[right, lane])
                leaves[region, lane] = min(leaves[region, lane], both)
    return leaves


@kernel
def hash_words(words: Array, seed: int) -> int:
    mixed = np.uint64(seed) * np.uint64(0xD6E8FEB86659FD93)
    for word in words:
        mixed = (mixed ^ word) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return int(np.int64(mixed >> np.uint64(1)))


@kernel
def same_words(first: Array, second: Array) -> bool:
    differences = np.uint64(0)
    for word in range(len(first)):
        differences |= first[word] ^ second[word]
    return bool(differences == 0)


@kernel
def _discover(goes_right: Array, classes: Array, capacity: int) -> tuple[Array, Ints, Ints, Ints]:
    """Breadth first: members, starts, (test, left, right) rows and depths. Empty past a limit."""
    n_words = classes.shape[1]
    members = np.zeros((capacity + 2, n_words), np.uint64)
    start, depth = np.zeros(capacity + 3, np.int64), np.zeros(capacity + 2, np.int64)
    last_parent = np.full(capacity + 2, -1, np.int64)
    splits = np.empty((min(_MAX_SPLITS, capacity * len(goes_right)), 3), np.int32)
    slots = np.full(4 * capacity + 8, -1, np.int32)
    for label in range(len(classes)):
        for word in range(n_words):
            members[0, word] |= classes[label, word]
    region, n_regions, n_splits = 0, 1, 0
    while region < n_regions:
        pure = False
        for label in range(len(classes)):
            pure |= not _straddles(members[region], classes[label]) and _meets(
                members[region], classes[label]
            )
        for test in range(len(goes_right)):
            if not _straddles(members[region], goes_right[test]):
                continue
            if n_regions > capacity or n_splits == len(splits):
                return members[:0], start, splits, depth
            splits[n_splits, 0] = test
            for side in range(2):
                for word in range(n_words):
                    mask = goes_right[test, word] if side else ~goes_right[test, word]
                    members[n_regions, word] = members[region, word] & mask
                child = _intern(members, n_regions, slots)
                splits[n_splits, 1 + side] = child
                if child == n_regions:
                    depth[child] = depth[region] + 1
                    n_regions += 1
            left, right = splits[n_splits, 1], splits[n_splits, 2]
            if last_parent[left] != region:
                last_parent[left] = last_parent[right] = region
                n_splits += 1
            if pure:
                break
        region += 1
        start[region] = n_splits
    return members[:n_regions], start[: n_regions + 1], splits[:n_splits], depth[:n_regions]


@kernel
def _meets(points: Array, others: Array) -> bool:
    shared = np.uint64(0)
    for word in range(len(points)):
        shared |= points[word] & others[word]
    return bool(shared != 0)


@kernel
def _straddles(points: Array, others: Array) -> bool:
    outside = np.uint64(0)
    for word in range(len(points)):
        outside |= points[word] & ~others[word]
    return bool(outside != 0) and _meets(points, others)


@kernel
def _intern(members: Array, new: int, slots: Ints) -> int:
    """The first region with the same points as region `new`, which may be itself."""
    slot = hash_words(members[new], 0) % len(slots)
    while slots[slot] >= 0 and not same_words(members[slots[slot]], members[new]):
        slot = (slot + 1) % len(slots)
    if slots[slot] < 0:
        slots[slot] = new
    return int(slots[slot])
