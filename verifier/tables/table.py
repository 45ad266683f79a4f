"""Tables of rows, and matching their columns to a model's features."""

import os
import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from forest_encodings.arrays import Array, Floats
from forest_encodings.errors import InputError
from verifier.support.files import check_bytes, reading
from verifier.tables.cells import is_number, positions_of
from verifier.tables.extra_column import extra_column

MAX_TABLE_BYTES = 2**33
#: For a report on a table with a header.
BY_POSITION = "the model has no feature names, so the columns are taken in their order"


@dataclass(frozen=True, eq=False)
class Table:
    #: The file's name, or what else errors should call the table.
    origin: str
    columns: tuple[Array, ...]
    names: tuple[str, ...] | None

    def split_off(self, column: str | int) -> tuple[Self, Array]:
        """The table without one column (a name, or a position if there is no header), and it."""
        if self.names is not None and not isinstance(column, int):
            (position,) = positions_of([column], self.names, self.origin)
        elif str(column).removeprefix("-").isdigit():
            position = int(column)
        else:
            raise InputError(f"{self.origin} has no header; give {column!r} as a column number")
        if not -len(self.columns) <= position < len(self.columns):
            raise InputError(f"{self.origin} has no column {column}; count from 0")
        others = [i for i in range(len(self.columns)) if i != position % len(self.columns)]
        return self._select(others), self.columns[position]

    def for_model(
        self, n_features: int, feature_names: Sequence[str] | None, classes: Array | None
    ) -> Self:
        """The model's features in its order. One extra column, a label or index, is dropped."""
        if self.names is not None and feature_names is not None:
            return self._select(positions_of(feature_names, self.names, self.origin))
        if len(self.columns) not in (n_features, n_features + 1):
            raise InputError(
                f"{self.origin} has {len(self.columns)} columns, but the model takes {n_features} "
                "features; give one column per feature, and at most one for the label"
            )
        table = self if len(self.columns) == n_features else self._without_extra(classes)
        _check_unmatched_header(table.names or (), self.origin)
        return table

    def numbers(self) -> Floats:
        """All columns as float64, with NaN for empty cells."""
        rows = np.empty((len(self.columns[0]) if self.columns else 0, len(self.columns)))
        for position, column in enumerate(self.columns):
            try:
                rows[:, position] = column
            except (TypeError, ValueError):
                row = next(i for i, cell in enumerate(column) if not is_number(cell))
                raise InputError(
                    f"{self.origin}: row {row + 1}, column {self.name_of(position)} holds "
                    f"{column[row]!r}; features must be numbers"
                ) from None
        return rows

    def name_of(self, position: int) -> str:
        return repr(self.names[position]) if self.names else str(position)

    def _without_extra(self, classes: Array | None) -> Self:
        extra = extra_column(self.columns, self.names, classes)
        if extra is None:
            raise InputError(
                f"{self.origin} has one column more than the model has features, and it is not "
                "clear which; name it 'label' or 'index', or remove it"
            )
        return self.split_off(extra)[0]

    def _select(self, positions: Sequence[int]) -> Self:
        names = self.names and tuple(self.names[i] for i in positions)
        return replace(self, columns=tuple(self.columns[i] for i in positions), names=names)


def read_table(data: Any, what: str = "the data") -> Table:
    """A table from a CSV or .npy path, a data frame, or anything that numpy takes as a matrix."""
    if isinstance(data, str | os.PathLike):
        with reading(data, "a table"):
            check_bytes(Path(data).stat().st_size, MAX_TABLE_BYTES)
            if Path(data).suffix.lower() == ".npy":
                content = np.load(data, allow_pickle=False)
            else:
                from verifier.tables.csv_file import read_csv

                content = read_csv(Path(data))
        return read_table(content, str(data))
    table = _from_frame(data, what) if hasattr(data, "columns") else _from_matrix(data, what)
    if not table.columns or len(table.columns[0]) == 0:
        raise InputError(f"{what} is empty; give at least one row")
    return table


def _check_unmatched_header(names: Sequence[str], origin: str) -> None:
    """With no names to match, columns go by position, unless their header speaks against it."""
    stems = {name.rstrip(string.digits) for name in names}
    if len(stems) == 1 and stems.isdisjoint(names):
        numbers = [int(name.removeprefix(*stems)) for name in names]
        if numbers != sorted(numbers) and max(numbers) <= len(names):
            raise InputError(
                f"{origin} has numbered columns out of order, and the model has no names to "
                "match; put them in order, or remove the header if that is the model's order"
            )
    elif any(map(is_number, names)) and not all(map(is_number, names)):
        word = next(name for name in names if not is_number(name))
        raise InputError(
            f"{origin}: the first row holds both numbers and {word!r}, so it may be a header or "
            "data; name every column with a word, or correct that cell"
        )


def _from_frame(frame: Any, origin: str) -> Table:
    columns = (_cells(series) for _, series in frame.items())
    named = any(isinstance(name, str) for name in frame.columns)
    return Table(origin, tuple(columns), tuple(map(str, frame.columns)) if named else None)


def _cells(series: Any) -> Array:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return np.asarray(series.values)
    if series.dtype == "category" and series.cat.categories.dtype.kind not in "biuf":
        series = series.astype(object)
    return np.asarray(series.to_numpy(na_value=np.nan) if series.hasnans else series.to_numpy())


def _from_matrix(data: Any, origin: str) -> Table:
    if hasattr(data, "toarray"):
        raise InputError(f"{origin} is sparse, which libraries read differently; call .toarray()")
    try:
        matrix = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{origin} has rows of different lengths; make them equal") from error
    if matrix.size == 0:
        return Table(origin, (), None)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biufOU":
        raise InputError(
            f"{origin} has shape {matrix.shape} and type {matrix.dtype}; "
            "give real numbers, one row per input"
        )
    return Table(origin, tuple(matrix.T), None)
