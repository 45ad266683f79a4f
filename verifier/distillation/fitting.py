"""Fits a tree to rows by any method: generate, label, grow, prune."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from forest_encodings.arrays import Array, Floats
from forest_encodings.errors import InputError
from verifier.distillation import mixing, paper
from verifier.distillation.bins import make_slots
from verifier.distillation.columns import Columns
from verifier.distillation.generators import Random, in_blocks
from verifier.distillation.grower import Lookahead, grow, make_sample
from verifier.distillation.histograms import Sample
from verifier.distillation.pruning import KNEE_RANGE, Prunings
from verifier.distillation.teacher import Teacher
from verifier.distillation.tree import Tree
from verifier.distillation.waiting import Steps
from verifier.support.arguments import check_choice, check_count
from verifier.support.deadline import Deadline, OutOfTime
from verifier.support.progress import progress

Method = Literal["auto", "cart", "born-again", "autoencoder"]

MAX_SAMPLE_BYTES = 2**32
_SAMPLES_PER_LEAF, _FEWEST_SAMPLES, _MOST_SAMPLES = 2000, 200_000, 2_000_000
_DEFAULT_SAMPLE_BYTES = 2**29
_BYTES_PER_ROW_BESIDE_CODES = 32
_MOST_COUNTERS = 2**22
_LOOKAHEAD_WIDTH = 4


class Fitted(NamedTuple):
    tree: Tree
    #: The same tree at other sizes.
    prunings: Prunings
    #: The share of the generated rows that each generator made.
    generators: dict[str, float]
    generated: int
    #: Whether some step stopped early for lack of time.
    cut_short: bool


@dataclass(frozen=True)
class Settings:
    method: Method = "auto"
    max_nodes: int | None = None
    samples: int | None = None

    def __post_init__(self) -> None:
        check_choice(self.method, "the method", get_args(Method))
        for name, value in (("max_nodes", self.max_nodes), ("samples", self.samples)):
            if value is not None:
                check_count(value, name, 1)
        if self.method == "cart" and self.samples is not None:
            raise InputError("the method 'cart' generates no rows; leave out samples")

    @property
    def max_leaves(self) -> int | None:
        return None if self.max_nodes is None else (int(self.max_nodes) + 1) // 2


def fit(
    teacher: Teacher,
    rows: Array,
    validation: Array | None,
    settings: Settings,
    random: Random,
    deadline: Deadline,
) -> Fitted:
    """`validation` rows, if any, choose among the default method's generators."""
    method, max_leaves, samples = settings.method, settings.max_leaves, settings.samples
    if method == "auto":
        return _fit_auto(teacher, rows, validation, max_leaves, samples, random, deadline)
    samples = 0 if method == "cart" else samples or paper.PAPER_SAMPLES
    _check_size(samples, rows.shape[1] * np.dtype(np.float32).itemsize)
    n_classes, labels = len(teacher.classes), teacher.label(rows)
    tree, generated = Tree.single_leaf(np.bincount(labels, minlength=n_classes)), 0
    with suppress(OutOfTime):  # each tree is the answer if the next one takes too long
        tree = paper.fit_cart(rows, labels, n_classes, max_leaves, deadline)
        if samples:
            generator = paper.make_generator(method, teacher, rows, random, deadline)
            more, labels = paper.augmented(teacher, rows, generator, samples, random, deadline)
            tree, generated = paper.fit_cart(more, labels, n_classes, max_leaves, deadline), samples
    tree = tree.keeping(tree.left >= 0)
    used: dict[str, float] = {method: 1.0} if generated else {}
    return Fitted(tree, Prunings(tree, tree.n_nodes), used, generated, not deadline.remaining)


def _fit_auto(
    teacher: Teacher,
    rows: Array,
    validation: Array | None,
    max_leaves: int | None,
    samples: int | None,
    random: Random,
    deadline: Deadline,
) -> Fitted:
    columns = Columns(rows)
    slots = make_slots(teacher.forest, columns)
    if len(slots.cut) * len(teacher.classes) > _MOST_COUNTERS:
        raise InputError(
            f"{len(slots.cut):,} candidate tests for {len(teacher.classes)} classes are too many "
            f"(the limit is {_MOST_COUNTERS:,} pairs); use the method 'born-again'"
        )
    largest = max_leaves or KNEE_RANGE
    if samples is None:
        samples = min(max(_SAMPLES_PER_LEAF * (max_leaves or 0), _FEWEST_SAMPLES), _MOST_SAMPLES)
        samples = min(samples, _DEFAULT_SAMPLE_BYTES // slots.row_bytes)
    _check_size(samples, slots.row_bytes + _BYTES_PER_ROW_BESIDE_CODES)
    steps = Steps(deadline)  # each share is of the time that is left by then
    with steps.next(0.2) as limit:
        pilot = mixing.Pilot(teacher, columns, slots, largest, max(samples // 5, 1))
        shares = mixing.choose_shares(pilot, rows, validation, random, limit)
    with steps.next(0.4) as limit:
        blocks = _real_then_generated(teacher, columns, rows, shares, samples, random, limit)
        sample = make_sample(teacher, slots, blocks, len(rows) + samples)
    with steps.next(0.9) as limit:
        prunings, tolerated = _grow_enough(sample, largest, limit)
    leaves = max_leaves or prunings.knee()
    with steps.next(0.7) as limit:
        if leaves > 1 and limit.remaining:
            lookahead = Lookahead(_LOOKAHEAD_WIDTH, prunings.price(leaves), limit)
            second = Prunings(grow(sample, tolerated, deadline, lookahead), largest)
            prunings = min(prunings, second, key=lambda choice: choice.errors[:leaves][-1])
    named = zip(mixing.GENERATORS, shares.tolist(), strict=True)
    generated = len(sample.labels) - len(rows)
    used = {name: share for name, share in named if share and generated}
    return Fitted(prunings.best(leaves), prunings, used, generated, steps.cut_short)


def _real_then_generated(
    teacher: Teacher,
    columns: Columns,
    rows: Array,
    shares: Floats,
    samples: int,
    random: Random,
    deadline: Deadline,
) -> Iterator[Array]:
    yield rows
    if not deadline.remaining:
        return
    generator = mixing.mixture(mixing.make_generators(teacher, rows, columns, random), shares)
    with progress("generating", total=samples, unit="rows") as bar:
        for block in in_blocks(generator, samples, rows.shape[1], random):
            if not deadline.remaining:
                return
            yield block
            bar.update(len(block))


def _grow_enough(sample: Sample, leaves: int, deadline: Deadline) -> tuple[Prunings, float]:
    """A greedy tree that is deep enough to prune to this size, and the errors its leaves may have.

    A node with fewer errors than a leaf must save is never split in the result.
    """
    tolerated = 0.03 * len(sample.labels) / leaves
    prunings = Prunings(grow(sample, tolerated, deadline), leaves)
    while tolerated >= 1 and (len(prunings.errors) < leaves or prunings.price(leaves) < tolerated):
        tolerated /= 4
        deeper = grow(sample, tolerated, deadline)
        if not deadline.remaining:
            break
        prunings = Prunings(deeper, leaves)
    return prunings, tolerated


def _check_size(samples: int, row_bytes: int) -> None:
    if samples * row_bytes > MAX_SAMPLE_BYTES:
        raise InputError(
            f"{samples:,} generated rows would take over {MAX_SAMPLE_BYTES >> 30} GB; "
            f"set --samples to at most {MAX_SAMPLE_BYTES // row_bytes:,}"
        )
