"""How far a fitted tree agrees with its teacher on held-out rows."""

import numpy as np

from verifier.distillation.data import Data
from verifier.distillation.fitting import Fitted
from verifier.distillation.result import HeldOut
from verifier.distillation.teacher import Teacher

_CURVE_POINTS = 24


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
