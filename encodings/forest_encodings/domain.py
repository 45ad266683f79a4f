"""Sets of inputs: what a model accepts, and what a verdict speaks of."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Bools, Floats, Ints
from forest_encodings.floats import FloatType


@dataclass(frozen=True, eq=False)
class Domain:
    """Per feature: the floats of `dtype` in [low, high], or only the whole ones, and maybe NaN.

    With `rows`, the domain is that listed set, which lies inside those ranges.
    """

    dtype: FloatType
    low: Floats
    high: Floats
    missing: Bools
    integer: Bools
    rows: Floats | None = None

    @classmethod
    def every(
        cls, n_features: int, dtype: FloatType, *, missing: bool = False, infinite: bool = False
    ) -> Self:
        high = np.full(n_features, np.inf if infinite else floats.largest(dtype))
        return cls(dtype, -high, high, np.full(n_features, missing), np.zeros(n_features, bool))

    @property
    def n_features(self) -> int:
        return len(self.low)

    def within(self, other: Self) -> Self:
        """The part of this domain inside the other's ranges, with the ends on members."""
        integer = self.integer | other.integer
        low, high = np.maximum(self.low, other.low), np.minimum(self.high, other.high)
        limit = floats.largest(self.dtype)
        low = np.where(integer, np.ceil(np.maximum(low, -limit)), low)
        high = np.where(integer, np.floor(np.minimum(high, limit)), high)
        return replace(
            self,
            low=floats.round_up(low, self.dtype),
            high=floats.round_down(high, self.dtype),
            missing=self.missing & other.missing,
            integer=integer,
        )

    def finite(self) -> Self:
        return self.within(self.every(self.n_features, self.dtype))

    def before_cast(self, dtype: FloatType) -> Self:
        """The inputs of type `dtype` that a cast takes into these ranges."""
        if dtype == "float32" or self.dtype == "float64":
            return replace(self, dtype=dtype).within(self)
        low, high = -floats.last_cast_to(-self.low), floats.last_cast_to(self.high)
        return replace(self, dtype=dtype, low=low, high=high)

    def admits(self, rows: Floats) -> Bools:
        """Whether each value lies in its feature's range."""
        inside = (self.low <= rows) & (rows <= self.high)
        admitted: Bools = inside & (~self.integer | (rows == np.floor(rows)))
        return admitted | (self.missing & np.isnan(rows))

    def member_at_or_below(self, feature: Ints, values: Floats) -> Floats:
        """Round down to what the feature can hold, ignoring its ends."""
        whole = np.where(self.integer[feature], np.floor(values), values)
        return floats.round_down(whole, self.dtype)

    def member_after(self, feature: Ints, members: Floats) -> Floats:
        """The next value that the feature can hold, ignoring its ends."""
        following = floats.after(members, self.dtype)
        return np.where(self.integer[feature], np.ceil(following), following)
