"""The exact method from end to end: find a faithful tree, shrink it, and have `verify` prove it."""

from dataclasses import replace

from forest_encodings.cells import divide, tests_of
from forest_encodings.domain import Domain
from verifier.certificates.folder import Written
from verifier.distillation.exact.faithful import MAX_NODES, faithful_outline
from verifier.distillation.exact.outline import to_tree
from verifier.distillation.exact.shrinking import Objective, shrink
from verifier.distillation.result import DistillResult
from verifier.distillation.teacher import Teacher
from verifier.equivalence.api import verify
from verifier.equivalence.result import VerifyResult
from verifier.equivalence.subjects import Subjects
from verifier.support.deadline import Deadline, OutOfTime
from verifier.support.files import PathLike

# The rest of the time is for the proof.
_SEARCH_SHARE = 0.8
_LEAST_PROOF_SECONDS = 1.0
_REMEDY = "narrow the domain with --bounds, or fit a tree to rows with --data"


def exact_tree(
    teacher: Teacher, domain: Domain, objective: Objective, deadline: Deadline, base: DistillResult
) -> tuple[DistillResult, VerifyResult | None]:
    """`base` with the outcome filled in. It holds a tree only along with that tree's proof."""
    forest, n_classes = teacher.forest, len(teacher.classes)
    nothing = replace(base, status="bounded", objective=objective, lower=int(objective == "leaves"))
    cells, (sets,) = divide(domain, tests_of(forest.trees))
    searching = deadline.share(_SEARCH_SHARE)
    try:
        outline = faithful_outline(forest, cells, sets, searching)
    except OutOfTime:
        return replace(nothing, notes=(f"time ran out before any faithful tree; {_REMEDY}.",)), None
    if outline is None:
        return replace(
            nothing, notes=(f"the first tree passed {MAX_NODES:,} nodes; {_REMEDY}.",)
        ), None
    outline, lower, upper = shrink(outline, cells, n_classes, objective, searching)
    tree = to_tree(outline, cells, n_classes).to_estimator(forest)

    seconds = max(deadline.remaining, _LEAST_PROOF_SECONDS)
    proof = verify(teacher.source, tree, bounds=domain, dtype="float32", timeout=seconds)
    unproved = replace(nothing, verdict=proof.verdict)
    if proof.verdict == "unknown":
        note = f"a tree of {len(outline):,} nodes was found but not proved; raise --timeout."
        return replace(unproved, notes=(note,)), None
    if proof.verdict == "different":
        if forest.readout.ordered and forest.readout.slack == 0:
            raise RuntimeError(f"the exact tree differs from the model at {proof.counterexample}")
        note = (
            "near a tie, the model's label depends on how its runtime rounds, and the tree differs."
        )
        return replace(unproved, notes=(note,)), None
    found = replace(unproved, tree=tree, lower=lower, upper=upper)
    if proof.verdict != "equivalent":
        note = "the bounds hold for the model with its scores added in order and compared directly."
        return replace(found, notes=(note,)), proof
    return replace(found, status="optimal" if lower == upper else "bounded"), proof


def certified(
    result: DistillResult,
    proof: VerifyResult,
    teacher: Teacher,
    domain: Domain,
    deadline: Deadline,
    folder: PathLike,
) -> DistillResult:
    """Certify that the tree equals the teacher. Its lower bound has no proof object."""
    from verifier.equivalence.certifying import certify

    subjects = Subjects.open((teacher.source, result.tree), None, teacher.vote, False, "float32")
    bound = {"objective": result.objective, "lower": result.lower}
    asserted = certify(subjects, domain, proof, deadline, folder, bound)
    return replace(result, certificate=Written(str(folder), asserted))
