"""Cells: the ranges of one feature that no test tells apart.

Cells are numbered along one axis, feature after feature, each feature's NaN cell last. An *edge*
`e` lies just below cell `e`, and a set of cells is the sorted list of edges at which it switches.
From here on there are no floats, casts or special cases for NaN.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Bools, Floats, Ints, row_of_each_entry, starts_of
from forest_encodings.domain import Domain
from forest_encodings.forest import LEAF, Trees
from forest_encodings.kernel import kernel


class Tests(NamedTuple):
    """Tests on floats, each of one feature, as in `Trees`. Rows with `LEAF` are not tests."""

    feature: Ints
    nan_left: Bools
    cut_start: Ints
    cuts: Floats


class CellSets(NamedTuple):
    """Set `i` holds a cell of its feature if an odd count of its edges lies at or below it.

    For a test, it is the set that goes right.
    """

    feature: Ints
    start: Ints
    edges: Ints


class Box(NamedTuple):
    """Per feature, the cells `low <= cell < high`."""

    low: Ints
    high: Ints


@dataclass(frozen=True, eq=False)
class Cells:
    domain: Domain
    #: Feature `f` owns the cells `first[f]:first[f + 1]`.
    first: Ints
    #: Each cell's largest member, or NaN.
    top: Floats

    def whole(self) -> Box:
        return Box(self.first[:-1].copy(), self.first[1:].copy())

    def bottom(self, cells: Ints) -> Floats:
        """The smallest member of each cell, or NaN."""
        feature = self.feature_of(cells)
        following = self.domain.member_after(feature, self.top[cells - 1])
        bottom = np.where(cells == self.first[feature], self.domain.low[feature], following)
        return np.where(np.isnan(self.top[cells]), np.nan, bottom)

    def feature_of(self, cells: Ints) -> Ints:
        return np.asarray(np.searchsorted(self.first, cells, side="right") - 1)

    @cached_property
    def first_as_list(self) -> list[int]:
        return list(self.first.tolist())

    @cached_property
    def located_rows(self) -> Ints:
        """The cells of the domain's listed rows."""
        assert self.domain.rows is not None
        return self.locate(self.domain.rows)

    def locate(self, rows: Floats) -> Ints:
        """The cell of each value. A value outside the domain gets a cell near it."""
        located = np.empty(rows.shape, np.int64)
        for feature, (first, end) in enumerate(zip(self.first[:-1], self.first[1:], strict=True)):
            located[:, feature] = first + np.searchsorted(
                self.top[first : end - 1], rows[:, feature]
            )
        return located


def tests_of(trees: Trees) -> Tests:
    return Tests(trees.feature, trees.nan_left, trees.cut_start, trees.cuts)


def divide(domain: Domain, *groups: Tests) -> tuple[Cells, list[CellSets]]:
    """Cut the domain's ranges at every test, and restate each group of tests on the cells."""
    owners = [group.feature[row_of_each_entry(group.cut_start)] for group in groups]
    feature = np.concatenate(owners).astype(np.int64)
    cuts = domain.member_at_or_below(feature, np.concatenate([group.cuts for group in groups]))
    below = cuts < domain.low[feature]
    inside = ~below & (cuts < domain.high[feature])
    cut_feature, distinct, rank = _distinct_cuts(feature[inside], cuts[inside], domain.dtype)

    n_cuts = np.bincount(cut_feature, minlength=domain.n_features)
    first = starts_of(n_cuts + 1 + domain.missing)
    numbers_end = first[:-1] + n_cuts + 1
    cell_under_cut = np.arange(len(distinct)) + (first - starts_of(n_cuts))[cut_feature]
    top = np.full(first[-1], np.nan)
    top[cell_under_cut], top[numbers_end - 1] = distinct, domain.high

    edges = np.where(below, first[feature], numbers_end[feature])
    edges[inside] = cell_under_cut[rank] + 1
    parts = np.split(edges, np.cumsum([len(owner) for owner in owners])[:-1])
    sets = [
        CellSets(group.feature, *_switches(group, part, first, numbers_end))
        for group, part in zip(groups, parts, strict=True)
    ]
    return Cells(domain, first, top), sets


def _distinct_cuts(
    feature: Ints, cuts: Floats, dtype: floats.FloatType
) -> tuple[Ints, Floats, Ints]:
    """The distinct (feature, cut) pairs in order, and each given pair's rank among them."""
    if dtype == "float32":
        order = floats.to_key(cuts, dtype) + 2**31
    else:
        order = np.unique(cuts, return_inverse=True)[1]
    pairs, rank = np.unique((feature << 32) | order, return_inverse=True)
    distinct = np.empty(len(pairs))
    distinct[rank] = cuts
    return pairs >> 32, distinct, rank


@kernel
def _switches(tests: Tests, edge_of_cut: Ints, first: Ints, numbers_end: Ints) -> tuple[Ints, Ints]:
    """Each test's edges, without those that cancel or lie past the end, and with one for NaN."""
    start = np.zeros(len(tests.feature) + 1, np.int64)
    edges = np.empty(len(edge_of_cut) + len(tests.feature), np.int32)
    size = 0
    for test, feature in enumerate(tests.feature):
        if feature != LEAF:
            end = numbers_end[feature]
            for entry in range(tests.cut_start[test], tests.cut_start[test + 1]):
                edge = edge_of_cut[entry]
                if size > start[test] and edges[size - 1] == edge:
                    size -= 1
                elif edge < end:
                    edges[size] = edge
                    size += 1
            ends_left = (size - start[test]) % 2 == 0
            if end < first[feature + 1] and ends_left != tests.nan_left[test]:
                edges[size] = end
                size += 1
        start[test + 1] = size
    return start, edges[:size].copy()
