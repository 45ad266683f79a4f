"""The depth-3 networks of a forest (Kumano and Akutsu, lemma 1 and theorem 3).

Layer 1 holds the tests, layer 2 has a unit per leaf, and the output layer holds the leaves' votes.
"""

from dataclasses import replace

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    row_of_each_entry,
    starts_of,
    take_rows,
)
from forest_encodings.forest import LEAF, Forest, Trees
from forest_encodings.network import HEAVISIDE, RELU, Activation, Layer, Network
from forest_encodings.single_cuts import with_single_cuts
from verifier.networks.paths import Branches, sum_along_paths

_HUGE = floats.largest("float64")


def heaviside_network(forest: Forest, masked: bool) -> Network:
    """A unit `H(cut - x)` per cut. A leaf's unit is `H(branches taken - depth + 1/2)`."""
    trees = _with_a_cut_in_every_test(forest.trees)
    node = row_of_each_entry(trees.cut_start)
    position = np.arange(len(node)) - trees.cut_start[node]
    constant = _is_constant(trees.cuts, forest)
    bias = np.where(constant, np.sign(trees.cuts), trees.cuts)
    on_for_nan = trees.nan_left[node] | (position > 0)
    weight = np.where(constant, 0.0, -1.0)
    first = first_layer(forest, trees.feature[node], weight, bias, on_for_nan if masked else None)

    # "Goes left" is the alternating sum of the test's units, plus 1 if their count is even.
    both_branches = np.repeat(np.arange(len(trees.feature)), 2)
    start, unit = take_rows(trees.cut_start, both_branches)
    is_right = np.arange(len(both_branches)) & 1
    signs = 1.0 - 2 * ((position[unit] + is_right[row_of_each_entry(start)]) & 1)
    biases = -1.0 * ((np.diff(start) + is_right) & 1)
    second = sum_along_paths(trees, Branches(start, unit, signs, biases), 0.5)
    return _network(forest, first, second, HEAVISIDE, masked)


def relu_network(forest: Forest, masked: bool) -> Network:
    """A form that is exact in floating point, unlike the paper's `relu(z + 1) - relu(z)`.

    For a cut between neighbouring floats `lo < hi`, layer 1 has `relu(x - lo)` and `relu(hi - x)`.
    Each is 0 on one side and at least `hi - lo` on the other. A leaf's unit is
    `relu(1 - sum(v / (hi - lo)))` over the units `v` that are positive when a test on its path
    fails. All terms have one sign, so it is exactly 1 or 0.
    """
    forest = with_single_cuts(forest)
    trees = _with_a_cut_in_every_test(forest.trees)
    inner = trees.feature != LEAF
    constant = _is_constant(trees.cuts, forest)
    lo = np.where(constant, 0.0, trees.cuts)
    hi = floats.after(lo, forest.accepts.dtype)
    gap = np.where(constant, 1.0, hi - lo)
    # Next to a float64 zero, 1 / gap overflows, so layer 1 takes part of the factor.
    scale = np.where(gap < 2.0**-1000, 2.0**500, 1.0)
    weight = np.where(constant, 0.0, scale)
    above = np.where(constant, trees.cuts < 0, -lo * scale)
    below = np.where(constant, trees.cuts > 0, hi * scale)
    nan_left = trees.nan_left[inner]
    first = first_layer(
        forest,
        np.repeat(trees.feature[inner], 2),
        interleave(weight, -weight),
        interleave(above, below),
        interleave(~nan_left, nan_left) if masked else None,
    )
    start = starts_of(np.repeat(inner, 2))
    penalty = np.repeat(-1 / (gap * scale), 2)
    branches = Branches(start, np.arange(start[-1]), penalty, np.zeros(len(start) - 1))
    return _network(forest, first, sum_along_paths(trees, branches, 1.0), RELU, masked)


def first_layer(
    forest: Forest,
    feature: Ints,
    weight: Floats,
    bias: Floats,
    on_for_nan: Bools | None,
    reach: float = 1.0,
) -> Layer:
    """Units of one feature each. A mask weight puts NaN `reach` or more to its side of 0."""
    if on_for_nan is None:
        return Layer(np.arange(len(bias) + 1), feature.astype(np.int32), weight, bias)
    with np.errstate(over="ignore"):
        push = np.minimum(2 * (np.abs(bias) + reach), _HUGE)
    source = interleave(feature, feature + forest.accepts.n_features).astype(np.int32)
    weights = interleave(weight, np.where(on_for_nan, push, -push))
    return Layer(2 * np.arange(len(bias) + 1), source, weights, bias)


def interleave(even: Array, odd: Array) -> Array:
    return np.column_stack([even, odd]).ravel()


def _is_constant(cuts: Floats, forest: Forest) -> Bools:
    return np.asarray((cuts == -np.inf) | (cuts >= floats.largest(forest.accepts.dtype)))


def _with_a_cut_in_every_test(trees: Trees) -> Trees:
    """A test of NaN alone has no cut, but needs a unit."""
    sizes = np.diff(trees.cut_start)
    bare = (sizes == 0) & (trees.feature != LEAF)
    if not bare.any():
        return trees
    cuts = np.insert(trees.cuts, trees.cut_start[:-1][bare], np.inf)
    return trees._replace(cut_start=starts_of(sizes + bare), cuts=cuts)


def _network(
    forest: Forest, first: Layer, second: Layer, activation: Activation, masked: bool
) -> Network:
    readout = replace(forest.readout, ordered=True, skips_absent=False, slack=0.0, squash="")
    votes, n_features, cast = forest.leaf_votes, forest.accepts.n_features, forest.accepts.dtype
    return Network(
        first, second, votes, activation, readout, n_features, cast, masked, forest.feature_names
    )
