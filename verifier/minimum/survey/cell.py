"""What is known for one n and one number of trees."""

from dataclasses import dataclass
from typing import Literal

from forest_encodings.minimum import paper
from forest_encodings.minimum.margin import margin_bound
from forest_encodings.minimum.regions import list_regions
from forest_encodings.minimum.shared_leaves import check_lemma_4
from verifier.minimum.ledger import Ledger
from verifier.minimum.survey.lemma_4 import forest_breaking_condition_3

MAX_SAT_N = 5

Verdict = Literal["holds", "fails", "open"]


@dataclass(frozen=True)
class Cell:
    """One n and one number of trees. Bounds are in leaves, rounded up."""

    n: int
    trees: int
    status: Literal["optimal", "bounded"]
    lower: int
    upper: int
    lower_method: str
    paper: int
    binomial: int
    polynomial: int
    fixed_trees: int
    margin: int
    #: On the forest found.
    condition_3: bool
    inequality_4: bool
    inequality_5: bool
    #: By SAT, on every correct forest of any size. None where n is too large for that.
    condition_3_always: bool | None
    theorem_5_proved_bound: int
    theorem_5_proved: Verdict
    theorem_5_stated_bound: int
    theorem_5_stated: Verdict

    @property
    def lemma_4_holds(self) -> bool:
        on_forest = self.condition_3 and self.inequality_4 and self.inequality_5
        return on_forest and self.condition_3_always is not False


def make_cell(ledger: Ledger) -> Cell:
    problem = ledger.task.problem
    n, n_trees, regions = problem.n_features, problem.n_trees, list_regions(problem)
    assert regions is not None
    proved, stated = (paper.theorem_5_bound(n, n_trees, as_stated=form) for form in (False, True))
    always = forest_breaking_condition_3(ledger.task) is None if n <= MAX_SAT_N else None
    return Cell(
        n=n,
        trees=n_trees,
        status="optimal" if ledger.is_closed else "bounded",
        lower=ledger.lower,
        upper=ledger.upper,
        lower_method=ledger.lower_method,
        paper=paper.power_bound(n, n_trees),
        binomial=paper.binomial_bound(n, n_trees),
        polynomial=paper.polynomial_bound(n, n_trees),
        fixed_trees=paper.fixed_trees_bound(n, n_trees),
        margin=margin_bound(problem, regions),
        **check_lemma_4(problem, ledger.trees)._asdict(),
        condition_3_always=always,
        theorem_5_proved_bound=proved,
        theorem_5_proved=_verdict(proved, ledger),
        theorem_5_stated_bound=stated,
        theorem_5_stated=_verdict(stated, ledger),
    )


def _verdict(bound: int, ledger: Ledger) -> Verdict:
    return "holds" if bound <= ledger.lower else "fails" if bound > ledger.upper else "open"
