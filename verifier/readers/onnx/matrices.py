"""Trees written as three matrix products, as Hummingbird's GEMM strategy does.

The first matrix picks a feature for each test. The second counts, for each leaf, the tests on its
path that hold, less those that should not; the leaf is reached when the count is full. The third
holds the leaf values. With entries of 0 and 1 or -1, and one leaf reached, every product is exact.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Floats, Ints
from forest_encodings.floats import FloatType
from verifier.readers.columns import Column
from verifier.readers.onnx.branches import END, GT, GTE, LEQ, LT, MEMBER, Branches, finite_range
from verifier.readers.onnx.ensembles import block_of
from verifier.readers.onnx.scores import Leafwise, Unmodelled
from verifier.readers.onnx.tensors import (
    Tensor,
    constant,
    feature_columns,
    objects,
    symbolic,
    transpose,
)

ORDERINGS: dict[int, np.ufunc] = {
    LEQ: np.less_equal,
    LT: np.less,
    GTE: np.greater_equal,
    GT: np.greater,
}
_PADDING = -1


class Picked(NamedTuple):
    columns: list[Column]
    feature: Ints


class Tests(NamedTuple):
    picked: Picked
    mode: int
    threshold: Floats


class Counts(NamedTuple):
    tests: Tests
    #: By tree, leaf and test: 1 if the test must hold, -1 if it must fail.
    paths: Array


class Reached(NamedTuple):
    counts: Counts


def gemm(
    left: Any, right: Any, alpha: float = 1.0, beta: float = 1.0, transA: int = 0, transB: int = 0
) -> Any:
    """`beta` scales a third operand, which is not taken."""
    if alpha != 1 or transA:
        raise Unmodelled("it scales or transposes its weights")
    return matmul(left, transpose(right) if transB else right)


def matmul(left: Any, right: Any) -> Tensor:
    matrix, tensor = constant(left), symbolic(right)
    if matrix.dtype.kind != "f" or not np.isfinite(matrix).all():
        raise Unmodelled("its weights are not finite floats")
    if tensor.pool is None:
        return _pick(matrix, feature_columns(transpose(tensor)))
    if matrix.ndim != 3 or tensor.batch != 2 or tensor.cells.shape != (*matrix.shape[::2], 1):
        raise Unmodelled("its shapes are not those of trees")
    pool = _in_order(tensor)
    if isinstance(pool, Tests):
        return _pooled(Counts(pool, matrix), (*matrix.shape[:2], 1), 2)
    if not isinstance(pool, Reached) or pool.counts.paths.shape[:2] != matrix.shape[::2]:
        raise Unmodelled("it is not one of the three products of a tree")
    entries = [
        entry for tree, values in enumerate(matrix) for entry in _tree(pool.counts, tree, values)
    ]
    return Tensor(objects(entries, (*matrix.shape[:2], 1)), 2)


def compare(tensor: Tensor, mode: int, thresholds: Array) -> Tensor:
    pool = _in_order(tensor)
    if not isinstance(pool, Picked) or np.isnan(thresholds).any():
        raise Unmodelled("it does not compare features with thresholds")
    spread = np.broadcast_to(thresholds, tensor.cells.shape).ravel().astype(np.float64)
    return Tensor(tensor.cells, tensor.batch, Tests(pool, mode, spread))


def equal(tensor: Tensor, full: Array) -> Tensor:
    pool = _in_order(tensor)
    if not isinstance(pool, Counts):
        raise Unmodelled("it does not compare counts of tests")
    counts = np.broadcast_to(full, tensor.cells.shape).ravel()
    holding = np.count_nonzero(pool.paths == 1, axis=2).ravel()
    signs = np.count_nonzero(pool.paths) == holding.sum() + np.count_nonzero(pool.paths == -1)
    if not signs or not np.array_equal(counts, holding):
        raise Unmodelled("its counts do not stand for paths of a tree")
    return Tensor(tensor.cells, tensor.batch, Reached(pool))


def _pooled(pool: Any, shape: tuple[int, ...], batch: int) -> Tensor:
    return Tensor(np.arange(np.prod(shape)).reshape(shape), batch, pool)


def _in_order(tensor: Tensor) -> Any:
    if not np.array_equal(tensor.cells.ravel(), np.arange(tensor.cells.size)):
        raise Unmodelled("its operand was reordered between the products")
    return tensor.pool


def _pick(matrix: Array, columns: list[Column]) -> Tensor:
    fits = matrix.ndim == 2 and matrix.shape[1] == len(columns) and matrix.dtype == columns[0].dtype
    ones = np.count_nonzero(matrix == 1, axis=-1)
    if not fits or np.count_nonzero(matrix) != ones.sum() or ones.max() > 1:
        raise Unmodelled("a row of its weights is not the choice of one feature")
    feature = np.where(ones == 1, matrix.argmax(axis=1), _PADDING)
    return _pooled(Picked(columns, feature), (len(matrix), 1), 1)


def _tree(counts: Counts, tree: int, values: Array) -> list[Leafwise]:
    """One tree's value for each score. `values` has a column per leaf."""
    (columns, feature), mode, threshold = counts.tests
    n_leaves, n_tests = counts.paths.shape[1:]
    own = slice(tree * n_tests, (tree + 1) * n_tests)
    root, children = _links(counts.paths[tree], np.count_nonzero(values, axis=0) > 0)
    if np.any((feature[own] == _PADDING) & (children[0] >= 0)):
        raise Unmodelled("a test on a path reads no feature")
    branches = Branches(
        roots=np.array([root]),
        mode=np.where(np.pad(children[0] >= 0, (0, n_leaves)), mode, END),
        feature=np.pad(feature[own], (0, n_leaves)),
        value=np.pad(threshold[own], (0, n_leaves)),
        true=np.pad(children[0], (0, n_leaves)),
        false=np.pad(children[1], (0, n_leaves)),
        nan_true=np.zeros(n_tests + n_leaves, bool),
        node_id=np.concatenate([np.arange(n_tests), -1 - np.arange(n_leaves)]),
    )
    block = block_of(_guarded(branches, len(columns), columns[0].dtype), columns)
    leaf = np.maximum(-1 - block.nodes.node_id, 0)
    return [Leafwise(block, row[leaf]) for row in values]


