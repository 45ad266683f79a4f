"""A tree as text: one rule per leaf, with one range per feature."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from forest_encodings.forest import LEAF
from verifier.support.text import printable


class _Range(NamedTuple):
    """`low < x <= high`, and maybe NaN."""

    low: float = -np.inf
    high: float = np.inf
    missing: bool = True


def conditions(
    estimator: Any, names: Sequence[str], with_missing: Collection[int]
) -> Iterator[tuple[int, str]]:
    """Each leaf from left to right, and what leads to it. NaN is shown for `with_missing` only."""
    tree = estimator.tree_
    left, right, nan_left = tree.children_left, tree.children_right, tree.missing_go_to_left
    features, cuts = tree.feature.tolist(), tree.threshold.tolist()
    waiting: list[tuple[int, dict[int, _Range]]] = [(0, {})]
    while waiting:
        node, box = waiting.pop()
        if left[node] == LEAF:
            parts = (_describe(names[f], box[f], f in with_missing) for f in box)
            yield node, " and ".join(parts) or "always"
            continue
        feature, cut = features[node], cuts[node]
        low, high, missing = box.get(feature, _Range())
        above = _Range(max(low, cut), high, missing and not nan_left[node])
        below = _Range(low, min(high, cut), missing and bool(nan_left[node]))
        waiting.append((int(right[node]), box | {feature: above}))
        waiting.append((int(left[node]), box | {feature: below}))


def _describe(name: str, allowed: _Range, show_missing: bool) -> str:
    name = printable(name)
    # The shortest digits that give back the same float32.
    low, high = str(np.float32(allowed.low)), str(np.float32(allowed.high))
    if allowed.low >= allowed.high:
        return f"{name} is missing"
    if allowed.low == -np.inf:
        text = f"{name} is present" if allowed.high == np.inf else f"{name} <= {high}"
    else:
        text = f"{name} > {low}" if allowed.high == np.inf else f"{low} < {name} <= {high}"
    return f"({text} or missing)" if show_missing and allowed.missing else text
