"""Writing the certificate of a `verify` result."""

from typing import Any

import numpy as np

from forest_encodings.arrays import Array
from forest_encodings.domain import Domain
from verifier.certificates.folder import Draft, digest, drafting
from verifier.certificates.proofs import MOST_CONFLICTS, write_refutation
from verifier.equivalence import domains, obligations
from verifier.equivalence.engines.sat import SatSearch
from verifier.equivalence.judging import GaveUp
from verifier.equivalence.result import VerifyResult
from verifier.equivalence.stages import Stages
from verifier.equivalence.subjects import Subjects
from verifier.support.deadline import Deadline, OutOfTime
from verifier.support.files import PathLike
from verifier.support.progress import progress


def certify(
    subjects: Subjects,
    domain: Domain,
    result: VerifyResult,
    deadline: Deadline,
    path: PathLike,
    tree_bound: dict[str, Any] | None = None,
) -> tuple[str, ...]:
    """Returns the steps that are only asserted. `tree_bound` is a claim of `distill` on top."""
    names = domains.names_or_numbers(subjects.feature_names, domain)
    single = subjects.activations[0] if len(subjects.activations) == 1 else None
    pairs: list[dict[str, Any]] = []
    manifest = {
        "kind": "verify",
        "verdict": result.verdict,
        "domain": domains.describe_domain(domain, subjects.accepted, names),
        "models": [digest(model) for model in subjects.models],
        "dtype": domain.dtype,
        "vote": subjects.vote,
        "missing": subjects.masked,
        "activation": single if isinstance(single, str | None) else np.array(single).tolist(),
        "tolerance": result.tolerance,
        "allow_ties": result.allow_ties,
        "counterexample": result.counterexample and result.counterexample.to_json()["input"],
        "tree_bound": tree_bound,
        "pairs": pairs,
    }
    arrays: dict[str, Array] = {
        key: getattr(domain, key) for key in ("low", "high", "missing", "integer")
    }
    if domain.rows is not None:
        arrays = {"rows": domain.rows}
    with drafting(path, manifest, arrays) as draft:
        if result.verdict in ("equivalent", "equivalent_up_to_ties"):
            for number, pair in enumerate(subjects.pairs(domain, names)):
                stages = obligations.stages_for(
                    pair, domain, result.verdict, result.tolerance, deadline
                )
                pairs.append(_prove_pair(stages, draft, number, arrays))
    asserted = ["that the models agree"] * any(not own["proved"] for own in pairs)
    return (*asserted, *["the lower bound on the tree's size"] * (tree_bound is not None))


def _prove_pair(
    stages: Stages, draft: Draft, number: int, arrays: dict[str, Array]
) -> dict[str, Any]:
    try:
        with progress("certificate", unit="formulas") as bar:
            for name, circuit in obligations.lemmas(stages):
                if not write_refutation(draft, f"pair{number}-{name}", circuit, stages.deadline):
                    return {"proved": False}
                bar.update()
        if stages.swept_equal or stages.by_rows:
            return {"proved": True}
        comparison, question = stages.comparison, obligations.question_for(stages)
        with SatSearch(comparison, question, stages.judge, stages.deadline) as search:
            if not search.advance(MOST_CONFLICTS):
                return {"proved": False}
        circuit = obligations.votes_formula(stages, search.settled)
        proved = write_refutation(draft, f"pair{number}-votes", circuit, stages.deadline)
    except (OutOfTime, GaveUp):
        return {"proved": False}
    arrays[f"pair{number}-partner"] = comparison.alignment.partner
    settled = np.array(search.settled, np.int64).reshape(-1, stages.domain.n_features)
    arrays[f"pair{number}-settled"] = settled
    # The solver's coarser sums may meet an input that is too close to call.
    return {"proved": proved and not stages.judge.in_doubt, "ratio": comparison.alignment.ratio}
