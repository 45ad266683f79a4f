"""Writing the certificate of a `search` result."""

from typing import Any

from forest_encodings.minimum.formula import ForestFormula, estimate_clauses
from forest_encodings.minimum.margin import margin_bound
from forest_encodings.minimum.problem import Problem
from forest_encodings.minimum.regions import list_regions
from verifier.certificates.folder import Draft, drafting
from verifier.certificates.proofs import write_refutation
from verifier.minimum.result import SearchResult
from verifier.minimum.settings import Settings
from verifier.minimum.task import MAX_CERTIFIED_CLAUSES, Task
from verifier.support.deadline import Deadline, OutOfTime
from verifier.support.files import PathLike


def certify(
    task: Task,
    majority: dict[str, Any] | None,
    result: SearchResult,
    settings: Settings,
    deadline: Deadline,
    path: PathLike,
) -> tuple[str, ...]:
    """Returns the steps that are only asserted. `majority` describes X_n; a table is stored."""
    manifest = {
        "kind": "search",
        "majority": majority,
        "trees": task.problem.n_trees,
        "lower": result.lower,
        "upper": result.upper,
        "forest": result.document,
        "symmetry": settings.symmetry,
    }
    arrays = {} if majority else {"rows": task.rows, "labels": task.problem.labels}
    with drafting(path, manifest, arrays) as draft:
        manifest["method"] = method = _refute(task.problem, result.lower, settings, deadline, draft)
    return (f"the lower bound ({result.lower_method})",) * (method == "asserted")


def _refute(
    problem: Problem, lower: int, settings: Settings, deadline: Deadline, draft: Draft
) -> str:
    if lower <= problem.n_trees:
        return "one leaf a tree"
    regions = list_regions(problem) if settings.engine == "auto" else None
    if regions is not None and margin_bound(problem, regions) >= lower:
        return "margin"
    if estimate_clauses(problem, lower - 1, symmetry=settings.symmetry) > MAX_CERTIFIED_CLAUSES:
        return "asserted"
    formula = ForestFormula(problem, lower - 1, symmetry=settings.symmetry)
    try:
        proved = write_refutation(draft, "fewer-leaves", formula.circuit, deadline)
    except OutOfTime:
        proved = False
    return "sat" if proved else "asserted"
