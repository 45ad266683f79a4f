"""Majority forests as JSON, the form in which `verifier search` saves them.

A tree is a label, `[column, tree if 0, tree if 1]`, or `[column, threshold, tree if the value is
at most the threshold, tree otherwise]`. The short form has the threshold 0.5. The forest gives
the label with the most votes, and a tie goes to the label that comes first in `classes`.
"""

import sys
from typing import Any

import numpy as np

from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.forest import LEAF, Forest, Nodes, make_forest
from forest_encodings.readout import Readout, Votes

FORMAT = "forest-verifier/forest"
VERSION = 1

_MAX_FEATURES = 1_000_000


def read_forest(document: dict[str, Any]) -> Forest:
    if document.get("version") != VERSION:
        raise InputError(
            f"the forest has format version {document.get('version')!r}, and this program reads "
            f"version {VERSION}; save it again, or upgrade forest-verifier"
        )
    n_features, names = document.get("n_features"), document.get("feature_names")
    classes, trees = document.get("classes"), document.get("trees")
    if type(n_features) is not int or not 0 < n_features <= _MAX_FEATURES:
        raise _damaged(f"n_features must be a count from 1 to {_MAX_FEATURES:,}")
    if names is not None and not (_is_list_of(names, str) and len(names) == n_features):
        raise _damaged("feature_names must be null, or hold one name per feature")
    if not (_is_list_of(classes, str) or _is_list_of(classes, int, float)) or not classes:
        raise _damaged("classes must list the labels, all text or all numbers")
    if len(set(classes)) < len(classes):
        raise _damaged("a label appears twice in classes")
    if not isinstance(trees, list):
        raise _damaged("trees must be a list")
    nodes, label = _flatten(trees, n_features, {name: i for i, name in enumerate(classes)})
    leaves = np.flatnonzero(nodes.left == LEAF)
    votes = Votes.from_entries(len(label), leaves, np.array(label)[leaves], np.ones(len(leaves)))
    readout = Readout(np.zeros(len(classes)), np.zeros(len(classes)), np.array(classes))
    accepts = Domain.every(n_features, "float64", infinite=True)
    return make_forest(nodes, votes, readout, accepts, names and tuple(names))


def _flatten(
    trees: list[Any], n_features: int, position: dict[Any, int]
) -> tuple[Nodes, list[int]]:
    """The nodes, tree by tree and breadth first, and the position of each leaf's label."""
    roots, cuts = [], []
    rows: list[tuple[int, ...]] = []
    for number, tree in enumerate(trees):
        roots.append(len(rows))
        queue = [tree]
        for node_id, node in enumerate(queue):
            if isinstance(node, str | int | float) and node in position:
                rows.append((LEAF, LEAF, LEAF, node_id, position[node]))
                cuts.append(0.0)
            elif _is_test(node, n_features):
                left = roots[-1] + len(queue)
                rows.append((left, left + 1, node[0], node_id, LEAF))
                cuts.append(float(node[1]) if len(node) == 4 else 0.5)
                queue += node[-2:]
            else:
                raise _damaged(f"node {node_id} of tree {number} is neither a class nor a test")
    lefts, rights, features, node_ids, labels = np.array(rows, np.int64).reshape(-1, 5).T
    nan_left = np.zeros(len(rows), np.bool_)
    nodes = Nodes(np.array(roots), lefts, rights, features, nan_left, np.array(cuts), node_ids)
    return nodes, labels.tolist()


def _is_test(node: Any, n_features: int) -> bool:
    if not isinstance(node, list) or len(node) not in (3, 4):
        return False
    finite = all(type(cut) in (int, float) and abs(cut) <= sys.float_info.max for cut in node[1:-2])
    return finite and type(node[0]) is int and 0 <= node[0] < n_features


def _is_list_of(value: Any, *kinds: type) -> bool:
    return isinstance(value, list) and all(isinstance(entry, kinds) for entry in value)


def _damaged(fault: str) -> InputError:
    return InputError(f"{fault}; correct the forest file, or save it again")
