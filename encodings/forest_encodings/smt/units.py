"""A network's units in SMT-LIB, from its raw weights.

Every unit has a floating-point term, which is the network as executed. A unit also has a much
cheaper term over the reals, but only where that is shown here to give the float result:

- Layer 1, if the unit reads one feature through a power of two. The product is then exact, and a
  rounded sum has the sign of the real one.
- Heaviside layer 2, if no sum is rounded, or no sum comes within its rounding error of 0.
- ReLU layer 2, if no weight is positive and each input, whenever it is positive, cancels the whole
  bias both over the reals and as executed. The unit is then its bias if no input does, else 0.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Floats
from forest_encodings.errors import InputError
from forest_encodings.network import Layer, Network
from forest_encodings.rounding import quantum_of
from forest_encodings.smt.inputs import RealInputs
from forest_encodings.smt.script import CAST, float_constant, real, real_sum


class _RealInput(NamedTuple):
    #: The unit before its activation.
    z: str
    #: A lower bound on `z` where it is positive, over the reals and as executed.
    least: Fraction | float
    #: Whether it cannot overflow, so that a weight of 0 gives 0.
    finite: bool


class Units:
    def __init__(self, inputs: RealInputs, network: Network) -> None:
        self._inputs, self._script, self._network = inputs, inputs.script, network
        self._kind = network.activation_name
        self._real_inputs: dict[int, _RealInput | None] = {}
        self._float_inputs: dict[int, str] = {}
        if network.cast == "float32" and inputs.domain.dtype == "float64":
            raise InputError("SMT does not model this network's cast; add --dtype float32")

    def height(self, unit: int) -> float:
        """The value of a unit that has a real term, where that holds."""
        return float(self._network.second.bias[unit]) if self._kind == "relu" else 1.0

    def is_on(self, unit: int) -> str | None:
        """A condition over the reals for the unit to be `height` and not 0, if there is one."""
        bias, edges = _edges(self._network.second, unit)
        below = [self._real_input(source) for source, _ in edges]
        known = [(part, w) for part, (_, w) in zip(below, edges, strict=True) if part]
        if len(known) < len(edges) or self._kind not in ("heaviside", "relu"):
            return None
        return (
            self._relu_is_on(bias, known) if self._kind == "relu" else self._step_is_on(bias, known)
        )

    def _relu_is_on(self, bias: float, inputs: list[tuple[_RealInput, float]]) -> str | None:
        for part, weight in inputs:
            if not (
                part.least * Fraction(-weight) >= bias
                if weight < 0
                else weight == 0 and part.finite
            ):
                return None
        spared = (f"(> (+ {real(bias)} (* {real(w)} {part.z})) 0.0)" for part, w in inputs)
        return (
            self._script.all_of(self._script.define("Bool", s) for s in spared)
            if bias > 0
            else "false"
        )

    def _step_is_on(self, bias: float, inputs: list[tuple[_RealInput, float]]) -> str | None:
        if not _sign_is_exact(bias, np.array([weight for _, weight in inputs])):
            return None
        script = self._script
        steps = [(script.define("Bool", f"(>= {part.z} 0.0)"), w) for part, w in inputs if w]
        spare = Fraction(bias) + sum(Fraction(w) for _, w in steps if w > 0)
        if spare >= 0 and all(abs(w) > spare for _, w in steps):  # no input can be the wrong way
            return script.all_of(on if w > 0 else script.negate(on) for on, w in steps)
        z = real_sum([real(bias), *(f"(ite {on} {real(w)} 0.0)" for on, w in steps)])
        return script.define("Bool", f"(>= {z} 0.0)")

    def as_float(self, unit: int) -> str:
        bias, edges = _edges(self._network.second, unit)
        return self._float_unit(bias, [(self._float_input(source), w) for source, w in edges])

    def _real_input(self, unit: int) -> _RealInput | None:
        if unit not in self._real_inputs:
            self._real_inputs[unit] = self._make_real_input(unit)
        return self._real_inputs[unit]

    def _make_real_input(self, unit: int) -> _RealInput | None:
        network, (bias, edges) = self._network, _edges(self._network.first, unit)
        edges = [(source, weight) for source, weight in edges if weight]
        weights = dict(edges)
        features = {source % network.n_features for source in weights} or {0}
        feature = min(features)
        weight = weights.get(feature, 0.0)
        least_scale = 2.0**-800 if network.cast == "float32" else 1.0
        exact = weight == 0 or (abs(math.frexp(weight)[0]) == 0.5 and abs(weight) >= least_scale)
        if len(features) > 1 or len(weights) < len(edges) or not exact:
            return None
        z, positives = real(bias), [bias]
        if weight:
            root = -bias / weight
            if not math.isfinite(root) or Fraction(root) * Fraction(weight) != -bias:
                return None
            self._inputs.mark(feature, root)
            z = f"(+ {z} (* {real(weight)} x{feature}))"
            positives = self._nearest_positive(bias, weight, root)
        if self._inputs.domain.missing[feature]:
            at_nan = bias + weights.get(feature + network.n_features, 0.0)
            z = f"(ite nan{feature} {real(at_nan)} {z})"
            positives.append(at_nan)
        least = min((Fraction(v) for v in positives if 0 < v < math.inf), default=math.inf)
        size = abs(bias) + sum(map(abs, weights.values())) * floats.largest(network.cast)
        return _RealInput(self._script.define("Real", z), least, math.isfinite(size))

    def _nearest_positive(self, bias: float, weight: float, root: float) -> list[float]:
        """The unit at the first float past its root, rounded down, if there is such a float."""
        sign, cast = math.copysign(1, weight), self._network.cast
        x = sign * float(floats.after(floats.round_down(sign * root, cast), cast))
        if math.isinf(x):
            return []
        exact = min(Fraction(bias) + Fraction(weight) * Fraction(x), Fraction(2**1000))
        return [float(exact) if float(exact) <= exact else math.nextafter(float(exact), 0)]

    def _float_input(self, unit: int) -> str:
        if unit not in self._float_inputs:
            bias, edges = _edges(self._network.first, unit)
            terms = [(self._float_source(source), weight) for source, weight in edges]
            self._float_inputs[unit] = self._float_unit(bias, terms)
        return self._float_inputs[unit]

    def _float_source(self, source: int) -> str:
        is_mask, feature = divmod(source, self._network.n_features)
        missing = self._inputs.is_nan(feature)
        if is_mask:
            return f"(ite {missing} {double(1.0)} {double(0.0)})"
        return f"(ite {missing} {double(0.0)} ({CAST['float64']} {self._inputs.twin(feature)}))"

    def _float_unit(self, bias: float, terms: list[tuple[str, float]]) -> str:
        z = double(bias)
        for below, weight in terms:
            z = self._script.define("Float64", f"(fp.add RNE {z} {times(weight, below)})")
        breakpoints, slopes, intercepts = self._network.activation
        value = ""
        for piece, (slope, intercept) in enumerate(zip(slopes, intercepts, strict=True)):
            line = times(slope, z) if slope else double(intercept)
            if slope and intercept:
                line = f"(fp.add RNE {line} {double(intercept)})"
            reached = f"(fp.leq {double(breakpoints[piece - 1])} {z})"
            value = f"(ite {reached} {line} {value})" if piece else line
        return self._script.define("Float64", value)


def _sign_is_exact(bias: float, weights: Floats) -> bool:
    """Whether the bias plus any of the weights has the same sign as executed and over the reals."""
    size = abs(bias) + np.abs(weights).sum()
    if not size < 1e300:
        return False
    grid = quantum_of(weights)
    error = size * len(weights) * 2.0**-52
    return bool(
        size < quantum_of(np.r_[bias, weights]) * 2.0**52 or abs(math.remainder(bias, grid)) > error
    )


def double(value: float) -> str:
    return float_constant(value, "float64")


def times(factor: float, term: str) -> str:
    if abs(factor) == 1:
        return term if factor == 1 else f"(fp.neg {term})"
    return f"(fp.mul RNE {double(factor)} {term})"


def _edges(layer: Layer, unit: int) -> tuple[float, list[tuple[int, float]]]:
    own = slice(layer.start[unit], layer.start[unit + 1])
    edges = zip(layer.source[own].tolist(), layer.weight[own].tolist(), strict=True)
    return float(layer.bias[unit]), list(edges)
