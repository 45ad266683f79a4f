"""An input in SMT-LIB: a real `x<f>` per feature, and a Boolean `nan<f>` where it may be missing.

Reals stand in for floats. Beside every threshold in use, an axiom says that nothing lies between
the two members of the domain around it, so rounding a solution down to a member changes no test.
A feature that takes part in floating-point terms has a twin of its real type, tied to the real at
every such threshold.
"""

from functools import partial

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Floats, Ints
from forest_encodings.cells import Tests, tests_of
from forest_encodings.domain import Domain
from forest_encodings.forest import Trees
from forest_encodings.logic import leaf_conditions
from forest_encodings.smt.script import FLOAT_SORT, Script, float_constant, real


def declare_inputs(script: Script, domain: Domain) -> None:
    for feature in range(domain.n_features):
        x = script.declare("Real", f"x{feature}")
        script.require(f"(<= {real(domain.low[feature])} {x} {real(domain.high[feature])})")
        if domain.missing[feature]:
            script.declare("Bool", f"nan{feature}")
    if domain.rows is None:
        return
    for index, row in enumerate(domain.rows.tolist()):
        values = " ".join(_equals(domain, feature, value) for feature, value in enumerate(row))
        script.require(f"(=> {script.declare('Bool', f'row{index}')} (and true {values}))")
    script.require(f"(or false {' '.join(f'row{i}' for i in range(len(domain.rows)))})")


def _equals(domain: Domain, feature: int, value: float) -> str:
    if np.isnan(value):
        return f"nan{feature}"
    known = f" (not nan{feature})" if domain.missing[feature] else ""
    return f"(<= x{feature} {real(value)}) (>= x{feature} {real(value)}){known}"


class RealInputs:
    """Terms over inputs that `declare_inputs` has declared. Call `close` after the last one."""

    def __init__(self, script: Script, domain: Domain) -> None:
        self.script, self.domain = script, domain
        self._marks: set[tuple[int, float]] = set()
        self._twins: dict[int, str] = {}

    def is_nan(self, feature: int) -> str:
        return f"nan{feature}" if self.domain.missing[feature] else "false"

    def mark(self, feature: int, threshold: float) -> None:
        """Say that some term compares the feature with this number."""
        self._marks.add((feature, threshold))

    def goes_right(self, tests: Tests, node: int) -> str:
        feature, crossed = int(tests.feature[node]), []
        for cut in tests.cuts[tests.cut_start[node] : tests.cut_start[node + 1]].tolist():
            self.mark(feature, cut)
            crossed.append(f"(> x{feature} {real(cut)})")
        right = crossed[0] if len(crossed) == 1 else f"(xor false false {' '.join(crossed)})"
        if self.domain.missing[feature]:
            right = f"(ite nan{feature} {'false' if tests.nan_left[node] else 'true'} {right})"
        return self.script.define("Bool", right)

    def leaves(self, trees: Trees, tree: int) -> dict[int, str]:
        test = partial(self.goes_right, tests_of(trees))
        return leaf_conditions(self.script, trees.right, trees.root[tree], test)

    def twin(self, feature: int) -> str:
        """The feature as a float, where it is not NaN."""
        if feature not in self._twins:
            self._twins[feature] = self.script.declare(FLOAT_SORT[self.domain.dtype])
        return self._twins[feature]

    def close(self) -> None:
        script, domain = self.script, self.domain
        gaps = self._gaps()
        for feature, below, above in gaps:
            script.require(f"(or (<= x{feature} {real(below)}) (>= x{feature} {real(above)}))")
        number = partial(float_constant, dtype=domain.dtype)
        for feature, below, _ in gaps:
            if twin := self._twins.get(feature):
                script.require(f"(= (<= x{feature} {real(below)}) (fp.leq {twin} {number(below)}))")
        for feature, twin in self._twins.items():
            low, high = number(domain.low[feature]), number(domain.high[feature])
            script.require(f"(and (fp.leq {low} {twin}) (fp.leq {twin} {high}))")
            if domain.integer[feature]:
                script.require(f"(fp.eq {twin} (fp.roundToIntegral RNE {twin}))")
            for index, value in enumerate([] if domain.rows is None else domain.rows[:, feature]):
                if not np.isnan(value):
                    script.require(f"(=> row{index} (fp.eq {twin} {number(value)}))")
        self._marks.clear()

    def _gaps(self) -> list[tuple[int, float, float]]:
        """Neighbouring members on either side of each mark."""
        domain = self.domain
        feature: Ints = np.array([f for f, _ in self._marks] * 2, np.int64)
        marks: Floats = np.array([mark for _, mark in self._marks], np.float64)
        below = domain.member_at_or_below(feature, np.r_[marks, floats.before(marks, "float64")])
        inside = (domain.low[feature] <= below) & (below < domain.high[feature])
        feature, below = feature[inside], below[inside]
        columns = feature, below, domain.member_after(feature, below)
        return sorted(set(zip(*(column.tolist() for column in columns), strict=True)))
