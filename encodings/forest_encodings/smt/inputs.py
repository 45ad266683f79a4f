"""An input in SMT-LIB: a real `x<f>` per feature, and a Boolean `nan<f>` where it may be missing.

Reals stand in for floats. Beside every threshold in use, an axiom says that nothing lies between
the two members of the domain around it, so rounding a solution down to a member changes no test.
A feature that takes part in floating-point terms has a twin of its real type, tied to the real at
every such threshold. A listed set is a disjunction of its rows, each given by the ranges between
thresholds in which it lies: tens of thousands of equations would drown the arithmetic solver.
"""

from functools import partial

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Floats, Ints
from forest_encodings.cells import Tests, tests_of
from forest_encodings.domain import Domain
from forest_encodings.forest import Trees
from forest_encodings.logic import EVERY_NODE, leaf_conditions
from forest_encodings.smt.script import FLOAT_SORT, Script, float_constant, real


def declare_inputs(script: Script, domain: Domain) -> None:
    for feature in range(domain.n_features):
        x = script.declare("Real", f"x{feature}")
        script.require(f"(<= {real(domain.low[feature])} {x} {real(domain.high[feature])})")
        if domain.missing[feature]:
            script.declare("Bool", f"nan{feature}")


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

    def leaves(self, trees: Trees, tree: int, among: range = EVERY_NODE) -> dict[int, str]:
        test = partial(self.goes_right, tests_of(trees))
        return leaf_conditions(self.script, trees.right, trees.root[tree], test, among)

    @property
    def uses_floats(self) -> bool:
        return bool(self._twins)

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
        if domain.rows is not None:
            self._require_a_row(domain.rows, gaps)

    def _require_a_row(self, rows: Floats, gaps: list[tuple[int, float, float]]) -> None:
        """The input is on the same side of every threshold as one of the rows."""
        script, domain = self.script, self.domain
        cuts: dict[int, list[float]] = {f: [] for f in np.flatnonzero(domain.missing).tolist()}
        for feature, below, _ in gaps:
            cuts.setdefault(feature, []).append(below)
        columns = [["true"] * len(rows)]
        for feature, own in cuts.items():
            under = [script.define("Bool", f"(<= x{feature} {real(cut)})") for cut in own]
            known = script.negate(self.is_nan(feature))
            ranges = [
                script.all_of([known, script.negate(lower), upper])
                for lower, upper in zip(["false", *under], [*under, "true"], strict=True)
            ]
            place = np.where(np.isnan(rows[:, feature]), -1, np.searchsorted(own, rows[:, feature]))
            columns.append(np.array([*ranges, self.is_nan(feature)])[place].tolist())
        for feature, twin in self._twins.items():
            values = np.where(np.isnan(rows[:, feature]), domain.low[feature], rows[:, feature])
            columns.append([f"(fp.eq {twin} {float_constant(v, domain.dtype)})" for v in values])
        distinct = dict.fromkeys(zip(*columns, strict=True))
        script.require(script.any_of(map(script.all_of, distinct)))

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
