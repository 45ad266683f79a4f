"""What the user asked for, checked and turned into a problem on ranks, and back again."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from forest_encodings.arrays import Array, Floats, Ints
from forest_encodings.errors import InputError
from forest_encodings.evaluate import predict
from forest_encodings.minimum.problem import Problem, Split, Tree, majority_points
from verifier.readers.forest_json import FORMAT, VERSION, read_forest
from verifier.support.arguments import check_count
from verifier.support.text import counted, json_value
from verifier.tables.table import Table, read_table

MAX_N = 11
MAX_TREES = 101
MAX_ROWS = 4096  # distinct ones
MAX_CELLS = 1_000_000
MAX_CLASSES = 32
MAX_CERTIFIED_CLAUSES = 5_000_000


@dataclass(frozen=True, eq=False)
class Task:
    description: str
    problem: Problem
    #: The user's distinct rows, one per point of the problem.
    rows: Floats
    classes: tuple[Any, ...]
    feature_names: tuple[str, ...] | None
    #: The user's column for each feature of the problem.
    columns: Ints

    def document(self, trees: list[Tree]) -> dict[str, Any]:
        """The forest in the user's terms, in the form in which it is saved."""
        is_binary = bool(np.isin(self.rows, (0, 1)).all())

        def nest(tree: Tree) -> Any:
            if not isinstance(tree, Split):
                return self.classes[tree]
            column = int(self.columns[tree.feature])
            cut = [] if is_binary else [_cut(np.unique(self.rows[:, column]), tree.threshold)]
            return [column, *cut, nest(tree.left), nest(tree.right)]

        return {
            "format": FORMAT,
            "version": VERSION,
            "n_features": self.rows.shape[1],
            "feature_names": self.feature_names and list(self.feature_names),
            "classes": list(self.classes),
            "trees": [nest(tree) for tree in trees],
        }

    def is_solved_by(self, trees: list[Tree]) -> bool:
        """Runs the forest, as it would be saved, through the plain evaluator."""
        labels = predict(read_forest(self.document(trees)), self.rows)
        right = np.array_equal(labels, np.array(self.classes)[self.problem.labels])
        return right and len(trees) == self.problem.n_trees


def majority_task(n: int, n_trees: int, *, cube: bool = False) -> Task:
    check_n(n, "n")
    rows, labels = majority_points(n, cube=cube)
    names = tuple(f"x{column}" for column in range(n))
    title = f"majority on the {n}-cube" if cube else f"X_{n}"
    return _make_task(title, rows.astype(np.float64), labels, names, n_trees)


def table_task(data: Any, target: Any, n_trees: int) -> Task:
    """`target` names a column of the data, or holds the labels."""
    table = read_table(data)
    if isinstance(target, str | Integral):
        table, labels = table.split_off(target if isinstance(target, str) else int(target))
    else:
        labels = np.asarray(target)
        if labels.shape != table.columns[0].shape:
            raise InputError(
                f"the target has shape {labels.shape}, but {table.origin} has "
                f"{counted(len(table.columns[0]), 'row')}; give one label per row"
            )
    return _make_task(table.origin, _features(table), labels, table.names, n_trees)


def check_n(n: object, name: str) -> None:
    if not isinstance(n, Integral) or n not in range(1, MAX_N + 1, 2):
        raise InputError(f"{name} is {n!r}; give an odd number from 1 to the limit of {MAX_N}")


def _features(table: Table) -> Floats:
    if not table.columns:
        raise InputError(f"{table.origin} has only the target column; add the features")
    rows = table.numbers()
    for row, column in np.argwhere(~np.isfinite(rows))[:1]:
        raise InputError(
            f"{table.origin}: row {row + 1}, column {table.name_of(column)} is empty or infinite; "
            "fill it in or remove the row"
        )
    return rows + 0.0  # -0.0 becomes 0.0, which no test tells apart from it


def _make_task(
    origin: str, rows: Floats, labels: Array, names: tuple[str, ...] | None, n_trees: int
) -> Task:
    check_count(n_trees, "the number of trees", 1, MAX_TREES)
    classes, positions = _classes(labels, origin)
    first, point = _distinct(rows)
    rows = rows[first]
    for row in np.flatnonzero(positions[first][point] != positions)[:1]:
        other = first[point[row]]
        raise InputError(
            f"{origin}: rows {other + 1} and {row + 1} have the same features but the labels "
            f"{classes[positions[other]]!r} and {classes[positions[row]]!r}; remove or correct one"
        )
    if len(rows) > MAX_ROWS or rows.size > MAX_CELLS:
        raise InputError(
            f"{origin} has {len(rows):,} distinct rows and {rows.size:,} cells in them; the limits "
            f"are {MAX_ROWS:,} and {MAX_CELLS:,}, so take a sample"
        )
    ranks = np.array([np.unique(column, return_inverse=True)[1] for column in rows.T])
    # A constant column offers no test, and a column in the same order as another no new one.
    distinct = np.sort(np.unique(ranks, axis=0, return_index=True)[1])
    columns = distinct[ranks[distinct].any(axis=1)]
    problem = Problem(np.ascontiguousarray(ranks[columns].T), positions[first], int(n_trees))
    return Task(origin, problem, rows, classes, names, columns)


def _distinct(rows: Floats) -> tuple[Ints, Ints]:
    """The first of each kind of row in ascending order, and each row's kind."""
    # Equal rows have equal bytes, which sort many times faster than rows of numbers.
    whole = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
    _, first, kind = np.unique(whole, return_index=True, return_inverse=True)
    order = np.lexsort(rows[first].T[::-1])
    return first[order], np.argsort(order)[kind]


def _classes(labels: Array, origin: str) -> tuple[tuple[Any, ...], Ints]:
    """The classes in ascending order, and each row's position among them."""
    values = labels.tolist()
    plain = {value: json_value(value) for value in set(values)}
    if blank := {v for v in plain if v is None or (isinstance(v, float) and not math.isfinite(v))}:
        row = next(row for row, value in enumerate(values, 1) if value in blank)
        raise InputError(f"{origin}: row {row} has no label; fill it in or remove the row")
    if len({isinstance(value, str) for value in plain.values()}) > 1:
        raise InputError(f"{origin}: the labels mix text and numbers; make them one kind")
    classes = sorted(set(plain.values()))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{origin}: the target has {counted(len(classes), 'class', 'classes')}; "
            f"choose a column with 2 to {MAX_CLASSES}"
        )
    position = {value: classes.index(label) for value, label in plain.items()}
    return tuple(classes), np.array([position[value] for value in values], np.int64)


def _cut(values: Floats, rank: int) -> float:
    """A threshold between the value of this rank and the next."""
    low, high = values[rank : rank + 2].tolist()
    middle = low / 2 + high / 2
    return float(middle if low <= middle < high else low)
