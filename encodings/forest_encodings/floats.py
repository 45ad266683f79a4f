"""Floats as an ordered, finite set.

A float's *key* is its rank: neighbouring floats have neighbouring keys, and both zeros have key 0.
Values are held as float64 whatever their type, since every float32 is a float64.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from forest_encodings.arrays import Bools, Floats, Ints

FloatType = Literal["float32", "float64"]

_BITS = {"float32": "int32", "float64": "int64"}


def largest(dtype: FloatType) -> float:
    return float(np.finfo(dtype).max)


def nearest(values: ArrayLike, dtype: FloatType) -> Floats:
    """The values after a cast to `dtype`."""
    with np.errstate(over="ignore", invalid="ignore"):  # the second for a signalling NaN
        return np.asarray(values, dtype=np.float64).astype(dtype).astype(np.float64)


def to_key(values: ArrayLike, dtype: FloatType) -> Ints:
    bits = np.asarray(values, dtype=dtype).view(_BITS[dtype]).astype(np.int64)
    return np.where(bits < 0, -(bits & np.iinfo(_BITS[dtype]).max), bits)


def from_key(keys: ArrayLike, dtype: FloatType) -> Floats:
    keys = np.asarray(keys)
    magnitude = np.asarray(np.abs(keys), dtype=_BITS[dtype]).view(dtype).astype(np.float64)
    return np.where(keys < 0, -magnitude, magnitude)


def after(values: ArrayLike, dtype: FloatType) -> Floats:
    """The next float up; +inf stays."""
    with np.errstate(over="ignore"):
        return np.asarray(np.nextafter(np.asarray(values, dtype=dtype), np.inf), dtype=np.float64)


def before(values: ArrayLike, dtype: FloatType) -> Floats:
    return 0.0 - after(np.negative(values), dtype)


def round_down(values: ArrayLike, dtype: FloatType) -> Floats:
    """The largest floats of `dtype` not above the values: `x <= t` is `x <= round_down(t)`."""
    rounded = nearest(values, dtype)
    return np.where(rounded > np.asarray(values), before(rounded, dtype), rounded)


def round_up(values: ArrayLike, dtype: FloatType) -> Floats:
    return 0.0 - round_down(np.negative(values), dtype)


def last_cast_to(values: Floats) -> Floats:
    """For float32 values, the largest float64 whose cast to float32 is not above each."""
    overflow = 2.0**128
    ends = np.clip([values, after(values, "float32")], -overflow, overflow)
    middle = ends.sum(axis=0) / 2
    last = np.where(nearest(middle, "float32") <= values, middle, before(middle, "float64"))
    return np.where(values == np.inf, np.inf, last)


def middle_key(low: Ints, high: Ints) -> Ints:
    """The mean rounded down, without overflow."""
    middle: Ints = (low >> 1) + (high >> 1) + (low & high & 1)
    return middle


def last_true(
    holds: Callable[[Floats], Bools], low: Floats, high: Floats, dtype: FloatType
) -> Floats:
    """Bisect, entry by entry, for the last float in [low, high] at which `holds` is true.

    `holds` must be true at `low` and, once false, stay false.
    """
    true, false = to_key(low, dtype), to_key(high, dtype) + 1
    while np.any(true + 1 < false):
        middle = middle_key(true, false)
        with np.errstate(all="ignore"):
            held = holds(from_key(middle, dtype))
        true, false = np.where(held, middle, true), np.where(held, false, middle)
    return from_key(true, dtype)
