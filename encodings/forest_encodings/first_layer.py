"""A network's first layer as tests, read from its weights alone.

Rounding is monotone, so a unit of one feature switches at most once along that feature, as
executed. The switch is found by running the unit's own arithmetic.
"""

from typing import NamedTuple

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Bools, Floats, Ints, starts_of
from forest_encodings.cells import Tests
from forest_encodings.forest import LEAF
from forest_encodings.kernel import kernel
from forest_encodings.network import HEAVISIDE, RELU, Layer, Network


class Switches(NamedTuple):
    #: A unit is positive on the inputs that its test sends right. `LEAF` marks a unit that is no
    #: such test: it reads several features, or the activation is not Heaviside or ReLU.
    tests: Tests
    #: Before the activation: a lower bound where the unit is on, and whether it never overflows.
    least: Floats
    finite: Bools


def switches_of(network: Network, dtype: floats.FloatType) -> Switches:
    """The tests, on inputs of type `dtype`."""
    feature, weight, at_nan = _single_features(network.first, network.n_features)
    heaviside = network.activation.same_as(HEAVISIDE)
    if not (heaviside or network.activation.same_as(RELU)):
        feature[:] = LEAF
    bias, cast, limit = network.first.bias, network.cast, floats.largest(network.cast)

    def is_on(z: Floats) -> Bools:
        return z >= 0 if heaviside else z > 0

    with np.errstate(all="ignore"):
        lowest, highest = bias - weight * limit, bias + weight * limit
        starts_on = is_on(lowest)
        switches = (starts_on != is_on(highest)) & (feature != LEAF)
        cut = floats.round_down(np.where(switches, -bias / weight, 0.0), cast)
        cut = np.where(is_on(bias + weight * cut) == starts_on, cut, floats.before(cut, cast))
        at_cut, past_cut = bias + weight * cut, bias + weight * floats.after(cut, cast)
        missed = switches & ((is_on(at_cut) != starts_on) | (is_on(past_cut) == starts_on))
        if missed.any():
            b, w, ends = bias[missed], weight[missed], np.full(missed.sum(), limit)
            found = floats.last_true(
                lambda x: is_on(b + w * x) == starts_on[missed], -ends, ends, cast
            )
            cut[missed] = found
            at_cut[missed], past_cut[missed] = b + w * found, b + w * floats.after(found, cast)
    least = np.where(switches, np.maximum(at_cut, past_cut), np.minimum(lowest, highest))
    least = np.where(switches | starts_on, least, np.inf)
    if network.masked:
        least = np.where(is_on(at_nan), np.minimum(least, at_nan), least)
    if (cast, dtype) == ("float32", "float64"):
        cut = floats.last_cast_to(cut)
    present = np.column_stack([starts_on & (feature != LEAF), switches])
    cuts = np.column_stack([np.full(len(cut), -np.inf), cut])[present]
    tests = Tests(feature, ~is_on(at_nan), starts_of(present[:, 0] + 1 * present[:, 1]), cuts)
    return Switches(tests, least, np.isfinite(lowest) & np.isfinite(highest) & np.isfinite(at_nan))


@kernel
def _single_features(layer: Layer, n_features: int) -> tuple[Ints, Floats, Floats]:
    """Each unit's feature (or `LEAF`), its weight, and the unit's sum when that feature is NaN."""
    feature = np.zeros(len(layer.bias), np.int32)
    weight, at_nan = np.zeros(len(layer.bias)), layer.bias.copy()
    for unit in range(len(feature)):
        seen = False
        for entry in range(layer.start[unit], layer.start[unit + 1]):
            source = layer.source[entry]
            if layer.weight[entry] == 0:
                continue
            repeated = source < n_features and weight[unit] != 0
            if repeated or (seen and source % n_features != feature[unit]):
                feature[unit] = LEAF
                break
            feature[unit], seen = source % n_features, True
            if source < n_features:
                weight[unit] = layer.weight[entry]
            else:
                at_nan[unit] += layer.weight[entry]
    return feature, weight, at_nan
