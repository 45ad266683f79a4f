"""Each library's tests, written as cuts.

In these functions a NaN cut lies below every number, -inf too. `with_cuts` removes it by swapping
the node's children, so -inf always goes left, and equal tests look alike whatever their origin.
"""

import numpy as np
from numpy.typing import ArrayLike

from forest_encodings import floats
from forest_encodings.arrays import Bools, Floats, Ints, row_of_each_entry, starts_of
from forest_encodings.floats import FloatType
from forest_encodings.forest import LEAF, Forest, Nodes


def stack_trees(
    sizes: Ints, left: Ints, right: Ints, feature: Ints, nan_left: Bools, cuts: Floats
) -> Nodes:
    """Trees that lie one after another, each numbered from 0, with one `x <= cut` per node."""
    roots = starts_of(sizes)[:-1]
    base, size = np.repeat(roots, sizes), np.repeat(sizes, sizes)
    leaf, out_of_range = left == LEAF, len(base)

    def placed(child: Ints) -> Ints:
        inside = np.where((child >= 0) & (child < size), child + base, out_of_range)
        return np.where(leaf, LEAF, inside)

    node_id = np.arange(len(base)) - base
    return Nodes(roots, placed(left), placed(right), feature, nan_left, cuts, node_id)


def nodes_of(forest: Forest) -> Nodes:
    trees = forest.trees
    left = np.where(trees.feature == LEAF, LEAF, np.arange(forest.n_nodes) + 1)
    tests = trees.feature, trees.nan_left, trees.cuts
    return Nodes(trees.root[:-1], left, trees.right, *tests, forest.node_id, trees.cut_start)


def join_nodes(parts: list[Nodes]) -> tuple[Nodes, Ints]:
    """The trees of all parts, and the new number of each part's first node."""
    first = starts_of([len(part.left) for part in parts])
    moved = [
        part._replace(
            roots=part.roots + base,
            left=np.where(part.left == LEAF, LEAF, part.left + base),
            right=np.where(part.left == LEAF, LEAF, part.right + base),
            cut_start=np.bincount(cut_owners(part), minlength=len(part.left)),
        )
        for part, base in zip(parts, first, strict=False)
    ]
    joined = Nodes(*(np.concatenate(field) for field in zip(*moved, strict=True)))
    return joined._replace(cut_start=starts_of(np.asarray(joined.cut_start))), first


def cut_owners(nodes: Nodes) -> Ints:
    if nodes.cut_start is None:
        return np.arange(len(nodes.left))
    return row_of_each_entry(nodes.cut_start)


def below(values: ArrayLike, dtype: FloatType) -> Floats:
    """The cuts of `x < value`."""
    return np.where(np.asarray(values) == -np.inf, np.nan, floats.before(values, dtype))


def sends_left(nodes: Nodes, values: Floats) -> Bools:
    """Where each node sends its own entry of `values`."""
    owner = cut_owners(nodes)
    passed = np.bincount(owner[~(nodes.cuts >= values[owner])], minlength=len(values))
    return np.where(np.isnan(values), nodes.nan_left, passed % 2 == 0)


def with_cuts(nodes: Nodes, owner: Ints, cuts: Floats) -> Nodes:
    """The nodes with these cuts, given in any order. Equal cuts of one node cancel in pairs."""
    inner = nodes.left[owner] != LEAF
    swapped = np.bincount(owner[inner & np.isnan(cuts)], minlength=len(nodes.left)) % 2 == 1
    kept = inner & ~np.isnan(cuts)
    owner, cuts = owner[kept], cuts[kept]
    if np.any(owner[1:] <= owner[:-1]):
        order = np.lexsort((cuts, owner))
        owner, cuts = owner[order], cuts[order]
        runs = np.flatnonzero(np.r_[True, (owner[1:] != owner[:-1]) | (cuts[1:] != cuts[:-1])])
        odd = runs[np.diff(runs, append=len(cuts)) % 2 == 1]
        owner, cuts = owner[odd], cuts[odd]
    return nodes._replace(
        left=np.where(swapped, nodes.right, nodes.left),
        right=np.where(swapped, nodes.left, nodes.right),
        nan_left=nodes.nan_left ^ swapped,
        cuts=cuts,
        cut_start=starts_of(np.bincount(owner, minlength=len(nodes.left))),
    )


def with_sets(
    nodes: Nodes,
    chosen: Bools,
    members_left: Bools | bool,
    ranges: tuple[Ints, Floats, Floats],
    dtype: FloatType,
) -> Nodes:
    """Make the chosen nodes test membership in `ranges`: (node, low, high), closed and disjoint."""
    old_owner = cut_owners(nodes)
    kept = ~chosen[old_owner]
    owner, low, high = ranges
    swapped = np.flatnonzero(chosen & members_left)
    owners = old_owner[kept], owner, owner, swapped
    cuts = nodes.cuts[kept], below(low, dtype), high, np.full(len(swapped), np.nan)
    return with_cuts(nodes, np.concatenate(owners), np.concatenate(cuts))


def with_range_sent(
    nodes: Nodes, chosen: Bools, ends: tuple[ArrayLike, ArrayLike], left: Bools, dtype: FloatType
) -> Nodes:
    """Make the chosen nodes send the closed range between `ends` to one side."""
    low, high = (np.broadcast_to(np.asarray(end, np.float64), chosen.shape) for end in ends)
    owner, under = cut_owners(nodes), below(low, dtype)
    early = np.isnan(nodes.cuts) | (nodes.cuts < under[owner])
    late = nodes.cuts > high[owner]

    def left_after(passed: Bools) -> Bools:
        return np.asarray(np.bincount(owner[passed], minlength=len(chosen)) % 2 == 0)

    entering = np.flatnonzero(chosen & (left_after(early) != left))
    leaving = np.flatnonzero(chosen & (left_after(~late) != left))
    kept = ~chosen[owner] | early | late
    owners = owner[kept], entering, leaving
    cuts = nodes.cuts[kept], under[entering], high[leaving]
    return with_cuts(nodes, np.concatenate(owners), np.concatenate(cuts))


def truncating_to(members: Ints, dtype: FloatType) -> tuple[Floats, Floats]:
    """The ends of the range of floats that truncation toward zero takes to each whole number."""
    whole = members.astype(np.float64)
    low = np.where(whole > 0, whole, floats.after(whole - 1, dtype))
    return low, np.where(whole < 0, whole, floats.before(whole + 1, dtype))


def set_bits(words: Ints) -> Ints:
    """The positions of the ones in a run of 32-bit words, lowest bit first."""
    octets = np.ascontiguousarray(words, dtype="<u4").view(np.uint8)
    return np.flatnonzero(np.unpackbits(octets, bitorder="little"))
