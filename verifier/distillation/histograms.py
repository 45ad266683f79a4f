"""Greedy entropy splits on coded rows.

A histogram has a line per class and a column per slot, and counts the rows that go right there.
It is additive, so only the smaller child of a split is counted and the other is a difference.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Floats, Ints
from forest_encodings.forest import LEAF
from forest_encodings.kernel import kernel
from verifier.distillation.bins import Slots


class Sample(NamedTuple):
    """Rows that the teacher has labelled."""

    slots: Slots
    codes: Array
    labels: Ints
    n_classes: int
    #: `n log n` for every count that can occur.
    n_log_n: Floats


class Branch(NamedTuple):
    """A tree over slots. The children of node `i` are `child[i]` and `child[i] + 1`."""

    slot: Ints
    child: Ints
    counts: Ints


@kernel
def count(sample: Sample, rows: Ints, histogram: Ints, totals: Ints) -> None:
    """Fill in the histogram of these rows, and their number in each class."""
    flag_bytes, scale_start = sample.slots.flag_bytes, sample.slots.scale_start
    histogram[:] = 0
    totals[:] = 0
    for row in rows:
        label = sample.labels[row]
        codes, line = sample.codes[row], histogram[label]
        totals[label] += 1
        for bit in range(8):
            flags = line[bit * flag_bytes : (bit + 1) * flag_bytes]
            for byte in range(flag_bytes):
                flags[byte] += (codes[byte] >> bit) & 1
        for scale in range(len(scale_start) - 1):
            line[np.uint64(scale_start[scale] + codes[np.uint64(flag_bytes + scale)])] += 1
    for label in range(len(totals)):
        for scale in range(len(scale_start) - 1 if totals[label] else 0):
            levels, above = histogram[label, scale_start[scale] : scale_start[scale + 1]], 0
            for level in range(len(levels) - 1, -1, -1):
                above += levels[level]
                levels[level] = above


@kernel
def entropies(sample: Sample, histogram: Ints, totals: Ints) -> Floats:
    """Per slot, the entropy of the labels on both sides, or infinity if one side is empty."""
    n_log_n, n_rows = sample.n_log_n, totals.sum()
    entropy, n_right = np.zeros(histogram.shape[1]), np.zeros(histogram.shape[1], np.int64)
    for label in range(len(totals)):
        line, total = histogram[label], totals[label]
        for slot in range(len(line) if total else 0):
            entropy[slot] -= n_log_n[np.uint64(line[slot])] + n_log_n[np.uint64(total - line[slot])]
            n_right[slot] += line[slot]
    for slot, right in enumerate(n_right):
        sides = n_log_n[np.uint64(right)] + n_log_n[np.uint64(n_rows - right)]
        entropy[slot] += sides if 0 < right < n_rows else np.inf
    return entropy


@kernel
def partition(sample: Sample, rows: Ints, slot: int) -> int:
    """Move the rows that go left to the front, keeping their order, and count them."""
    slots, codes = sample.slots, sample.codes
    byte, mask, level = slots.byte[slot], slots.mask[slot], slots.level[slot]
    right = np.empty_like(rows)
    n_left = n_right = 0
    for position in range(len(rows)):
        row = rows[position]
        goes_right = codes[row, byte] & mask >= level
        rows[n_left] = right[n_right] = row  # writing both spares an unpredictable branch
        n_left += not goes_right
        n_right += goes_right
    for position in range(n_right):
        rows[n_left + position] = right[position]
    return n_left


@kernel
def grow_greedily(sample: Sample, rows: Ints, tolerated: float) -> Branch:
    """Split until no leaf mislabels more than `tolerated` rows. Reorders `rows`."""
    capacity = 2 * len(rows)
    slot, child = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    counts = np.empty((capacity, sample.n_classes), np.int32)
    # The smaller child goes first, so few nodes ever wait. Each has its histogram at its place.
    waiting = [(0, 0, len(rows))]
    n_slots = len(sample.slots.cut)
    histograms = np.empty((int(np.log2(len(rows))) + 2, sample.n_classes, n_slots), np.int32)
    count(sample, rows, histograms[0], counts[0])
    n_nodes = 1
    while waiting:
        node, first, end = waiting.pop()
        histogram = histograms[len(waiting)]
        slot[node] = child[node] = LEAF
        if end - first - counts[node].max() <= tolerated:
            continue
        entropy = entropies(sample, histogram, counts[node])
        best = int(entropy.argmin())
        if entropy[best] == np.inf:
            continue
        slot[node], child[node] = best, n_nodes
        middle = first + partition(sample, rows[first:end], best)
        small, large = (n_nodes, first, middle), (n_nodes + 1, middle, end)
        if middle - first > end - middle:
            small, large = large, small
        n_nodes += 2
        part = histograms[len(waiting) + 1]
        count(sample, rows[small[1] : small[2]], part, counts[small[0]])
        for label in range(sample.n_classes):
            counts[large[0], label] = counts[node, label] - counts[small[0], label]
            for column in range(n_slots if counts[small[0], label] else 0):
                histogram[label, column] -= part[label, column]
        waiting.append(large)
        waiting.append(small)
    return Branch(slot[:n_nodes].copy(), child[:n_nodes].copy(), counts[:n_nodes].copy())


@kernel
def pruned_cost(branch: Branch, price: float) -> float:
    """The least that any pruning of the branch costs, in errors plus `price` for each leaf."""
    cost = np.empty(len(branch.child))
    for node in range(len(cost) - 1, -1, -1):
        cost[node] = branch.counts[node].sum() - branch.counts[node].max() + price
        child = branch.child[node]
        if child != LEAF:
            cost[node] = min(cost[node], cost[child] + cost[child + 1])
    return float(cost[0])
