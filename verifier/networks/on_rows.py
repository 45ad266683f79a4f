"""Theorem 2: on a finite set S, any piecewise-linear g with different end slopes serves.

Far from its breakpoints, `g(z + 1) - g(z)` is one end slope or the other, so a pair of units
makes a step. Each threshold moves to the middle of its gap in S and is scaled until all of S is
far out. In floating point such steps are slightly noisy, so the result is checked as executed.
"""

from dataclasses import replace

import numpy as np

from forest_encodings import evaluate
from forest_encodings.arrays import Floats, Ints, row_of_each_entry, starts_of, take_rows
from forest_encodings.errors import InputError
from forest_encodings.forest import Forest
from forest_encodings.network import Activation, Layer, Network
from forest_encodings.readout import Votes
from verifier.networks.build import first_layer, heaviside_network, interleave

_REPAIR_ROUNDS = 5


def network_on_rows(forest: Forest, activation: Activation, rows: Floats, masked: bool) -> Network:
    """A network with this activation that gives the forest's labels on `rows`."""
    steps = heaviside_network(forest, masked)
    reach = 2.0 ** np.ceil(np.log2(np.abs(activation.breakpoints).max() + 2))
    first = _in_pairs(_first_layer_off_rows(forest, steps, rows, reach))
    network = _imitate(steps, first, activation, reach)
    if forest.readout.classes is None:
        return network
    scores = evaluate.scores(forest, rows)
    wanted = evaluate.winners(forest.readout, scores)
    noise = np.abs(evaluate.scores(network, rows) - scores)[np.isfinite(scores)].max()
    if forest.readout.cut is None and np.isfinite(noise):
        # Noise must not break ties, so each class starts a little behind the one before.
        lag = 4 * noise * forest.readout.divisor * np.arange(scores.shape[1])
        steps = replace(steps, readout=replace(steps.readout, start=steps.readout.start - lag))
    for _ in range(_REPAIR_ROUNDS):
        network = _imitate(steps, first, activation, reach)
        wrong = evaluate.winners(network.readout, evaluate.scores(network, rows)) != wanted
        if not wrong.any():
            return network
        steps = _with_casting_votes(steps, forest, rows[wrong], wanted[wrong])
    raise InputError(
        "the rows mix values too close together and too far apart for this activation to be "
        "exact in float64; use --activation relu or heaviside"
    )


def _first_layer_off_rows(forest: Forest, steps: Network, rows: Floats, reach: float) -> Layer:
    """The Heaviside first layer, changed so that `|z| >= reach` on every row."""
    layer = steps.first
    feature, varies = layer.source[layer.start[:-1]], layer.weight[layer.start[:-1]] != 0
    below, above = np.full((2, len(feature)), np.nan)
    for column in np.unique(feature):
        values = np.unique(rows[:, column])
        padded = np.r_[np.nan, values, np.nan]
        units = np.flatnonzero(feature == column)
        count = np.searchsorted(values, layer.bias[units], side="right")
        below[units], above[units] = padded[count], padded[count + 1]
    always_on = np.where(varies, ~np.isnan(below), layer.bias >= 0)
    splits = varies & ~np.isnan(below + above)
    with np.errstate(all="ignore"):
        scale = 2.0 ** np.ceil(np.log2(4 * reach / (above - below)))
        middle = scale * (below / 2 + above / 2)
    bias = np.where(splits, middle, np.where(always_on, reach, -reach))
    on_for_nan = layer.weight[1::2] > 0 if steps.masked else None
    return first_layer(forest, feature, np.where(splits, -scale, 0.0), bias, on_for_nan, reach)


def _imitate(steps: Network, first: Layer, activation: Activation, reach: float) -> Network:
    """Replace each step `H(z)` by `(g(z + 1) - g(z) - left slope) / (right - left slope)`."""
    left, span = activation.slope[0], activation.slope[-1] - activation.slope[0]
    layer, votes, readout = steps.second, steps.votes, steps.readout
    scale = 4 * reach  # a leaf's z is at least 1/2 from zero
    weight = scale * layer.weight / span
    total = np.bincount(row_of_each_entry(layer.start), weight, len(layer.bias))
    second = Layer(
        2 * layer.start,
        interleave(2 * layer.source, 2 * layer.source + 1),
        interleave(weight, -weight),
        scale * layer.bias - left * total,
    )
    doubled = votes.take(np.repeat(np.arange(len(layer.bias)), 2))
    sign = 1 - 2 * (row_of_each_entry(doubled.start) & 1)
    start = readout.start - left / span * np.bincount(votes.score, votes.value, readout.n_scores)
    return replace(
        steps,
        first=first,
        second=_in_pairs(second),
        votes=doubled._replace(value=sign * doubled.value / span),
        activation=activation,
        readout=replace(readout, start=start, dtype="float64"),
    )


def _in_pairs(layer: Layer) -> Layer:
    """Units `z + 1` and `z` for each unit `z`."""
    doubled = layer.take(np.repeat(np.arange(len(layer.bias)), 2))
    return doubled._replace(bias=interleave(layer.bias + 1, layer.bias))


def _with_casting_votes(steps: Network, forest: Forest, rows: Floats, wanted: Ints) -> Network:
    """Add a unit for each row's combination of leaves, which votes for the forest's label.

    These rows are near ties that the forest itself settles by rounding.
    """
    leaves, kept = np.unique(evaluate.reached_leaves(forest, rows), axis=0, return_index=True)
    units = np.searchsorted(forest.leaves, leaves)
    layer, votes = steps.second, steps.votes
    paths, entries = take_rows(layer.start, units.ravel())
    second = Layer(
        np.r_[layer.start, layer.start[-1] + paths[forest.n_trees :: forest.n_trees]],
        np.r_[layer.source, layer.source[entries]],
        np.r_[layer.weight, layer.weight[entries]],
        np.r_[layer.bias, (layer.bias[units] - 0.5).sum(axis=1) + 0.5],
    )
    if forest.readout.cut is None:
        score, value = wanted[kept], np.ones(len(kept))
    else:
        score, value = np.zeros_like(kept), 2.0 * wanted[kept] - 1
    start = starts_of(np.r_[np.diff(votes.start), np.ones(len(kept), np.int64)])
    votes = Votes(start, np.r_[votes.score, score].astype(np.int32), np.r_[votes.value, value])
    return replace(steps, second=second, votes=votes)
