"""From scores to a label, and from the graph's answer to the model form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array, Bools, Floats
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.forest import Forest, make_forest
from forest_encodings.readout import Readout, Votes
from verifier.readers.margins import first_margin
from verifier.readers.onnx.scores import (
    EXP_ERROR,
    Curve,
    Leafwise,
    Share,
    Sum,
    Unmodelled,
    as_curve,
    as_leafwise,
    as_sum,
)
from verifier.readers.splits import join_nodes

# Two exponentials, each off by EXP_ERROR, must differ by two float32 steps to stay apart when
# they are scaled by the same number.
_SOFTMAX_SLACK = 2 * EXP_ERROR + 2.0**-22
# Within this, no exponential or quotient of them leaves the normal float32 numbers.
_MAX_EXPONENT = 30.0


@dataclass(frozen=True, eq=False)
class Decision:
    """A label. The fields mean what they do in `Readout`."""

    scores: tuple[Sum, ...]
    classes: Array
    cut: float | None = None
    skips_absent: bool = False
    slack: float = 0.0
    squash: str = ""

    def leafwise(self) -> Leafwise:
        columns = [as_leafwise(score) for score in self.scores]
        if self.slack or self.skips_absent or len({column.block for column in columns}) > 1:
            raise Unmodelled("the label of several trees is used as a number")
        table = np.stack([column.values for column in columns], axis=1).astype(np.float64)
        chosen = table.argmax(axis=1) if self.cut is None else (table[:, 0] >= self.cut) * 1
        return Leafwise(columns[0].block, self.classes[chosen])


def first_maximum(entries: Sequence[Any]) -> Decision:
    positions = np.arange(len(entries))
    if all(isinstance(entry, Share) for entry in entries):
        group = entries[0].group
        if [(entry.group, entry.index) for entry in entries] == [
            (group, k) for k in range(len(group))
        ]:
            return Decision(group, positions, slack=_SOFTMAX_SLACK, squash="onnxruntime's softmax")
    if all(isinstance(entry, Curve) and entry.names[-1:] == ["Normalise"] for entry in entries):
        return _normalised_maximum(entries)
    if len(entries) == 2 and all(isinstance(entry, Sum | Curve | Share) for entry in entries):
        first, second = map(as_curve, entries)
        if first.of is second.of and first.direction() != second.direction():
            return _switch(
                second.of,
                lambda sums, error: second.at(sums, error) > first.at(sums, -error),
                (first, second),
            )
    return Decision(tuple(map(as_sum, entries)), positions)


def comparison(entry: Any, compare: np.ufunc, limit: float) -> Decision:
    """`compare(entry, limit)`, for one of the four orderings."""
    curve = as_curve(entry)
    upward = 1 if compare in (np.greater, np.greater_equal) else -1
    decision = _switch(
        curve.of,
        lambda sums, error: np.asarray(compare(curve.at(sums, error * upward), limit)),
        (compare.__name__, limit, curve),
        upward,
    )
    return replace(decision, classes=decision.classes.astype(bool))


def _switch(
    margin: Sum, holds: Callable[[Floats, float], Bools], steps: tuple[Any, ...], upward: int = 1
) -> Decision:
    """1 where `holds`, which follows the last curve in `steps`, or opposes it if `upward` is -1."""
    curves = [step for step in steps if isinstance(step, Curve)]
    rising = curves[-1].direction() == upward
    reach = margin.reach() + 1

    def cut(error: float) -> float:
        return first_margin(lambda sums: holds(sums, error) == rising, reach, margin.dtype)

    names = {name for curve in curves for name in curve.names}
    middle, slack = cut(0), 0.0
    if names & {"Sigmoid", "Exp", "Share"}:
        slack = max(abs(cut(error) - middle) for error in (-1, 1))
    if slack and names & {"Exp", "Share"}:
        raise Unmodelled("the label depends on one output of a softmax or an exponential")
    described = [[bend[:2] for bend in s.bends] if isinstance(s, Curve) else s for s in steps]
    squash = f"onnxruntime's {described}" if slack else ""
    classes = np.array([0, 1] if rising else [1, 0])
    return Decision((margin,), classes, cut=middle, slack=slack, squash=squash)


def _normalised_maximum(curves: Sequence[Curve]) -> Decision:
    """A softmax spelled out with Exp and Div, as in an exported AdaBoost."""
    bends, scores = curves[0].bends, tuple(curve.of for curve in curves)
    scale = float(bends[0].operand) if bends[0].name == "Mul" else 1.0
    exponent = scale * max(score.reach() for score in scores)
    denominator = bends[-1].operand
    if not (
        all(curve.bends == bends and curve.of.dtype == "float32" for curve in curves)
        and curves[0].names in (["Exp", "Normalise"], ["Mul", "Exp", "Normalise"])
        and 0 <= exponent <= _MAX_EXPONENT
        and scale > 0
        and 1e-20 < denominator.low <= denominator.high < 1e20
    ):
        raise Unmodelled("the scores are normalised in a way that may change their order")
    slack = (_SOFTMAX_SLACK + exponent * 2.0**-23) / scale
    squash = f"onnxruntime's Exp of {scale} times the scores, normalised"
    if len(scores) == 2 and _mirrored(*scores):
        cut = float(floats.after(0, "float32"))
        return Decision(scores[1:], np.arange(2), cut=cut, slack=slack / 2, squash=squash)
    return Decision(scores, np.arange(len(scores)), slack=slack, squash=squash)


def _mirrored(one: Sum, other: Sum) -> bool:
    """Whether each is the other's negative, so that one margin says it all."""
    settings = one.divisor, -one.offset, len(one.parts)
    return settings == (other.divisor, other.offset, len(other.parts)) and all(
        this.block is that.block
        and np.array_equal(this.leaves, that.leaves)
        and np.array_equal(this.weights, -that.weights)
        for this, that in zip(one.parts, other.parts, strict=True)
    )


