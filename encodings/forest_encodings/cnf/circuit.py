"""Boolean gates as clauses (Tseitin), with constants folded and equal gates shared."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

TRUE, FALSE = 1, -1


class Circuit:
    """A literal is a non-zero integer, as in DIMACS. Variable 1 is always true."""

    def __init__(self) -> None:
        self.n_variables = 1
        self.clauses: list[Sequence[int]] = [(TRUE,)]
        #: If not empty, clauses that each follow by unit propagation and lead to a conflict.
        self.hints: list[Sequence[int]] = []
        self._gates: dict[tuple[object, ...], int] = {}

    def variable(self) -> int:
        self.n_variables += 1
        return self.n_variables

    def variables(self, count: int) -> list[int]:
        return [self.variable() for _ in range(count)]

    def require(self, *literals: int) -> None:
        """One of the literals holds."""
        if TRUE not in literals:
            self.clauses.append(literals or (FALSE,))

    def take_clauses(self) -> list[Sequence[int]]:
        """The clauses made since the last call."""
        taken, self.clauses = self.clauses, []
        return taken

    def negate(self, condition: int) -> int:
        return -condition

    def all_of(self, conditions: Iterable[int]) -> int:
        inputs = set(conditions) - {TRUE}
        if FALSE in inputs or any(-literal in inputs for literal in inputs):
            return FALSE
        if len(inputs) <= 1:
            return inputs.pop() if inputs else TRUE
        key = tuple(sorted(inputs))
        if key not in self._gates:
            gate = self._gates[key] = self.variable()
            self.clauses += [(-gate, literal) for literal in key]
            self.clauses.append((gate, *(-literal for literal in key)))
        return self._gates[key]

    def any_of(self, conditions: Iterable[int]) -> int:
        return -self.all_of(-literal for literal in conditions)

    def split(self, reached: int, right: int) -> tuple[int, int]:
        before = self.n_variables
        parts = self.all_of((reached, -right)), self.all_of((reached, right))
        if self.n_variables > before:
            self.require(-reached, *parts)  # implied, but it lets a closed branch propagate
        return parts

    def differ(self, one: int, other: int) -> int:
        sign = -1 if (one < 0) != (other < 0) else 1
        one, other = sorted((abs(one), abs(other)))
        if one in (other, TRUE):
            return sign * (FALSE if one == other else -other)
        key = ("xor", one, other)
        if key not in self._gates:
            gate = self._gates[key] = self.variable()
            self.clauses += [(-gate, one, other), (-gate, -one, -other)]
            self.clauses += [(gate, -one, other), (gate, one, -other)]
        return sign * self._gates[key]

    def majority(self, *three: int) -> int:
        a, b, c = sorted(three, key=abs)
        if abs(a) == TRUE:
            return self.any_of((b, c)) if a == TRUE else self.all_of((b, c))
        key = ("majority", a, b, c)
        if key not in self._gates:
            gate = self._gates[key] = self.variable()
            for one, other in ((a, b), (a, c), (b, c)):
                self.clauses += [(gate, -one, -other), (-gate, one, other)]
        return self._gates[key]

    def among(self, chosen: Sequence[int], others: Sequence[int]) -> int:
        """Whether the true one is among `chosen`, where exactly one of all is true."""
        if not chosen or not others:
            return TRUE if chosen else FALSE
        before = self.n_variables
        gate = self.any_of(chosen)
        if self.n_variables > before:
            self.clauses += [(-gate, -literal) for literal in others]
            self.require(gate, *others)
        return gate


def dimacs(circuit: Circuit, comments: Iterable[str] = ()) -> Iterator[str]:
    yield from (f"c {comment}\n" for comment in comments)
    yield f"p cnf {circuit.n_variables} {len(circuit.clauses)}\n"
    yield from clause_lines(circuit.clauses)


def clause_lines(clauses: Sequence[Sequence[int]]) -> Iterator[str]:
    lines = {size: "%d " * size + "0\n" for size in set(map(len, clauses))}
    for first in range(0, len(clauses), 10_000):
        part = clauses[first : first + 10_000]
        yield "".join([lines[len(clause)] for clause in part]) % tuple(chain.from_iterable(part))
