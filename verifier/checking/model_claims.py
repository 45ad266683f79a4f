"""Checking a claim about models: that they are equivalent, or that they differ."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from forest_encodings import floats
from forest_encodings.alignment import Alignment
from forest_encodings.arrays import Array, Ints
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.pairing import NONE
from verifier.certificates.folder import digest
from verifier.checking.findings import CheckResult, Invalid, check_refutation, require
from verifier.equivalence import domains, obligations
from verifier.equivalence.judging import Difference, GaveUp
from verifier.equivalence.pair import Misread, Pair
from verifier.equivalence.stages import Stages
from verifier.equivalence.subjects import Subjects
from verifier.support.deadline import Deadline
from verifier.support.progress import progress
from verifier.support.text import counted

_CLAIMS = {
    "equivalent": "agree on",
    "equivalent_up_to_ties": "agree, except perhaps at ties, on",
    "different": "differ somewhere in",
    "unknown": "were not decided on",
}


def check_models(
    folder: Path,
    manifest: dict[str, Any],
    arrays: dict[str, Array],
    given: list[Any],
    result: CheckResult,
) -> None:
    if len(given) != len(manifest["models"]):
        needed = counted(len(manifest["models"]), "model")
        raise InputError(f"this certificate is about {needed}; name exactly that many after it")
    options = (manifest[key] for key in ("activation", "vote", "missing", "dtype"))
    subjects = Subjects.open(given, *options)
    for position, model in enumerate(subjects.models):
        require(
            digest(model) == manifest["models"][position],
            f"model {position + 1} is not the certified one",
        )
    names = domains.names_or_numbers(subjects.feature_names, subjects.accepted)
    domain = _stored_domain(arrays, subjects.accepted, names)
    described = domains.describe_domain(domain, subjects.accepted, names)
    require(described == manifest["domain"], "the stated domain is not the one that the proofs use")

    verdict, tolerance = manifest["verdict"], manifest["tolerance"]
    regression = subjects.models[0].readout.classes is None
    if verdict != "unknown":
        usable = tolerance is not None and 0 <= tolerance < math.inf
        require(
            usable if regression else tolerance is None, "the tolerance does not fit the models"
        )
    who = "the two models"
    if subjects.activations:
        who = f"the model and its {' and '.join(map(str, subjects.activations))} networks"
    result.claim = f"{who} {_CLAIMS[verdict]} {described}"
    result.claim += f", within {tolerance}" * regression + ", with hard votes" * (
        subjects.vote == "hard"
    )
    result.claim += subjects.caveats()
    result.undecided = verdict == "unknown" or (
        verdict == "equivalent_up_to_ties" and not manifest["allow_ties"]
    )
    if bound := manifest["tree_bound"]:
        result.asserted.append(f"no equal tree has {bound['objective']} below {bound['lower']}")
    try:
        pairs = subjects.pairs(domain, names)
        if verdict == "different":
            row = _stored_input(manifest["counterexample"], domain)
            require(
                any(_differ(pair, row, domain, tolerance) for pair in pairs),
                "the models agree on the counterexample",
            )
            result.checked.append("the counterexample, in both real runtimes")
        elif verdict != "unknown":
            for number, pair in enumerate(pairs):
                pair.check_readings(domain)
                ranges, listed = replace(domain, rows=None), domain.rows is not None
                stages = Stages(
                    pair, ranges, Deadline(), tolerance, verdict != "equivalent", listed
                )
                _check_pair(
                    stages,
                    domain,
                    folder / f"pair{number}",
                    manifest["pairs"][number : number + 1],
                    arrays,
                    result,
                )
    except Difference as difference:
        raise Invalid(f"the models differ at {difference.row.tolist()}") from difference
    except (Misread, GaveUp) as error:
        raise Invalid(str(error)) from error


def _stored_domain(arrays: dict[str, Array], accepted: Domain, names: tuple[str, ...]) -> Domain:
    if "rows" in arrays:
        rows, _ = domains.read_rows(arrays["rows"], accepted, None)
        return domains.choose_domain(accepted, names, rows, None, False)
    low, high = (np.asarray(arrays[key], np.float64) for key in ("low", "high"))
    missing, integer = (np.asarray(arrays[key], np.bool_) for key in ("missing", "integer"))
    shapes = {part.shape for part in (low, high, missing, integer)}
    require(
        shapes == {accepted.low.shape} and np.all(low <= high), "the domain does not fit the models"
    )
    return domains.choose_domain(
        accepted, names, None, Domain("float64", low, high, missing, integer), False
    )


def _stored_input(values: Any, domain: Domain) -> Array:
    require(
        isinstance(values, list) and len(values) == domain.n_features, "there is no counterexample"
    )
    row = floats.nearest([[float(value) for value in values]], domain.dtype)
    inside = bool(domain.admits(row).all())
    if domain.rows is not None:
        inside = domains.position_in(domain.rows, row[0]) is not None
    require(inside, "the counterexample is outside the domain")
    return row


def _differ(pair: Pair, row: Array, domain: Domain, tolerance: float | None) -> bool:
    first, second = (pair.replay(side, row, pair.run(side, row), domain.dtype) for side in range(2))
    return bool(abs(first[0] - second[0]) > (tolerance or 0))


def _check_pair(
    stages: Stages,
    domain: Domain,
    prefix: Path,
    entries: list[dict[str, Any]],
    arrays: dict[str, Array],
    result: CheckResult,
) -> None:
    require(entries, f"{prefix.name} is missing")
    if not entries[0]["proved"]:
        result.asserted.append(
            f"that the models agree ({prefix.name}), as the solver found no proof in time"
        )
        return
    if not (stages.swept_equal or stages.by_rows):
        stages.alignment = _stored_alignment(
            stages, arrays.get(f"{prefix.name}-partner"), entries[0].get("ratio")
        )
    with progress("checking", unit="proofs") as bar:
        for name, circuit in obligations.lemmas(stages):
            check_refutation(
                result,
                prefix.with_name(f"{prefix.name}-{name}"),
                circuit.n_variables,
                circuit.clauses,
            )
            bar.update()
    if stages.swept_equal:
        result.checked.append(
            f"{prefix.name}: units and leaves match one to one, and the sums round alike"
        )
        return
    if stages.by_rows:
        stages = replace(stages, domain=domain)
        stages.judge.settle_listed_rows()
        result.checked.append(f"{prefix.name}: every listed row, by running both models")
    else:
        settled = _stored_points(stages, arrays.get(f"{prefix.name}-settled"))
        circuit = obligations.votes_formula(stages, settled)
        check_refutation(
            result, prefix.with_name(f"{prefix.name}-votes"), circuit.n_variables, circuit.clauses
        )
        regions = counted(len(settled), "region")
        result.checked.append(
            f"{prefix.name}: every tree, and by running both models {regions} beside the proof"
        )
    require(not stages.judge.in_doubt, "some input is too close to call")
    if stages.allow_ties:
        bound = max(stages.comparison.tie_bounds)
        result.checked.append(
            f"{prefix.name}: a tie is where the top two scores are within {bound:.3g}"
        )


def _stored_alignment(stages: Stages, partner: Array | None, ratio: Any) -> Alignment:
    """Any pairing is sound, as long as no tree is used twice."""
    if partner is None or partner.dtype.kind != "i" or not isinstance(ratio, float):
        raise Invalid("the pairing of the trees is missing")
    counts = [side.forest.n_trees for side in stages.sides]
    used = partner[partner != NONE]
    fits = partner.shape == (counts[0],) and np.all((used >= 0) & (used < counts[1]))
    require(
        fits and len(set(used)) == len(used) and 2.0**-30 < ratio < 2.0**30,
        "the pairing of the trees does not fit the models",
    )
    return Alignment(partner.astype(np.int64), ratio)


def _stored_points(stages: Stages, points: Array | None) -> Ints:
    whole = stages.comparison.cells.whole()
    if points is None or points.dtype.kind != "i" or points.shape[1:] != whole.low.shape:
        raise Invalid("the list of regions is missing")
    require(np.all((whole.low <= points) & (points < whole.high)), "a region is outside the domain")
    return np.ascontiguousarray(points, np.int64)
