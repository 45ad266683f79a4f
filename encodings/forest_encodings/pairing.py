"""Pairing equal items of two lists. A hash finds candidates, and a comparison confirms them."""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Bools, Ints
from forest_encodings.kernel import kernel, lean_kernel
from forest_encodings.readout import Votes

NONE = -1
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Items(NamedTuple):
    """Item `i` has the shape `words[start[i]:start[i + 1]]`, and row `i` of the votes."""

    start: Ints
    words: Ints
    votes: Votes
    eligible: Bools


def pair_items(left: Items, right: Items) -> tuple[Ints, Bools]:
    """For each left item a right item of equal shape or `NONE`, and whether their votes agree too.

    Items with equal votes go together first, and otherwise the order is kept.
    """
    partner = np.full(len(left.eligible), NONE)
    free = right.eligible.copy()
    _pair_in_place(left, right, partner, free, True)
    if free.any():
        _pair_by_hash(left, right, partner, free, True)
    same_votes = partner != NONE
    if free.any():
        _pair_by_hash(left, right, partner, free, False)
    return partner, same_votes


@lean_kernel
def same_votes(left: Votes, row: int, right: Votes, other: int) -> bool:
    size = left.start[row + 1] - left.start[row]
    if size != right.start[other + 1] - right.start[other]:
        return False
    for step in range(size):
        mine, theirs = left.start[row] + step, right.start[other] + step
        if left.score[mine] != right.score[theirs] or left.value[mine] != right.value[theirs]:
            return False
    return True


@lean_kernel
def _equal(left: Items, item: int, right: Items, other: int, with_votes: bool) -> bool:
    size = left.start[item + 1] - left.start[item]
    if size != right.start[other + 1] - right.start[other]:
        return False
    mine, theirs, equal = left.start[item], right.start[other], True
    for step in range(size):
        equal &= left.words[mine + step] == right.words[theirs + step]
    return equal and (not with_votes or same_votes(left.votes, item, right.votes, other))


@lean_kernel
def _bucket(items: Items, item: int, with_votes: bool, n_buckets: int) -> int:
    code = np.uint64(1)
    for entry in range(items.start[item], items.start[item + 1]):
        code = (code ^ (code >> np.uint64(29)) ^ np.uint64(items.words[entry])) * _MIX
    if with_votes:
        for entry in range(items.votes.start[item], items.votes.start[item + 1]):
            bits = np.float64(items.votes.value[entry]).view(np.uint64)
            code = (code ^ (code >> np.uint64(29)) ^ bits) * _MIX
            code = (code ^ (code >> np.uint64(29)) ^ np.uint64(items.votes.score[entry])) * _MIX
    return int((code >> np.uint64(32)) % np.uint64(n_buckets))


@lean_kernel
def _pair_in_place(left: Items, right: Items, partner: Ints, free: Bools, with_votes: bool) -> None:
    for item in range(min(len(partner), len(free))):
        if left.eligible[item] and free[item] and _equal(left, item, right, item, with_votes):
            partner[item], free[item] = item, False


@kernel
def _pair_by_hash(left: Items, right: Items, partner: Ints, free: Bools, with_votes: bool) -> None:
    head, following = np.full(2 * len(free) + 1, NONE), np.full(len(free), NONE)
    for other in range(len(free) - 1, -1, -1):
        if free[other]:
            bucket = _bucket(right, other, with_votes, len(head))
            following[other], head[bucket] = head[bucket], other
    for item in range(len(partner)):
        if partner[item] != NONE or not left.eligible[item]:
            continue
        bucket = _bucket(left, item, with_votes, len(head))
        previous, other = NONE, head[bucket]
        while other != NONE and not _equal(left, item, right, other, with_votes):
            previous, other = other, following[other]
        if other != NONE:
            partner[item], free[other] = other, False
            if previous == NONE:
                head[bucket] = following[other]
            else:
                following[previous] = following[other]
