"""What each column of a table can hold, so that generated rows look like real ones."""

import warnings

import numpy as np

from forest_encodings.arrays import Array, Floats

# A column of fractions with no more values than this is taken for a code, not a measurement.
_FEW_VALUES = 10


def compact(rows: Floats) -> Array:
    """The rows as uint8 if that loses nothing, else as float32."""
    small = np.all((rows >= 0) & (rows <= 255) & (rows == np.floor(rows)))
    return np.ascontiguousarray(rows, dtype=np.uint8 if small else np.float32)


class Columns:
    def __init__(self, rows: Array) -> None:
        self.dtype = rows.dtype
        #: Per column, its distinct numbers in ascending order.
        self.values = [np.unique(column[column == column]) for column in rows.T]
        sizes = np.array([len(values) for values in self.values])
        whole = np.array([np.all(values == np.floor(values)) for values in self.values])
        #: Generated rows keep to the observed values of these columns.
        self.discrete = whole | (sizes <= _FEW_VALUES)
        self.two_valued = sizes <= 2
        self.has_missing = np.any(rows != rows, axis=0)
        self.low = np.array([values[0] if len(values) else 0 for values in self.values], float)
        self.high = np.array([values[-1] if len(values) else 0 for values in self.values], float)
        with warnings.catch_warnings(action="ignore"):  # a column may be all NaN
            self._mean = np.nan_to_num(np.nanmean(rows, axis=0, dtype=np.float64))
            deviation = np.nan_to_num(np.nanstd(rows, axis=0, dtype=np.float64))
        # By its deviation, a rare flag would outweigh every other column.
        spread = np.where(self.two_valued, (self.high - self.low) / 2, deviation)
        self._spread = np.where(spread > 0, spread, 1.0)

    def standardised(self, rows: Array) -> Floats:
        """Columns of comparable spread around 0, where missing values go."""
        return np.nan_to_num((rows - self._mean) / self._spread).astype(np.float32)

    def from_standardised(self, points: Floats) -> Array:
        """The nearest rows that the columns can hold."""
        rows = np.clip(points * self._spread + self._mean, self.low, self.high)
        for column in np.flatnonzero(self.discrete & (self.low < self.high)):
            values = self.values[column].astype(np.float64)
            middles = (values[:-1] + values[1:]) / 2
            rows[:, column] = values[np.searchsorted(middles, rows[:, column])]
        return np.asarray(rows, dtype=self.dtype)
