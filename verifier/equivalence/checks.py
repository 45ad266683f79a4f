"""Comparing one pair on each part of the domain, and writing up what was found."""

from dataclasses import replace

import numpy as np

from forest_encodings.arrays import Floats
from forest_encodings.domain import Domain
from forest_encodings.network import Network
from verifier.equivalence.diagnosis import Cause, diagnose
from verifier.equivalence.domains import FINITE, SPECIAL, parts_of, position_in
from verifier.equivalence.judging import Difference
from verifier.equivalence.pair import Misread, Pair
from verifier.equivalence.proving import Attempt, Finding, Settings
from verifier.equivalence.result import Check, Counterexample
from verifier.equivalence.witness import simplified
from verifier.support.deadline import Deadline

_LIKE_ROWS_PROBED = 2000


def check_pair(pair: Pair, against: str, domain: Domain, settings: Settings) -> list[Check]:
    try:
        probes = pair.check_readings(domain)
        if settings.like is not None:
            probes = np.vstack([settings.like[:_LIKE_ROWS_PROBED], probes])
        checks: dict[str, Check] = {}
        for part, own in parts_of(domain).items():
            inside = probes[own.admits(probes).all(axis=1)]
            if part == SPECIAL and own.rows is None:
                attempt, finding = _beyond_finite(pair, own, settings, inside, checks[FINITE])
            else:
                attempt = Attempt(pair, own, settings)
                finding = attempt.prove(inside)
            check = _summary(attempt, finding, Check(against, part, finding.verdict), settings)
            if finding.row is not None:
                example, causes = _example(attempt, finding.row, domain, inside, settings.like)
                if finding.verdict == "different":
                    check = replace(check, counterexample=example, causes=tuple(causes))
                else:
                    check = replace(check, tie_example=example)
            checks[part] = check
    except Misread as error:
        return [Check(against, "", "unknown", reason=str(error))]
    return list(checks.values())


def _beyond_finite(
    pair: Pair, domain: Domain, settings: Settings, probes: Floats, finite: Check
) -> tuple[Attempt, Finding]:
    """The whole domain again. Where finite inputs are equal, what differs is not finite."""
    probes = probes[~np.isfinite(probes).all(axis=1)]
    if finite.verdict in ("equivalent", "equivalent_up_to_ties"):
        effort = settings.tie_effort / (1 if finite.verdict == "equivalent" else 4)
        attempt = Attempt(pair, domain, replace(settings, tie_effort=effort))
        return attempt, attempt.prove(probes)
    attempt = Attempt(pair, domain, replace(settings, deadline=Deadline()))
    try:
        if not any(isinstance(model, Network) for model in pair.models):
            attempt.judge.settle_rows(probes)
    except Difference as difference:
        return attempt, Finding("different", difference.row, steps=["trying boundary inputs"])
    return attempt, Finding(reason="not searched, since finite inputs are not proved equal")


def _summary(attempt: Attempt, finding: Finding, check: Check, settings: Settings) -> Check:
    method = ", then ".join(dict.fromkeys(finding.steps))
    check = replace(check, method=method, reason=finding.reason)
    if attempt.pair.regression and finding.verdict != "unknown":
        exact = attempt.swept_equal
        tolerance = settings.tolerance or 0.0 if exact else attempt.comparison.tolerance
        check = replace(check, tolerance=tolerance)
    if finding.verdict == "equivalent_up_to_ties":
        check = replace(check, tie_bound=max(attempt.comparison.tie_bounds))
    return check


def _example(
    attempt: Attempt, row: Floats, whole: Domain, probes: Floats, like: Floats | None
) -> tuple[Counterexample, list[Cause]]:
    row, index = simplified(attempt, row, like)
    changed = None
    if whole.rows is not None:
        index = position_in(whole.rows, row)
    elif like is not None and index is not None:
        changed = tuple(np.flatnonzero(row != like[index]).tolist())
    first, second = (
        attempt.pair.real_outputs(side, row[None], whole.dtype).tolist()[0] for side in range(2)
    )
    cause, causes = diagnose(attempt, row, probes)
    return Counterexample(tuple(row.tolist()), (first, second), cause, index, changed), causes
