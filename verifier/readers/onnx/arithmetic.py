"""Operators that compute, applied to one entry at a time."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array
from forest_encodings.floats import FloatType
from verifier.readers.columns import Column
from verifier.readers.onnx import matrices
from verifier.readers.onnx.decisions import Decision, comparison, first_maximum
from verifier.readers.onnx.protobuf import element_type
from verifier.readers.onnx.scores import (
    Bounded,
    Leafwise,
    Share,
    Sum,
    Unmodelled,
    as_curve,
    as_sum,
    total,
)
from verifier.readers.onnx.tensors import (
    Tensor,
    WholeColumn,
    along,
    constant,
    each,
    feature_columns,
    plain,
    row_of,
    symbolic,
    take,
)

_FLOAT_TYPES: dict[Any, FloatType] = {np.float32: "float32", np.float64: "float64"}
_UFUNCS = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def binary(name: str, left: Any, right: Any) -> Tensor:
    return each(partial(_combine, name), left, right)


def _combine(name: str, left: Any, right: Any) -> Any:
    if isinstance(left, np.generic) and name in ("Add", "Mul"):
        left, right = right, left
    if isinstance(right, np.floating) and np.isfinite(right):
        number = float(right)
        return (
            _with_number("Add", left, -number)
            if name == "Sub"
            else _with_number(name, left, number)
        )
    if name == "Sub" and isinstance(left, np.floating) and np.isfinite(left):
        return as_curve(right).then("From", float(left))
    if name == "Div" and isinstance(right, Bounded):
        return as_curve(left).then("Normalise", right)
    if name == "Add" and isinstance(left, Bounded) and isinstance(right, Bounded):
        if min(left.low, right.low) >= 0:  # a factor of two covers the rounding
            return Bounded((left.low + right.low) / 2, (left.high + right.high) * 2)
    elif name == "Add":
        return total([left, right])
    raise Unmodelled("its operands are not a feature or score and a finite constant")


def _with_number(name: str, entry: Any, number: float) -> Any:
    if isinstance(entry, Column):
        return _float_column(entry).then(_UFUNCS[name], number)
    if number == (0 if name == "Add" else 1):
        return entry
    if number == 0:
        raise Unmodelled("it multiplies or divides a score by 0")
    if isinstance(entry, Leafwise) and name == "Mul":
        return replace(entry, values=entry.values * number)
    if isinstance(entry, Leafwise):
        entry = as_sum(entry)
    if isinstance(entry, Sum) and entry.offset == 0 and entry.slack == 0:
        if name == "Add":
            return replace(entry, offset=number)
        if name == "Div" and entry.divisor == 1 and number > 0:
            return replace(entry, divisor=number)
    return as_curve(entry).then(name, number)


def _float_column(entry: Any) -> Column:
    if type(entry) is not Column:
        raise Unmodelled("its operand is not a floating-point feature")
    return entry


def bend(name: str, data: Any) -> Tensor:
    return each(lambda entry: as_curve(entry).then(name), data)


def cast(data: Any, to: int, saturate: int = 1) -> Any:
    """`saturate` concerns only 8-bit floats."""
    dtype = element_type(to)
    if isinstance(data, np.ndarray):
        return _exactly(data, dtype)
    if isinstance(symbolic(data).pool, matrices.Tests | matrices.Reached) and dtype in _FLOAT_TYPES:
        return data
    return each(partial(_cast_entry, dtype), data)


def _cast_entry(dtype: Any, entry: Any) -> Any:
    if isinstance(entry, Decision):
        return replace(entry, classes=_exactly(entry.classes, dtype))
    if isinstance(entry, Leafwise) and (dtype in _FLOAT_TYPES or entry.values.dtype.kind != "f"):
        return replace(entry, values=entry.values.astype(dtype))
    if (
        isinstance(entry, Bounded)
        and 0 <= entry.low <= entry.high < 2**31
        and dtype is not np.bool_
    ):
        return Bounded(0.0, entry.high * 2)
    if dtype not in _FLOAT_TYPES:
        raise Unmodelled(f"it casts a feature or score to {np.dtype(dtype)}")
    wanted = _FLOAT_TYPES[dtype]
    if isinstance(entry, Column):
        return Column(entry.source, entry.dtype, entry.steps).cast(wanted)
    curve = as_curve(entry)
    return entry if curve.dtype == wanted else curve.then("Cast", dtype=wanted)


def _exactly(values: Array, dtype: Any) -> Array:
    if (values.dtype == object) != (dtype is object):
        raise Unmodelled("it casts between text and numbers")
    converted = values.astype(dtype)
    if dtype not in _FLOAT_TYPES and not np.array_equal(converted, values):
        raise Unmodelled("it changes the labels or constants that it casts")
    return converted


def compare(mode: int, left: Any, right: Any) -> Tensor:
    if symbolic(left).pool is not None:
        return matrices.compare(left, mode, constant(right))
    ordering = matrices.ORDERINGS[mode]
    return each(
        lambda entry, limit: comparison(entry, ordering, float(limit)), left, constant(right)
    )


def equal(left: Any, right: Any) -> Tensor:
    tensor, other = (right, left) if isinstance(left, np.ndarray) else (left, right)
    if symbolic(tensor).pool is not None:
        return matrices.equal(tensor, constant(other))

    def matches(entry: Any, value: Any) -> Any:
        if isinstance(entry, Bounded):
            return Bounded(0.0, 1.0)
        if not isinstance(entry, Decision):
            raise Unmodelled("its operand is not a label")
        labels = entry.leafwise()
        return replace(labels, values=labels.values == value)

    return each(matches, tensor, constant(other))


def where(condition: Any, true: Any, false: Any) -> Tensor:
    def choose(test: Any, one: Any, other: Any) -> Any:
        if isinstance(one, np.generic) and isinstance(other, np.generic):
            if isinstance(test, Leafwise):
                return replace(test, values=np.where(test.values, one, other))
            if isinstance(test, Decision) and one.dtype.kind == "i":
                return replace(test, classes=np.where(test.classes, one, other))
        raise Unmodelled("it does not choose between constants by a label")

    return each(choose, condition, true, false)


def add_all(*operands: Any) -> Tensor:
    return each(lambda *entries: total(entries), *operands)


def reduce(
    mean: bool, data: Any, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    if axes is None or constant(axes).size == 0:
        raise Unmodelled("it names no axes")

    def reduced(entries: list[Any]) -> Any:
        return _with_number("Div", total(entries), float(len(entries) if mean else 1))

    return along(reduced, data, axes, keepdims)


def arg_max(data: Any, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    if select_last_index:
        raise Unmodelled("it takes the last maximum")
    return along(first_maximum, data, [axis], keepdims)


def softmax(data: Any, axis: int = -1) -> Tensor:
    tensor = plain(data)
    if tensor.cells.ndim != 2 or tensor.axis(axis) != 1:
        raise Unmodelled("it does not work on a row of scores")
    group = tuple(map(as_sum, tensor.cells.flat))
    return row_of([Share(group, index) for index in range(len(group))])


def gather(data: Any, indices: Any, axis: int = 0) -> Tensor:
    if isinstance(data, np.ndarray):
        return each(partial(_looked_up, data), indices)
    return take(data, constant(indices), axis)


def extract(data: Any, indices: Any) -> Tensor:
    """ArrayFeatureExtractor: flat indices into the last axis."""
    if isinstance(data, np.ndarray):
        if plain(indices).cells.size != 1:
            raise Unmodelled("it looks up several labels for a row")
        return Tensor(gather(data, indices).cells.reshape(1, 1), 1)
    if constant(indices).min() < 0:
        raise Unmodelled("it has a negative index")
    return take(data, indices.ravel(), -1)


def _looked_up(labels: Array, entry: Any) -> Decision:
    if not isinstance(entry, Decision) or labels.ndim != 1 or entry.classes.dtype.kind != "i":
        raise Unmodelled("it does not look up a label")
    return replace(entry, classes=labels[entry.classes])


def scaler(data: Any, offset: Array, scale: Array) -> Tensor:
    """Computes in the input's type, and returns float32."""
    columns = feature_columns(data)
    numbers = (np.broadcast_to(part, len(columns)) for part in (offset, scale))
    return row_of(
        [
            column.then(np.add, -shift).then(np.multiply, factor).cast("float32")
            for column, shift, factor in zip(columns, *numbers, strict=True)
        ]
    )


def imputer(
    data: Any,
    imputed_value_floats: Any = None,
    replaced_value_float: float = 0.0,
    **for_integers: Any,
) -> Tensor:
    if for_integers.get("imputed_value_int64s") is not None or isinstance(
        plain(data).cells.flat[0], WholeColumn
    ):
        raise Unmodelled("it works on integers")
    columns = feature_columns(data)
    pairs = zip(columns, np.broadcast_to(imputed_value_floats, len(columns)), strict=True)
    return row_of([column.imputed(replaced_value_float, fill) for column, fill in pairs])


def clip(data: Any, min: Any = None, max: Any = None) -> Tensor:
    def clipped(entry: Any) -> Column:
        column = _float_column(entry)
        largest = floats.largest(column.dtype)
        low, high = (
            default if end is None else end if isinstance(end, float) else constant(end).item()
            for end, default in ((min, -largest), (max, largest))
        )
        return column.then(np.maximum, low).then(np.minimum, high)

    return each(clipped, data)