def _links(paths: Array, valued: Array) -> tuple[int, Ints]:
    """The root, and each test's true and false child. Leaves are numbered after the tests."""
    n_tests = paths.shape[1]
    children = np.full((2, n_tests), -1)
    leaf, test = np.nonzero(paths)
    always = np.flatnonzero(valued & ~paths.any(axis=1))  # padding is always reached, but adds 0
    if len(leaf) == 0 and len(always) <= 1:
        return n_tests + int(always.sum()), children
    # In a tree, a test is on more paths than any test below it.
    order = np.lexsort((-np.bincount(test, minlength=n_tests)[test], leaf))
    leaf, test = leaf[order], test[order]
    last = np.diff(leaf, append=-1) != 0
    side, child = (paths[leaf, test] < 0) * 1, np.where(last, n_tests + leaf, np.roll(test, -1))
    children[side, test] = child
    if (
        len(always)
        or np.any(children[side, test] != child)
        or np.any(children[:, test] < 0)
        or np.any(test[np.roll(last, 1)] != test[0])
    ):
        raise Unmodelled("its paths do not form a tree")
    return int(test[0]), children


def _guarded(tree: Branches, n_features: int, dtype: FloatType) -> Branches:
    """The tree behind tests for NaN and inf, which poison the first product.

    A feature that is not finite is multiplied by 0 for every test of another feature, which then
    sees NaN and fails. Only a lone infinity can still pass its own tests.
    """
    fallen, on_path = _walk(tree, _PADDING, np.nan)
    lone = {
        feature: leaves
        for feature in dict.fromkeys(on_path)
        if (leaves := [_walk(tree, feature, end)[0] for end in (-np.inf, np.inf)]) != [fallen] * 2
    }
    added: list[tuple[int, int, float, int, int, int]] = []
    root_id = int(tree.node_id[tree.roots[0]])

    def add(mode: int, feature: int, value: float, true: int, false: int, node_id: int) -> int:
        added.append((mode, feature, value, true, false, node_id))
        return len(tree.mode) + len(added) - 1

    def copy_of(leaf: int) -> int:
        return add(END, 0, 0.0, 0, 0, int(tree.node_id[leaf]))

    def if_finite(features: list[int], node: int, otherwise: Callable[[], int]) -> int:
        for feature in reversed(features):
            node = add(MEMBER, feature, 0.0, node, otherwise(), root_id)
        return node

    root, later = int(tree.roots[0]), list[int]()
    for feature, (negative, positive) in lone.items():
        upper = add(LEQ, feature, np.inf, copy_of(positive), copy_of(fallen), root_id)
        by_sign = add(LEQ, feature, 0.0, copy_of(negative), upper, root_id)
        alone = if_finite(later, by_sign, lambda: copy_of(fallen))
        root = add(MEMBER, feature, 0.0, root, alone, root_id)
        later.append(feature)
    root = if_finite([f for f in range(n_features) if f not in lone], root, lambda: copy_of(fallen))
    old: tuple[Array, ...] = (
        tree.mode,
        tree.feature,
        tree.value,
        tree.true,
        tree.false,
        tree.node_id,
    )
    fields: list[Array] = list(map(np.append, old, zip(*added, strict=True)))
    modes, features, values, true, false, node_id = fields
    ranges = finite_range(np.flatnonzero(modes == MEMBER), dtype)
    tests = modes, features, values, true, false, np.zeros(len(modes), bool)
    return Branches(np.array([root]), *tests, node_id, ranges)


def _walk(tree: Branches, feature: int, value: float) -> tuple[int, list[int]]:
    """The leaf reached when all other features are NaN, and the features tested on the way."""
    node, tested = int(tree.roots[0]), []
    while tree.mode[node] != END:
        tested.append(int(tree.feature[node]))
        holds = tested[-1] == feature and ORDERINGS[tree.mode[node]](value, tree.value[node])
        node = int((tree.true if holds else tree.false)[node])
    return node, tested
