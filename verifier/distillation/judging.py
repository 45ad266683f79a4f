"""How far a fitted tree can be trusted: on held-out rows, and leaf by leaf on every input."""

from typing import Any

import numpy as np
from numba.core import event

from forest_encodings.domain import Domain
from verifier.distillation.data import Data
from verifier.distillation.fitting import Fitted
from verifier.distillation.result import HeldOut, LeafCheck
from verifier.distillation.teacher import Teacher
from verifier.equivalence.leaves import check_leaves
from verifier.support.deadline import Deadline

_CURVE_POINTS = 24
_LEAF_PROOF_SECONDS = 10.0


def measure(teacher: Teacher, fitted: Fitted, held: Data, teacher_saw_rows: bool) -> HeldOut:
    wanted, given = teacher.label(held.rows), fitted.tree.label(held.rows)
    sizes = np.geomspace(1, len(fitted.prunings.errors), _CURVE_POINTS).round().astype(int)
    trees = [*map(fitted.prunings.best, np.unique(sizes).tolist()), fitted.tree]
    curve = {tree.n_nodes: float(np.mean(tree.label(held.rows) == wanted)) for tree in trees}
    return HeldOut(
        rows=len(held.rows),
        fidelity=float(np.mean(given == wanted)),
        accuracy=None if held.truth is None else float(np.mean(given == held.truth)),
        teacher_accuracy=None if held.truth is None else float(np.mean(wanted == held.truth)),
        teacher_saw_rows=teacher_saw_rows,
        curve=tuple(sorted(curve.items())),
    )


def check_each_leaf(
    teacher: Teacher, estimator: Any, domain: Domain, deadline: Deadline | None
) -> tuple[LeafCheck, ...]:
    tree = Teacher(estimator).forest
    limit = deadline or Deadline(_LEAF_PROOF_SECONDS)
    with event.install_recorder("numba:compile") as compilations:
        outcomes = check_leaves(teacher.source, tree, domain, limit)
    if deadline is None and compilations.buffer and not limit.remaining:
        # On first use, compiling takes up the default time.
        outcomes = check_leaves(teacher.source, tree, domain, Deadline(_LEAF_PROOF_SECONDS))
    refuted = [outcome.input for outcome in outcomes if outcome.verdict == "different"]
    labels = iter(teacher.source.predict(np.array(refuted, np.float32)).tolist() if refuted else ())
    return tuple(
        LeafCheck(node, outcome.verdict, tuple(map(float, outcome.input or ())), next(labels))
        if outcome.verdict == "different"
        else LeafCheck(node, outcome.verdict)
        for node, outcome in zip(tree.node_id[tree.leaves].tolist(), outcomes, strict=True)
    )
