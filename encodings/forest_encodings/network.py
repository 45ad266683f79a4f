"""Depth-3 networks: two sparse hidden layers and a linear output layer."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from forest_encodings.arrays import Floats, Ints, take_rows
from forest_encodings.domain import Domain
from forest_encodings.floats import FloatType
from forest_encodings.readout import Readout, Votes


class Layer(NamedTuple):
    """Unit `u` starts from `bias[u]` and adds `weight[j] * below[source[j]]` for each `j` it owns.

    Every product and every sum is rounded to float64, in the stored order.
    """

    start: Ints
    source: Ints
    weight: Floats
    bias: Floats

    def take(self, units: Ints) -> Self:
        start, entries = take_rows(self.start, units)
        return type(self)(start, self.source[entries], self.weight[entries], self.bias[units])


class Activation(NamedTuple):
    """A piecewise-linear function: `slope[p] * z + intercept[p]`, rounded at each step.

    The piece `p` is the count of breakpoints at or below `z`. A slope of 0 gives the intercept
    even for an infinite `z`.
    """

    breakpoints: Floats
    slope: Floats
    intercept: Floats

    def same_as(self, other: "Activation") -> bool:
        return all(np.array_equal(mine, theirs) for mine, theirs in zip(self, other, strict=True))


def _bent_at_zero(slopes: list[float], intercepts: list[float]) -> Activation:
    return Activation(np.zeros(1), np.array(slopes), np.array(intercepts))


HEAVISIDE = _bent_at_zero([0.0, 0.0], [0.0, 1.0])
RELU = _bent_at_zero([0.0, 1.0], [0.0, 0.0])
ACTIVATIONS = {
    "heaviside": HEAVISIDE,
    "relu": RELU,
    "leaky_relu": _bent_at_zero([0.01, 1.0], [0.0, 0.0]),
    "abs": _bent_at_zero([-1.0, 1.0], [0.0, 0.0]),
}


@dataclass(frozen=True, eq=False)
class Network:
    """Casts its input to `cast`, then computes both hidden layers in float64.

    With `masked`, NaN is read as 0, and source `n_features + f` is 1 where feature `f` was NaN.
    A second-layer unit votes `value * unit`, rounded to the readout's type, in unit order.
    """

    first: Layer
    second: Layer
    votes: Votes
    activation: Activation
    readout: Readout
    n_features: int
    cast: FloatType
    masked: bool = False
    feature_names: tuple[str, ...] | None = None

    @property
    def accepts(self) -> Domain:
        return Domain.every(self.n_features, self.cast, missing=self.masked)

    @property
    def activation_name(self) -> str:
        named = (name for name, known in ACTIVATIONS.items() if self.activation.same_as(known))
        return next(named, "piecewise-linear")

    def only_units(self, units: Ints) -> Self:
        """The part of the network that these second-layer units need."""
        second = self.second.take(units)
        used, source = np.unique(second.source, return_inverse=True)
        return replace(
            self,
            first=self.first.take(used),
            second=second._replace(source=source.astype(np.int32)),
            votes=self.votes.take(units),
        )
