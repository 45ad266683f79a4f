"""Turning the first differing input into one that is easy to read: near a real row, or round."""

import numpy as np

from forest_encodings import evaluate, floats
from forest_encodings.arrays import Floats, Ints
from verifier.equivalence.candidates import box_around
from verifier.equivalence.stages import Stages

_ROWS_TRIED = 4
_MOST_DIGITS = 9


def simplified(stages: Stages, row: Floats, like: Floats | None) -> tuple[Floats, int | None]:
    """Another input that differs just as clearly, and the row of `like` that it is near."""
    domain = stages.domain
    if domain.rows is not None:
        return row, None
    nearest = None
    if like is None:
        simple = _towards(stages, row, np.zeros(len(row)), np.flatnonzero(~np.isfinite(row)))
        simple = _rounded(simple, *_room_around(stages, simple), domain.dtype)
    else:
        targets = np.nan_to_num(like, nan=0.0, posinf=0.0, neginf=0.0)
        spread = np.maximum(targets.std(axis=0), np.finfo(np.float32).tiny)

        def distances(rows: Floats, others: Floats) -> Floats:
            return np.asarray(np.fmin(np.abs(rows - others) / spread, 1e6).sum(axis=-1))

        reached = np.clip(targets, *_room_around(stages, row))
        tried = np.argsort(distances(reached, targets))[:_ROWS_TRIED]
        moved = np.array([_towards(stages, row, targets[i], np.arange(len(row))) for i in tried])
        best = distances(moved, targets[tried]).argmin()
        simple, nearest = moved[best], int(tried[best])
    before, after = zip(*stages.judge.examine(np.array([row, simple])), strict=True)
    as_clear = after[0] and after[1] <= before[1]
    return (simple, nearest) if as_clear and domain.admits(simple).all() else (row, None)


def _towards(stages: Stages, row: Floats, target: Floats, features: Ints) -> Floats:
    """Take over the target's values one by one while the models still differ, then close in."""
    domain, pair = stages.domain, stages.pair
    target = domain.member_at_or_below(
        np.arange(len(row)), np.clip(target, domain.low, domain.high)
    )
    bound, tolerance = stages.comparison.tie_bounds[0], stages.comparison.tolerance or 0

    def state(candidate: Floats) -> tuple[bool, bool, bool]:
        first, second = (pair.run(side, candidate[None]) for side in range(2))
        differ = abs(first.outputs[0] - second.outputs[0]) > tolerance
        clear = pair.regression or evaluate.leads(pair.models[0].readout, first.scores)[0] > bound
        return bool(differ), bool(clear), bool(np.isfinite(candidate).all())

    wanted = state(row)
    row = np.where(np.isfinite(row), np.clip(target, *_room_around(stages, row)), row)
    for feature in features[row[features] != target[features]][: pair.rows_at_once]:
        candidate = row.copy()
        candidate[feature] = target[feature]
        if wanted[0] and state(candidate) == wanted:
            row = candidate
    return np.where(np.isfinite(row), np.clip(target, *_room_around(stages, row)), row)


def _room_around(stages: Stages, row: Floats) -> tuple[Floats, Floats]:
    """Per feature, the numbers that reach the same leaves as the row."""
    cells = stages.comparison.cells
    if any(side.is_open for side in stages.sides):
        return row, row
    box = box_around(stages.comparison.joint.trees, cells.locate(row[None])[0], cells.whole())
    last = np.minimum(box.high, cells.first[1:] - cells.domain.missing) - 1
    return cells.bottom(box.low), cells.top[last]


def _rounded(row: Floats, low: Floats, high: Floats, dtype: floats.FloatType) -> Floats:
    """Each finite value as the shortest decimal in its range, nearest to 0."""
    result = row
    for digits in range(_MOST_DIGITS, -1, -1):
        with np.errstate(all="ignore"):
            away = np.sign(row) * np.ceil(np.abs(row) * 10.0**digits) / 10.0**digits
        short = floats.nearest(away, dtype)
        result = np.where(np.isfinite(row) & (low <= short) & (short <= high), short, result)
    return result + 0.0
