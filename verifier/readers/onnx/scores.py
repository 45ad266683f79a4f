"""What one entry of a tensor can be, behind the trees: a sum of leaves, or a function of sums."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, Floats, Ints
from forest_encodings.errors import InputError
from forest_encodings.floats import FloatType
from forest_encodings.forest import LEAF, Nodes

#: Bounds the error of onnxruntime's sigmoids, which are approximations.
SIGMOID_ERROR = 2.0**-22
#: Bounds the relative error of its float32 Exp.
EXP_ERROR = 2.0**-22
_FLOAT32_ROUNDING = 2.0**-24


class Unmodelled(InputError):
    """A use of an operator that has no exact reading. Harmless unless the answer depends on it."""


@dataclass(frozen=True, eq=False)
class Block:
    """The trees of one operator, as tests of the input features."""

    nodes: Nodes
    #: Each node's tree, or -1 if no root leads to it.
    tree: Ints
    position: int = field(default_factory=itertools.count().__next__)


class Part(NamedTuple):
    block: Block
    leaves: Ints
    weights: Floats


@dataclass(frozen=True, eq=False)
class Sum:
    """`sum(parts) / divisor + offset`, added in any order, and off by at most `slack`."""

    parts: tuple[Part, ...]
    dtype: FloatType
    divisor: float = 1.0
    offset: float = 0.0
    slack: float = 0.0

    @property
    def n_trees(self) -> int:
        return sum(len(part.block.nodes.roots) for part in self.parts)

    def reach(self) -> float:
        """A bound on its size."""
        total = 0.0
        for block, leaves, weights in self.parts:
            largest = np.zeros(len(block.nodes.roots))
            np.maximum.at(largest, block.tree[leaves], np.abs(weights))
            total += largest.sum()
        rounding = (1 + 2 * _FLOAT32_ROUNDING) ** (self.n_trees + 2)
        return float((total / self.divisor + abs(self.offset)) * rounding + self.slack)


class Bend(NamedTuple):
    """A monotone step: the name of its operator, its constant, and the type of its result."""

    name: str
    operand: Any
    dtype: FloatType


@dataclass(frozen=True, eq=False)
class Curve:
    """A monotone function of one sum."""

    of: Sum
    bends: tuple[Bend, ...] = ()

    @property
    def dtype(self) -> FloatType:
        return self.bends[-1].dtype if self.bends else self.of.dtype

    @property
    def names(self) -> list[str]:
        return [bend.name for bend in self.bends]

    def then(self, name: str, operand: Any = None, dtype: FloatType | None = None) -> "Curve":
        return Curve(self.of, (*self.bends, Bend(name, operand, dtype or self.dtype)))

    def direction(self) -> int:
        """1 if it never falls, -1 if it never rises."""
        falls = [
            b.name == "From" or (b.name in ("Mul", "Div") and b.operand < 0) for b in self.bends
        ]
        return -1 if sum(falls) % 2 else 1

    def at(self, sums: Floats, error: float = 0.0) -> Floats:
        """Its values; with `error` 1 or -1, the highest or lowest that approximations allow."""
        values = sums
        for index, (name, operand, dtype) in enumerate(self.bends):
            match name:
                case "Add":
                    values = values + operand
                case "From":
                    values = operand - values
                case "Mul":
                    values = values * operand
                case "Div":
                    values = values / operand
                case "Sigmoid" | "Exp" | "Share":
                    lean = error * Curve(self.of, self.bends[index:]).direction()
                    values = _approximated(name, values, lean)
                case "Normalise":
                    raise Unmodelled("a normalised score is used on its own")
            values = floats.nearest(values, dtype)
        return values


def _approximated(name: str, values: Floats, lean: float) -> Floats:
    if name == "Sigmoid":
        return np.asarray(1 / (1 + np.exp(-values)) + lean * SIGMOID_ERROR)
    if name == "Exp":
        return np.asarray(np.exp(values) * (1 + lean * EXP_ERROR))
    return np.full(len(values), 0.5 + lean * (0.5 + EXP_ERROR))  # any probability


@dataclass(frozen=True, eq=False)
class Share:
    """One output of a softmax."""

    group: tuple[Sum, ...]
    index: int


@dataclass(frozen=True, eq=False)
class Bounded:
    """A number of which only the range matters, such as a softmax's denominator."""

    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Leafwise:
    """Any function of the leaf reached in a single tree, with a value per node."""

    block: Block
    values: Array


