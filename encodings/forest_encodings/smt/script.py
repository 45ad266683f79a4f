"""An SMT-LIB script under construction. Equal terms get one name."""

from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache

import numpy as np

from forest_encodings.floats import FloatType

FLOAT_SORT = {"float32": "Float32", "float64": "Float64"}
CAST = {"float32": "(_ to_fp 8 24) RNE", "float64": "(_ to_fp 11 53) RNE"}


@lru_cache(4096)
def real(value: float | Fraction | int) -> str:
    """Exactly. An infinity is a number beyond every float."""
    if isinstance(value, float) and np.isinf(value):
        value = int(np.sign(value)) * 2**1025
    top, bottom = Fraction(value).as_integer_ratio()
    size = f"{abs(top)}.0" if bottom == 1 else f"(/ {abs(top)}.0 {bottom}.0)"
    return f"(- {size})" if top < 0 else size


def float_constant(value: float, dtype: FloatType) -> str:
    info = np.finfo(dtype)
    bits = f"{int(np.array(value, dtype).view(f'uint{info.bits}')):0{info.bits}b}"
    return f"(fp #b{bits[0]} #b{bits[1 : 1 + info.nexp]} #b{bits[1 + info.nexp :]})"


def real_sum(terms: Iterable[str]) -> str:
    listed = list(terms) or ["0.0"]
    return listed[0] if len(listed) == 1 else f"(+ {' '.join(listed)})"


class Script:
    def __init__(self, prefix: str = "t") -> None:
        self.lines: list[str] = []
        self._prefix = prefix
        self._names: dict[str, str] = {}
        self._count = 0

    def declare(self, sort: str, name: str = "") -> str:
        name = name or self._new_name()
        self.lines.append(f"(declare-const {name} {sort})")
        return name

    def define(self, sort: str, term: str) -> str:
        if term not in self._names:
            name = self._names[term] = self._new_name()
            self.lines.append(f"(define-fun {name} () {sort} {term})")
        return self._names[term]

    def require(self, condition: str) -> None:
        self.lines.append(f"(assert {condition})")

    def take_text(self) -> str:
        """The lines made since the last call."""
        taken, self.lines = self.lines, []
        return "\n".join(taken) + "\n"

    def negate(self, condition: str) -> str:
        return {"true": "false", "false": "true"}.get(condition, f"(not {condition})")

    def all_of(self, conditions: Iterable[str]) -> str:
        return self._joined("and", "true", conditions)

    def any_of(self, conditions: Iterable[str]) -> str:
        return self._joined("or", "false", conditions)

    def split(self, reached: str, right: str) -> tuple[str, str]:
        return self.all_of([reached, self.negate(right)]), self.all_of([reached, right])

    def _joined(self, operator: str, neutral: str, conditions: Iterable[str]) -> str:
        parts = [condition for condition in conditions if condition != neutral] or [neutral]
        if self.negate(neutral) in parts:
            return self.negate(neutral)
        return (
            parts[0] if len(parts) == 1 else self.define("Bool", f"({operator} {' '.join(parts)})")
        )

    def _new_name(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"
