"""A network on a box of inputs, by interval arithmetic as executed.

Every rounded operation is monotone in each operand, so running it on the ends of the intervals
bounds it, and on a single input the bounds meet. A box is a `Domain`; a feature with
`low > high` holds only NaN.
"""

from dataclasses import replace

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Floats, Ints
from forest_encodings.domain import Domain
from forest_encodings.evaluate import activate
from forest_encodings.kernel import kernel
from forest_encodings.network import Activation, Layer, Network


def unit_ranges(network: Network, box: Domain) -> tuple[Floats, Floats]:
    """For each hidden layer, a row of lower bounds and a row of upper bounds."""
    numbers = floats.nearest([box.low, box.high], network.cast)
    if network.masked:
        low = np.where(box.missing, np.minimum(numbers[0], 0.0), numbers[0])
        high = np.where(box.missing, np.maximum(numbers[1], 0.0), numbers[1])
        numbers = np.hstack([[low, high], [box.low > box.high, box.missing]])
    first = _layer_ranges(network.first, network.activation, numbers)
    return first, _layer_ranges(network.second, network.activation, first)


def vote_ranges(values: Floats, units: Floats, dtype: floats.FloatType) -> Floats:
    """Bounds on `value * unit` as it is voted; no bounds where it may be NaN."""
    with np.errstate(all="ignore"):
        ends = floats.nearest(values * units, dtype)
    return np.where(np.isnan(ends).any(axis=0), [[-np.inf], [np.inf]], np.sort(ends, axis=0))


def halves(box: Domain, feature: int, cut: float | None) -> tuple[Domain, Domain]:
    """The parts at or below the cut and above it; without a cut, the numbers and NaN."""

    def part(low: float, high: float, missing: bool) -> Domain:
        lows, highs, missings = box.low.copy(), box.high.copy(), box.missing.copy()
        lows[feature], highs[feature], missings[feature] = low, high, missing
        return replace(box, low=lows, high=highs, missing=missings)

    low, high = box.low[feature], box.high[feature]
    if cut is None:
        return part(low, high, False), part(np.inf, -np.inf, True)
    following = box.member_after(np.array(feature), np.array(cut))
    return part(low, cut, False), part(float(following), high, False)


def halving_cut(box: Domain, features: Ints) -> tuple[int, float | None] | None:
    """How to halve the box along one of these features; None if each is down to one value."""
    low, high = box.low[features], box.high[features]
    mixed = box.missing[features] & (low <= high)
    if mixed.any():
        return int(features[mixed.argmax()]), None
    if not np.any(low < high):
        return None
    low_key, high_key = floats.to_key(low, box.dtype), floats.to_key(high, box.dtype)
    widest = np.where(low < high, (high_key >> 1) - (low_key >> 1), -1).argmax()
    middle = floats.from_key(floats.middle_key(low_key, high_key), box.dtype)
    return int(features[widest]), float(box.member_at_or_below(features, middle)[widest])


@kernel
def _layer_ranges(layer: Layer, activation: Activation, below: Floats) -> Floats:
    ranges = np.empty((2, len(layer.bias)))
    for unit in range(len(layer.bias)):
        low = high = layer.bias[unit]
        undefined = False
        for entry in range(layer.start[unit], layer.start[unit + 1]):
            one = layer.weight[entry] * below[0, layer.source[entry]]
            other = layer.weight[entry] * below[1, layer.source[entry]]
            # The sum is NaN if infinities of both signs meet.
            undefined |= np.isnan(low + one + other) or np.isnan(high + one + other)
            low, high = low + min(one, other), high + max(one, other)
        one, other = activate(activation, low), activate(activation, high)
        least, most = min(one, other), max(one, other)
        for bend in activation.breakpoints:
            if low < bend <= high:
                one, other = (
                    activate(activation, np.nextafter(bend, low)),
                    activate(activation, bend),
                )
                least, most = min(least, one, other), max(most, one, other)
        ranges[0, unit], ranges[1, unit] = (-np.inf, np.inf) if undefined else (least, most)
    return ranges
