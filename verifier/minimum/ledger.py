"""The two bounds of a search. Every claim passes through here, and is checked."""

from forest_encodings.minimum.problem import Tree, count_leaves
from verifier.minimum.task import Task


class Ledger:
    def __init__(self, task: Task, trees: list[Tree], method: str) -> None:
        self.task = task
        self.lower, self.lower_method = task.problem.n_trees, "one leaf per tree"
        self.resumed = False
        #: Why the search ended before the bounds met.
        self.stopped: str | None = None
        self._accept(trees, method)

    @property
    def is_closed(self) -> bool:
        return self.lower == self.upper

    def offer(self, trees: list[Tree], method: str) -> None:
        if count_leaves(*trees) < self.upper:
            self._accept(trees, method)

    def raise_lower(self, leaves: int, method: str) -> None:
        if leaves > self.lower:
            self._check_order(leaves, method, self.upper)
            self.lower, self.lower_method = leaves, method

    def _accept(self, trees: list[Tree], method: str) -> None:
        if not self.task.is_solved_by(trees):
            raise AssertionError(f"the forest from {method} mislabels a row")
        leaves = count_leaves(*trees)
        self._check_order(self.lower, self.lower_method, leaves)
        self.trees, self.upper, self.upper_method = trees, leaves, method

    @staticmethod
    def _check_order(lower: int, method: str, upper: int) -> None:
        if lower > upper:
            raise AssertionError(f"{method} gave {lower} as a lower bound, but {upper} leaves do")
