"""`distill`: one decision tree in place of a model."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np

from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from verifier.certificates.folder import check_place
from verifier.distillation import fidelity
from verifier.distillation.data import hold_out, read_data
from verifier.distillation.exact.proved import certified, exact_tree
from verifier.distillation.exact.shrinking import Objective
from verifier.distillation.fitting import Method, Settings, fit
from verifier.distillation.leaf_proofs import check_leaves
from verifier.distillation.result import DistillResult
from verifier.distillation.teacher import Teacher
from verifier.readers.opening import Vote
from verifier.support.arguments import check_choice, check_count
from verifier.support.deadline import Deadline
from verifier.support.files import PathLike
from verifier.tables.bounds import read_bounds
from verifier.tables.table import BY_POSITION

__all__ = ["DistillResult", "distill"]

_EXACT_SECONDS = 60.0
_HOLDOUT = 0.2
# Of a time limit; the rest is for the report.
_FITTING_SHARE = 0.8


def distill(
    model: Any,
    data: Any = None,
    target: Any = None,
    *,
    exact: bool = False,
    method: Method = "auto",
    max_nodes: int | None = None,
    samples: int | None = None,
    test: Any = None,
    test_target: Any = None,
    validation: Any = None,
    holdout: float | None = None,
    prove_leaves: bool = True,
    objective: Objective = "leaves",
    bounds: Any = None,
    vote: Vote = "soft",
    seed: int = 0,
    certificate: PathLike | None = None,
    timeout: float | None = None,
) -> DistillResult:
    """Fit a tree to the model's labels on rows like `data`, or find an `exact` one.

    Tables are paths, data frames or arrays. `target` is a column of `data` or the true labels, and
    serves only to report accuracy. The report uses the `test` rows (with `test_target`, by default
    the same column), or else a `holdout` share of `data`. `validation` rows, which the teacher has
    not seen, choose the generators. `bounds` is the domain of the proofs. See docs/distill.md.
    """
    settings = Settings(method, max_nodes, samples)
    if exact == (data is not None):
        raise InputError("give either rows with --data, or --exact")
    check_choice(objective, "the objective", get_args(Objective))
    if objective != "leaves" and not exact:
        raise InputError("only an exact tree has an objective; add --exact")
    row_options = target, max_nodes, samples, test, test_target, validation, holdout
    if exact and (method != "auto" or any(option is not None for option in row_options)):
        raise InputError("an exact tree uses no rows, method or size; leave out those options")
    if test is not None and holdout is not None:
        raise InputError("test rows take the place of a holdout; give only one of the two")
    if validation is not None and method != "auto":
        raise InputError(f"the method {method!r} chooses nothing; leave out the validation rows")
    if certificate is not None and not exact:
        raise InputError("only an exact tree has a certificate; add --exact")
    check_count(seed, "the seed", 0)
    check_place(certificate)
    deadline = Deadline(_EXACT_SECONDS if exact and timeout is None else timeout)
    teacher = Teacher(model, vote)
    domain, result = _domain_and_blank_result(teacher, bounds, "exact" if exact else method)
    if exact:
        result, proof = exact_tree(teacher, domain, objective, deadline, result)
        if certificate is None or proof is None:
            return result
        return certified(result, proof, teacher, domain, Deadline(timeout), certificate)

    random = np.random.default_rng(seed)
    given = read_data(data, target, teacher)
    column = target if isinstance(target, str | int | np.integer) else None
    if validation is not None:
        validation = read_data(validation, None, teacher, "the validation rows").rows
    if test is None:
        used, held = hold_out(given, _HOLDOUT if holdout is None else holdout, teacher, random)
    else:
        test_target = column if test_target is None else test_target
        used, held = given, read_data(test, test_target, teacher, "the test rows")
    fitting = deadline.share(_FITTING_SHARE)
    fitted = fit(teacher, used.rows, validation, settings, random, fitting)
    notes = ["the timeout cut the fitting short."] * fitted.cut_short
    if given.names and not teacher.forest.feature_names:
        notes.append(f"{BY_POSITION}.")
    result = replace(
        result,
        tree=fitted.tree.to_estimator(teacher.forest),
        feature_names=teacher.forest.feature_names or given.names or result.feature_names,
        notes=tuple(notes),
        generated=fitted.generated,
        generators=fitted.generators,
        features_with_missing=frozenset(np.flatnonzero(np.isnan(used.rows).any(axis=0)).tolist()),
    )
    if len(held.rows):
        seen = teacher.was_trained_on(given.rows if test is None else held.rows)
        result = replace(result, held_out=fidelity.measure(teacher, fitted, held, seen))
    if prove_leaves:
        proving = None if timeout is None else deadline
        checks = check_leaves(teacher.source, result.tree, domain, proving)
        result = replace(result, leaf_checks=checks)
    return result


def _domain_and_blank_result(
    teacher: Teacher, bounds: Any, method: str
) -> tuple[Domain, DistillResult]:
    names, domain = teacher.forest.feature_names, teacher.forest.accepts.finite()
    words = "every finite float32 input"
    if bounds is not None:
        domain, words = read_bounds(bounds, domain, names), f"{words} within the bounds"
    names = names or tuple(f"x{position}" for position in range(domain.n_features))
    return domain, DistillResult(None, method, names, domain=words)