def as_curve(entry: Any) -> Curve:
    if isinstance(entry, Curve):
        return entry
    if isinstance(entry, Share):
        return Curve(entry.group[entry.index]).then("Share", dtype="float32")
    return Curve(as_sum(entry))


def as_sum(entry: Any) -> Sum:
    if isinstance(entry, Sum):
        return entry
    if isinstance(entry, Curve) and entry.of.n_trees > 1 and set(entry.names) <= {"Cast"}:
        rounded = any(bend.dtype == "float32" for bend in entry.bends)
        if not rounded or (entry.of.dtype == "float32" and not entry.of.slack):
            return entry.of
        error = entry.of.reach() * _FLOAT32_ROUNDING + float(floats.after(0, "float32"))
        return replace(entry.of, slack=entry.of.slack + error)
    single = as_leafwise(entry)
    if single.values.dtype.kind != "f":
        raise Unmodelled("a score is not a floating-point number")
    block = single.block
    leaves = np.flatnonzero((block.nodes.left == LEAF) & (block.tree >= 0) & (single.values != 0))
    dtype: FloatType = "float32" if single.values.dtype == np.float32 else "float64"
    return Sum((Part(block, leaves, single.values[leaves].astype(np.float64)),), dtype)


def as_leafwise(entry: Any) -> Leafwise:
    if isinstance(entry, Leafwise):
        return entry
    curve = Curve(entry) if isinstance(entry, Sum) else entry
    exact = isinstance(curve, Curve) and set(curve.names) <= {"Add", "From", "Mul", "Div", "Cast"}
    if not exact or curve.of.n_trees != 1:
        raise Unmodelled("the result is not a plain sum of leaves")
    (block, leaves, weights), inner = curve.of.parts[0], curve.of
    values = np.zeros(len(block.tree), inner.dtype)
    values[leaves] = weights
    sums = values / inner.divisor + inner.offset
    return Leafwise(block, curve.at(sums.astype(np.float64)).astype(curve.dtype))


def total(entries: Sequence[Any]) -> Any:
    if len(entries) == 1:
        return entries[0]
    if all(isinstance(entry, Curve) and entry.names[-1:] == ["Exp"] for entry in entries):
        return _total_of_exponentials(entries)
    widened = (Bend("Cast", None, "float64"),)
    if all(isinstance(entry, Curve) and entry.bends == widened for entry in entries):
        # Float32 sums added in float64 save a rounding for each that a float32 sum would have.
        joined = total([entry.of for entry in entries])
        slack = len(entries) * joined.reach() * _FLOAT32_ROUNDING * (1 + 2.0**-20)
        return Curve(replace(joined, slack=slack), widened)
    sums = [_addend(entry) for entry in entries]
    parts = tuple(part for one in sums for part in one.parts)
    if len({one.dtype for one in sums}) > 1 or len({part.block for part in parts}) < len(parts):
        raise Unmodelled("a sum mixes types, or counts a tree twice")
    return Sum(parts, sums[0].dtype)


def _addend(entry: Any) -> Sum:
    if isinstance(entry, Sum) and (entry.divisor, entry.offset, entry.slack) == (1, 0, 0):
        return entry
    return as_sum(as_leafwise(entry))


def _total_of_exponentials(curves: Sequence[Curve]) -> Bounded:
    ends = np.array(
        [
            [curve.at(np.array([-1, 1]) * curve.of.reach(), error) for error in (-1, 1)]
            for curve in curves
        ]
    )
    # A factor of two covers the roundings of the sum.
    return Bounded(ends.min() / 2, ends.max() * len(curves) * 2)
