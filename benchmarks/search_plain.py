"""The baseline for `search`: complete trees in SAT, with no symmetry breaking and no bounds."""

from itertools import combinations

from forest_encodings.cnf.circuit import Circuit
from forest_encodings.cnf.numbers import require_at_most
from forest_encodings.minimum.problem import majority_points
from verifier.solvers.sat import SatSolver
from verifier.support.deadline import Deadline


def add_tree(circuit, rows, labels):
    """A complete tree of depth n. Returns its "is a test" and "is wrong on the point" variables."""
    n = len(rows[0])
    inner = {node: circuit.variable() for node in range(1, 2**n)}
    reaches = {node: circuit.variables(len(rows)) for node in range(1, 2 ** (n + 1))}
    wrong = circuit.variables(len(rows))
    for reached in reaches[1]:
        circuit.require(reached)
    for node, points in reaches.items():
        says_one, is_test = circuit.variable(), [inner[node]] if node in inner else []
        for reached, label, is_wrong in zip(points, labels, wrong, strict=True):
            circuit.require(-reached, *is_test, says_one if label else -says_one, is_wrong)
    for node, is_test in inner.items():
        features = circuit.variables(n)
        circuit.require(-is_test, *features)
        require_at_most(circuit, 1, features)
        if node > 1:
            circuit.require(-is_test, inner[node // 2])
        for point, row in enumerate(rows):
            for tests, bit in zip(features, row, strict=True):
                circuit.require(-reaches[node][point], -tests, reaches[2 * node + bit][point])
    return list(inner.values()), wrong


def forest_exists(n, n_trees, leaves):
    rows, labels = (part.tolist() for part in majority_points(n))
    circuit = Circuit()
    tests, wrong = zip(*(add_tree(circuit, rows, labels) for _ in range(n_trees)), strict=True)
    for votes in zip(*wrong, strict=True):
        for majority in combinations(votes, (n_trees + 1) // 2):
            circuit.require(*(-vote for vote in majority))
    require_at_most(circuit, leaves - n_trees, [test for tree in tests for test in tree])
    with SatSolver(Deadline()) as solver:
        solver.add(circuit.clauses)
        return solver.solve()
