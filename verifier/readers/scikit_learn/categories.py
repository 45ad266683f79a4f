"""Categorical columns, which scikit-learn turns into codes before its trees see them.

A value must equal a category exactly, in the input's own type. Any other value counts as NaN.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from forest_encodings import floats
from forest_encodings.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    row_of_each_entry,
    starts_of,
    take_rows,
)
from forest_encodings.errors import InputError
from forest_encodings.floats import FloatType
from forest_encodings.forest import LEAF, Forest, make_forest
from verifier.readers.limits import MAX_CATEGORY_ROUTES, check_intact, check_size
from verifier.readers.source import Source, native_first
from verifier.readers.splits import nodes_of, with_sets

# A tree's `split_kind`.
_THRESHOLD, _BITSET, _HASH = range(3)
_NUMERIC = -1


class _Tests(NamedTuple):
    #: Per node of the forest, whether it tests a categorical column.
    chosen: Bools
    #: Each category that a node sends the other way than NaN, and that node.
    value: Floats
    node: Ints


def category_lists(coder: Any, step: str) -> list[Floats]:
    """For each categorical column, the number behind each code. `step` names the encoder."""
    steps, features = coder._preprocessor.named_transformers_, np.flatnonzero(coder.is_categorical_)
    check = steps["numerical"].func
    encoded = coder._preprocessor._transformer_to_input_indices[step]
    intact = getattr(check, "func", check) is check_array and np.array_equal(encoded, features)
    check_intact(intact, "its preprocessing was changed")
    lists = []
    for feature, categories in zip(features, steps[step].categories_, strict=True):
        if categories.dtype.kind not in "biuf" or np.any(np.abs(categories.astype(float)) >= 2**53):
            raise InputError(
                f"the categories of feature {feature} are not plain numbers; "
                "encode them as numbers before training"
            )
        values = categories[categories == categories].astype(np.float64)
        check_intact(np.all(np.diff(values) > 0), "its categories are out of order")
        lists.append(values)
    return lists


def has_categories(estimator: Any) -> bool:
    return getattr(estimator, "_preprocessor", None) is not None


def with_category_tests(source: Source, estimator: Any, members: Sequence[Any]) -> Source:
    """`source` has read every test as a threshold. Since version 1.10, some may not be."""
    if not hasattr(members[0].tree_, "split_kind"):
        return source
    forest = source.read("float32")
    assert isinstance(forest, Forest)
    # A forest recodes its input once. In bagging and AdaBoost, each member does.
    shared = has_categories(estimator)
    twice = shared and any(has_categories(m) for m in members if m is not estimator)
    check_intact(not twice, "its preprocessing was changed")
    coders = [estimator] * len(members) if shared else members
    tests = _read_tests(forest, members, coders)
    if not any(map(has_categories, coders)):
        return source
    read = cache(partial(_with_tests, forest, tests, _only_categorical(estimator, coders)))
    return replace(source, dtypes=native_first("float64"), read=read)


def _read_tests(forest: Forest, members: Sequence[Any], coders: Sequence[Any]) -> _Tests:
    trees, inner = [member.tree_ for member in members], forest.trees.feature != LEAF
    first = starts_of([one.node_count for one in trees])
    position = first[row_of_each_entry(forest.trees.root)] + forest.node_id

    def field(name: str, nodes: Array) -> Array:
        return np.asarray(np.concatenate([getattr(one, name) for one in trees])[position[nodes]])

    lists, list_of_node = _lists_by_node(trees, coders)
    chosen = inner & (list_of_node[position] != _NUMERIC)
    plain = field("split_kind", inner & ~chosen) == _THRESHOLD
    check_intact(plain.all(), "a tree tests categories that the model lacks")
    if not chosen.any():
        return _Tests(chosen, np.zeros(0), np.zeros(0, np.int64))

    start, own_list = starts_of([len(values) for values in lists]), list_of_node[position[chosen]]
    check_size(int(np.diff(start)[own_list].sum()), MAX_CATEGORY_ROUTES, "routes of categories")
    taken, entry = take_rows(start, own_list)
    test = row_of_each_entry(taken)
    parts = (field(name, chosen) for name in ("split_kind", "threshold", "_left_cat_bitset"))
    left = _goes_left(*parts, test=test, code=(entry - start[own_list][test]).astype(np.uint32))
    node = np.flatnonzero(chosen)[test]
    apart = left != forest.trees.nan_left[node]
    return _Tests(chosen, np.concatenate(lists)[entry[apart]], node[apart])


def _lists_by_node(trees: Sequence[Any], coders: Sequence[Any]) -> tuple[list[Floats], Ints]:
    """All lists of categories, and the one that each node of the stacked trees tests."""
    lists: list[Floats] = []
    by_column = {}
    for coder in dict.fromkeys(filter(has_categories, coders)):
        number = len(lists) + np.cumsum(coder.is_categorical_) - 1
        by_column[coder] = np.where(coder.is_categorical_, number, _NUMERIC)
        lists += category_lists(coder, "categorical")
    numeric = np.array([_NUMERIC])
    pairs = zip(trees, coders, strict=True)
    found = [by_column.get(coder, numeric).take(one.feature, mode="clip") for one, coder in pairs]
    return lists, np.concatenate(found)


def _goes_left(kind: Ints, threshold: Floats, words: Array, *, test: Ints, code: Array) -> Bools:
    """Where each `test` sends its `code`. The other arrays have a row per test."""
    check_intact(np.isin(kind, (_THRESHOLD, _BITSET, _HASH)).all(), "a test is unknown")
    in_set = words[test, code % 256 // 32] >> code % 32
    hashed = words[test, 0] ^ code  # Wellons' lowbias32, seeded by the first word
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        hashed = (hashed ^ hashed >> shift) * np.uint32(factor)
    choices = code <= threshold[test], in_set & 1 == 1, hashed & 1 == 1
    return np.asarray(np.choose(kind[test], choices))


def _only_categorical(estimator: Any, coders: Sequence[Any]) -> Bools:
    """The columns that no member casts to float32."""
    only = np.ones(estimator.n_features_in_, bool)
    given = getattr(estimator, "estimators_features_", [np.arange(len(only))] * len(coders))
    for coder, columns in dict(zip(coders, given, strict=True)).items():
        only[columns[~coder.is_categorical_] if has_categories(coder) else columns] = False
    return only


def _with_tests(forest: Forest, tests: _Tests, uncast: Bools, dtype: FloatType) -> Forest:
    forest = forest.before_cast(dtype)
    nodes, held = nodes_of(forest), floats.nearest(tests.value, dtype) == tests.value
    members = tests.node[held], tests.value[held], tests.value[held]
    nodes = with_sets(nodes, tests.chosen, ~nodes.nan_left, members, dtype)
    high = np.maximum(forest.accepts.high, floats.largest(dtype) * uncast)
    accepts = replace(forest.accepts, low=-high, high=high)
    return make_forest(nodes, forest.votes, forest.readout, accepts, forest.feature_names)
