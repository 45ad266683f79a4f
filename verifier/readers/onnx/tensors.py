"""Tensors that depend on the input, and the operators that only move their entries."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from forest_encodings.arrays import Array
from verifier.readers.columns import Column
from verifier.readers.limits import check_size
from verifier.readers.onnx.scores import Unmodelled

_MAX_ENTRIES = 10_000_000


@dataclass(frozen=True, eq=False)
class Tensor:
    """The tensor for one row, so `cells` has length 1 along the axis `batch`.

    A cell is an object that says what the entry is. The large tensors inside a GEMM graph hold
    positions in a `pool` instead.
    """

    cells: Array
    batch: int
    pool: Any = None

    def axis(self, axis: int) -> int:
        """An axis other than the batch's, counted from 0."""
        axis = range(self.cells.ndim)[axis]
        if axis == self.batch:
            raise Unmodelled("it works across the rows of a batch")
        return axis


class WholeColumn(Column):
    """A column of an integer tensor."""


def symbolic(value: Any) -> Tensor:
    if not isinstance(value, Tensor):
        raise Unmodelled("its operand does not depend on the input")
    return value


def plain(value: Any) -> Tensor:
    tensor = symbolic(value)
    if tensor.pool is not None:
        raise Unmodelled("its operand is a matrix product that is not part of a tree")
    return tensor


def constant(value: Any) -> Array:
    if not isinstance(value, np.ndarray):
        raise Unmodelled("an operand depends on the input where a constant is expected")
    return value


def objects(entries: Sequence[Any], shape: Sequence[int]) -> Array:
    return np.fromiter(entries, object, len(entries)).reshape(shape)


def row_of(entries: Sequence[Any]) -> Tensor:
    return Tensor(objects(entries, (1, len(entries))), 0)


def feature_columns(rows: Any) -> list[Column]:
    """The columns of a batch of rows. Integers are compared as float32."""
    tensor = plain(rows)
    columns = [
        Column(cell.source, cell.dtype).cast("float32") if isinstance(cell, WholeColumn) else cell
        for cell in tensor.cells.flat
    ]
    features = all(isinstance(column, Column) for column in columns)
    if not (
        features
        and tensor.cells.ndim == 2
        and tensor.batch == 0
        and len({c.dtype for c in columns}) == 1
    ):
        raise Unmodelled("its input is not a table of features")
    return columns


def each(function: Callable[..., Any], *operands: Any) -> Tensor:
    """Apply `function` to the entries of tensors and constants, broadcast together."""
    arrays = [
        objects(list(one.flat), one.shape) if isinstance(one, np.ndarray) else plain(one).cells
        for one in operands
    ]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    check_size(math.prod(shape), _MAX_ENTRIES, "entries in a tensor")
    batches = {one.batch - one.cells.ndim for one in operands if isinstance(one, Tensor)}
    if len(batches) != 1 or shape[min(batches)] != 1:
        raise Unmodelled("its operands do not line up row by row")
    entries = list(map(function, *(np.broadcast_to(array, shape).flat for array in arrays)))
    return Tensor(objects(entries, shape), len(shape) + min(batches))


def along(
    function: Callable[[list[Any]], Any], data: Any, axes: Sequence[int], keepdims: int
) -> Tensor:
    """Reduce the entries along `axes` to one."""
    tensor = plain(data)
    axes = sorted({tensor.axis(int(axis)) for axis in axes})
    moved = np.moveaxis(tensor.cells, axes, range(-len(axes), 0))
    shape = [1 if axis in axes else size for axis, size in enumerate(tensor.cells.shape)]
    entries = [function(list(run)) for run in moved.reshape(math.prod(shape), -1)]
    reduced = Tensor(objects(entries, shape), tensor.batch)
    return reduced if keepdims else squeeze(reduced, axes)


def reshape(data: Any, shape: Any, allowzero: int = 0) -> Tensor:
    tensor = symbolic(data)

    def target(n_rows: int) -> tuple[int, ...]:
        sizes = list(tensor.cells.shape)
        sizes[tensor.batch] = n_rows
        given = enumerate(constant(shape).tolist())
        wanted = [sizes[axis] if size == 0 and not allowzero else size for axis, size in given]
        rest = math.prod(sizes) // max(math.prod(size for size in wanted if size != -1), 1)
        return tuple(rest if size == -1 else size for size in wanted)

    one, two = target(1), target(2)
    growing = [axis for axis in range(len(one)) if one[axis] != two[axis]]
    before = math.prod(tensor.cells.shape[: tensor.batch])
    if len(growing) != 1 or one[growing[0]] != 1 or math.prod(one[: growing[0]]) != before:
        raise Unmodelled("it mixes the rows of a batch")
    return replace(tensor, cells=tensor.cells.reshape(one), batch=growing[0])


def flatten(data: Any, axis: int = 1) -> Tensor:
    if axis != 1 or symbolic(data).batch != 0:
        raise Unmodelled("it mixes the rows of a batch")
    return reshape(data, np.array([0, -1]))


def transpose(data: Any, perm: Any = None) -> Tensor:
    tensor = symbolic(data)
    order = list(reversed(range(tensor.cells.ndim))) if perm is None else perm.tolist()
    return replace(tensor, cells=tensor.cells.transpose(order), batch=order.index(tensor.batch))


def squeeze(data: Any, axes: Any = None) -> Tensor:
    """Without `axes` a batch of one row is squeezed too, so such graphs are run on two or more."""
    tensor = symbolic(data)
    if axes is None:
        axes = [a for a, size in enumerate(tensor.cells.shape) if size == 1 and a != tensor.batch]
    dropped = tuple(tensor.axis(int(axis)) for axis in axes)
    batch = tensor.batch - sum(axis < tensor.batch for axis in dropped)
    return replace(tensor, cells=tensor.cells.squeeze(dropped), batch=batch)


def unsqueeze(data: Any, axes: Any) -> Tensor:
    tensor = symbolic(data)
    cells = np.expand_dims(tensor.cells, tuple(constant(axes).tolist()))
    kept = np.delete(np.arange(cells.ndim), axes)
    return replace(tensor, cells=cells, batch=int(kept[tensor.batch]))


def concat(*parts: Any, axis: int) -> Tensor:
    tensors = [plain(part) for part in parts]
    if len({tensor.batch for tensor in tensors}) > 1:
        raise Unmodelled("its operands do not line up row by row")
    check_size(sum(tensor.cells.size for tensor in tensors), _MAX_ENTRIES, "entries in a tensor")
    cells = np.concatenate([tensor.cells for tensor in tensors], tensors[0].axis(axis))
    return Tensor(cells, tensors[0].batch)


def take(data: Any, indices: Array, axis: int) -> Tensor:
    tensor = plain(data)
    axis = tensor.axis(axis)
    size = tensor.cells.size // tensor.cells.shape[axis] * indices.size
    check_size(size, _MAX_ENTRIES, "entries in a tensor")
    batch = tensor.batch + (indices.ndim - 1 if axis < tensor.batch else 0)
    return Tensor(np.take(tensor.cells, indices, axis), batch)


def slice_(data: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    tensor = plain(data)
    if steps is not None and np.any(constant(steps) != 1):
        raise Unmodelled("it has a step other than 1")
    axes = np.arange(len(starts)) if axes is None else axes
    for start, end, axis in zip(
        *(constant(part).tolist() for part in (starts, ends, axes)), strict=True
    ):
        tensor = take(tensor, np.arange(tensor.cells.shape[axis])[start:end], axis)
    return tensor
