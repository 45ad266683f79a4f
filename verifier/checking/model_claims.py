"""Checking a claim about models: that they are equivalent, or that they differ."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Array
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from verifier.certificates.folder import digest
from verifier.checking.agreement import check_agreement
from verifier.checking.findings import CheckResult, Invalid, require
from verifier.equivalence import domains, obligations
from verifier.equivalence.judging import Difference, GaveUp
from verifier.equivalence.pair import Misread, Pair
from verifier.equivalence.subjects import Subjects
from verifier.support.deadline import Deadline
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
    subjects = _certified_models(manifest, given)
    names = domains.names_or_numbers(subjects.feature_names, subjects.accepted)
    domain = _stored_domain(arrays, subjects.accepted, names)
    described = domains.describe_domain(domain, subjects.accepted, names)
    require(described == manifest["domain"], "the stated domain is not the one that the proofs use")
    _state_claim(manifest, subjects, result)

    verdict, tolerance = manifest["verdict"], manifest["tolerance"]
    pairs = subjects.pairs(domain, names)
    try:
        if verdict == "different":
            _check_counterexample(manifest["counterexample"], pairs, domain, tolerance)
            result.checked.append("the counterexample, in both real runtimes")
        elif verdict != "unknown":
            for number, pair in enumerate(pairs):
                require(number < len(manifest["pairs"]), f"pair{number} is missing")
                pair.check_readings(domain)
                stages = obligations.stages_for(pair, domain, verdict, tolerance, Deadline())
                entry, stem = manifest["pairs"][number], folder / f"pair{number}"
                check_agreement(stages, domain, stem, entry, arrays, result)
    except Difference as difference:
        raise Invalid(f"the models differ at {difference.row.tolist()}") from difference
    except (Misread, GaveUp) as error:
        raise Invalid(str(error)) from error


def _certified_models(manifest: dict[str, Any], given: list[Any]) -> Subjects:
    if len(given) != len(manifest["models"]):
        needed = counted(len(manifest["models"]), "model")
        raise InputError(f"this certificate is about {needed}; name exactly that many after it")
    options = (manifest[key] for key in ("activation", "vote", "missing", "dtype"))
    subjects = Subjects.open(given, *options)
    for number, (model, stated) in enumerate(zip(subjects.models, manifest["models"], strict=True)):
        require(digest(model) == stated, f"model {number + 1} is not the certified one")
    return subjects


def _stored_domain(arrays: dict[str, Array], accepted: Domain, names: tuple[str, ...]) -> Domain:
    if "rows" in arrays:
        rows = floats.nearest(arrays["rows"], accepted.dtype)
        require(
            len(rows) and rows.shape[1:] == accepted.low.shape, "the rows do not fit the models"
        )
        return domains.choose_domain(accepted, names, rows, None, False)
    low, high = (np.asarray(arrays[key], np.float64) for key in ("low", "high"))
    missing, integer = (np.asarray(arrays[key], np.bool_) for key in ("missing", "integer"))
    fits = all(part.shape == accepted.low.shape for part in (low, high, missing, integer))
    require(fits and np.all(low <= high), "the domain does not fit the models")
    bounds = Domain("float64", low, high, missing, integer)
    return domains.choose_domain(accepted, names, None, bounds, False)


def _state_claim(manifest: dict[str, Any], subjects: Subjects, result: CheckResult) -> None:
    verdict, tolerance = manifest["verdict"], manifest["tolerance"]
    regression = subjects.models[0].readout.classes is None
    if verdict != "unknown":
        usable = tolerance is not None and 0 <= tolerance < math.inf
        fits = usable if regression else tolerance is None
        require(fits, "the tolerance does not fit the models")
    who = "the two models"
    if subjects.activations:
        who = f"the model and its {' and '.join(map(str, subjects.activations))} networks"
    result.claim = f"{who} {_CLAIMS[verdict]} {manifest['domain']}"
    if regression:
        result.claim += f", within {tolerance}"
    if subjects.vote == "hard":
        result.claim += ", with hard votes"
    result.claim += subjects.caveats()
    open_ties = verdict == "equivalent_up_to_ties" and not manifest["allow_ties"]
    result.undecided = verdict == "unknown" or open_ties
    if bound := manifest["tree_bound"]:
        result.asserted.append(f"no equal tree has {bound['objective']} below {bound['lower']}")


def _check_counterexample(
    values: Any, pairs: Iterable[Pair], domain: Domain, tolerance: float | None
) -> None:
    whole = isinstance(values, list) and len(values) == domain.n_features
    require(whole, "there is no counterexample")
    row = floats.nearest([[float(value) for value in values]], domain.dtype)
    inside = bool(domain.admits(row).all())
    if domain.rows is not None:
        inside = domains.position_in(domain.rows, row[0]) is not None
    require(inside, "the counterexample is outside the domain")

    def differ(pair: Pair) -> bool:
        one, other = (pair.replay(side, row, pair.run(side, row), domain.dtype) for side in (0, 1))
        return bool(abs(one[0] - other[0]) > (tolerance or 0))

    require(any(map(differ, pairs)), "the models agree on the counterexample")
