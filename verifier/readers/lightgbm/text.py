"""LightGBM's text format, checked and turned into arrays."""

import re
from typing import NamedTuple

import numpy as np

from forest_encodings.arrays import Array, Floats, Ints, row_of_each_entry, starts_of, take_rows
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Nodes
from verifier.readers.limits import MAX_CLASSES, MAX_FEATURES, check_intact, check_size
from verifier.readers.splits import set_bits, stack_trees, truncating_to, with_range_sent, with_sets

Fields = dict[str, str]

#: Inputs no larger than this in size become 0 before they reach the trees.
_ZERO = float(np.float32(1e-35))
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_MISSING_NONE, _MISSING_ZERO, _MISSING_NAN = 0, 1, 2
_PER_TEST = ("split_feature", "threshold", "decision_type", "left_child", "right_child")
_PREDICTING = ("num_leaves", "num_cat", *_PER_TEST, "leaf_value", "cat_boundaries", "cat_threshold")
_WHOLE, _DECIMAL = re.compile(r"[-0-9 ]*"), re.compile(r"[-+.0-9e inf]*")


class Boosted(NamedTuple):
    header: Fields
    trees: list[Fields]
    n_features: int
    n_scores: int

    def text(self) -> str:
        """The lines that decide predictions, and no others: LightGBM trusts what it parses."""
        header = {
            "num_class": self.n_scores,
            "num_tree_per_iteration": self.n_scores,
            "label_index": 0,
            "max_feature_idx": self.n_features - 1,
            "feature_names": " ".join(f"Column_{index}" for index in range(self.n_features)),
            "feature_infos": " ".join(["none"] * self.n_features),
        } | {key: self.header[key] for key in ("objective", "average_output") if key in self.header}
        lines = ["tree", *(f"{key}={value}" for key, value in header.items()), ""]
        for number, tree in enumerate(self.trees):
            kept = (f"{key}={tree[key]}" for key in _PREDICTING if key in tree)
            lines += [f"Tree={number}", *kept, "", ""]
        return "\n".join([*lines, "end of trees", "", "pandas_categorical:null", ""])


def parse(text: str, rounds: int = 0) -> Boosted:
    """With `rounds` above 0, only that many are kept."""
    body, end, _ = text.replace("\r\n", "\n").partition("\nend of trees")
    check_intact(end, "the file is cut short")
    header, *trees = (_fields(block) for block in body.split("\nTree="))
    if not trees:
        raise InputError("the model has no trees; train it first")
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise InputError("linear leaves (linear_tree) are not supported; train without them")
    n_features = check_size(int(header["max_feature_idx"]) + 1, MAX_FEATURES, "features")
    n_scores = check_size(int(header["num_class"]), MAX_CLASSES, "classes")
    listed = len(header["tree_sizes"].split()) if "tree_sizes" in header else len(trees)
    check_intact(
        int(header.get("num_tree_per_iteration", n_scores)) == n_scores
        and len(trees) % n_scores == 0
        and len(trees) == listed,
        "trees are missing",
    )
    return Boosted(
        header, trees[: rounds * n_scores] if rounds > 0 else trees, n_features, n_scores
    )


def read_nodes(trees: list[Fields]) -> tuple[Nodes, Ints, Floats]:
    """The nodes, and the tree and value of each. Leaf `i` has the id `-1 - i`, as in the file."""
    n_leaves = _numbers(trees, "num_leaves", np.ones(len(trees), np.int64))
    value = _numbers(trees, "leaf_value", n_leaves)
    check_intact(np.all(n_leaves > 0), "a tree has no leaves")
    n_tests, sizes = n_leaves - 1, 2 * n_leaves - 1
    tree = np.repeat(np.arange(len(trees)), sizes)
    position = np.arange(len(tree)) - starts_of(sizes)[tree]
    inner = position < n_tests[tree]

    def spread(values: Array, where: Array = inner) -> Array:
        full = np.zeros(len(tree), values.dtype)
        full[where] = values
        return full

    feature, threshold, decision, left, right = (
        spread(_numbers(trees, key, n_tests)) for key in _PER_TEST
    )
    missing = decision >> 2
    check_intact(np.all((decision >= 0) & (missing <= _MISSING_NAN)), "a decision_type is unknown")
    check_intact(
        np.all(np.maximum(left, right)[inner] < n_tests[tree][inner]), "a child is missing"
    )
    left, right = (np.where(child < 0, n_tests[tree] + ~child, child) for child in (left, right))
    categorical = decision & _CATEGORICAL != 0
    default_left, zero_left = decision & _DEFAULT_LEFT != 0, threshold >= 0
    nan_left = np.where(missing == _MISSING_NONE, zero_left, default_left) & ~categorical
    nodes = stack_trees(sizes, np.where(inner, left, LEAF), right, feature, nan_left, threshold)
    nodes = nodes._replace(node_id=np.where(inner, position, n_tests[tree] - 1 - position))
    zero_left = np.where(missing == _MISSING_ZERO, default_left, zero_left)
    banded = inner & ~categorical & ((missing == _MISSING_ZERO) | (np.abs(threshold) <= _ZERO))
    nodes = with_range_sent(nodes, banded, (-_ZERO, _ZERO), zero_left, "float64")
    tested = np.flatnonzero(categorical)
    row, members = _categories(trees, tree[tested], threshold[tested])
    ranges = tested[row], *truncating_to(members, "float64")
    return with_sets(nodes, categorical, True, ranges, "float64"), tree, spread(value, ~inner)


def _fields(block: str) -> Fields:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _numbers(trees: list[Fields], key: str, counts: Ints) -> Array:
    """One line of every tree. Only spellings that LightGBM reads as Python does are let through."""
    decimal = key in ("threshold", "leaf_value")
    lines = [tree.get(key, "") for tree in trees]
    found = [line.count(" ") + 1 if line else 0 for line in lines]
    joined = " ".join(filter(None, lines))
    plain = (_DECIMAL if decimal else _WHOLE).fullmatch(joined)
    check_intact(plain and np.array_equal(found, counts), f"a tree's {key} is cut short or garbled")
    return np.array(joined.split(" ") if joined else [], np.float64 if decimal else np.int64)


def _categories(trees: list[Fields], tree: Ints, index: Floats) -> tuple[Ints, Ints]:
    """Each member of the `index`-th set of each `tree`, and its position in those arguments."""
    n_sets = _numbers(trees, "num_cat", np.ones(len(trees), np.int64))
    n_bounds = np.where(n_sets == 0, 0, n_sets + 1)
    bounds, first = _numbers(trees, "cat_boundaries", n_bounds), starts_of(n_bounds)
    check_intact(np.all(n_sets >= 0), "a count of sets is negative")
    n_words = np.where(n_sets > 0, np.append(bounds, 0)[first[1:] - 1], 0)
    words = _numbers(trees, "cat_threshold", n_words)
    bounds = bounds + np.repeat(starts_of(n_words)[:-1], n_bounds)
    check_intact(
        np.all(np.diff(bounds, prepend=0) >= 0)
        and np.all((words >= 0) & (words < 2**32))
        and np.all((index >= 0) & (index < n_sets[tree]) & (index == np.floor(index))),
        "a set of categories is out of place",
    )
    start, entries = take_rows(bounds, first[tree] + index.astype(np.int64))
    bits = set_bits(words[entries])
    row = row_of_each_entry(start)[bits // 32]
    return row, bits - 32 * start[row]