def to_forest(answer: Any, accepts: Domain, names: tuple[str, ...] | None) -> Forest:
    """The model whose label or value is `answer`."""
    scores = answer.scores if isinstance(answer, Decision) else (as_sum(answer),)
    if len({(score.dtype, score.divisor) for score in scores}) > 1:
        raise InputError("the classes' scores are summed in different ways; see docs/models.md")
    error = max(score.slack for score in scores)
    readout = Readout(
        start=np.zeros(len(scores)),
        offset=np.array([score.offset for score in scores]),
        classes=None,
        dtype=scores[0].dtype,
        divisor=scores[0].divisor,
        ordered=False,
        slack=error,
        squash="a cast between float types" if error else "",
    )
    if isinstance(answer, Decision):
        if len(set(answer.classes.tolist())) < len(answer.classes):
            raise InputError(
                "two classes get the same label; export the model with distinct labels"
            )
        readout = replace(
            readout,
            classes=answer.classes,
            cut=answer.cut,
            skips_absent=answer.skips_absent,
            slack=answer.slack + 2 * error,
            squash=", then ".join(filter(None, (readout.squash, answer.squash))),
        )
    parts = [(score, part) for score, one in enumerate(scores) for part in one.parts]
    blocks = sorted({part.block for _, part in parts}, key=lambda block: block.position)
    nodes, starts = join_nodes([block.nodes for block in blocks])
    first = dict(zip(blocks, starts, strict=False))
    leaf = np.concatenate([part.leaves + first[part.block] for _, part in parts])
    score = np.repeat([score for score, _ in parts], [len(part.leaves) for _, part in parts])
    weight = np.concatenate([part.weights for _, part in parts])
    order = np.flatnonzero((weight != 0) | readout.skips_absent)
    order = order[np.argsort(leaf[order], kind="stable")]
    votes = Votes.from_entries(len(nodes.left), leaf[order], score[order], weight[order])
    return make_forest(nodes, votes, readout, accepts, names)
