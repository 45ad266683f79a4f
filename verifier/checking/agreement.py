"""Checking the proofs that one pair of models agrees."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from forest_encodings.alignment import Alignment
from forest_encodings.arrays import Array, Ints
from forest_encodings.domain import Domain
from forest_encodings.pairing import NONE
from verifier.checking.findings import CheckResult, Invalid, check_refutation, require
from verifier.equivalence import obligations
from verifier.equivalence.stages import Stages
from verifier.support.progress import progress
from verifier.support.text import counted


def check_agreement(
    stages: Stages,
    domain: Domain,
    stem: Path,
    entry: dict[str, Any],
    arrays: dict[str, Array],
    result: CheckResult,
) -> None:
    """The pair's files and arrays are named after `stem`. `entry` is its part of the manifest."""
    pair = stem.name
    if not entry["proved"]:
        claim = f"that the models agree ({pair}), as the solver found no proof in time"
        result.asserted.append(claim)
        return
    if not (stages.swept_equal or stages.by_rows):
        partner = arrays.get(f"{pair}-partner")
        stages.alignment = _stored_alignment(stages, partner, entry.get("ratio"))
    with progress("checking", unit="proofs") as bar:
        for name, circuit in obligations.lemmas(stages):
            check_refutation(result, stem.with_name(f"{pair}-{name}"), circuit)
            bar.update()
    if stages.swept_equal:
        step = "units and leaves match one to one, and the sums round alike"
        result.checked.append(f"{pair}: {step}")
        return

    if stages.by_rows:
        stages = replace(stages, domain=domain)
        stages.judge.settle_listed_rows()
        steps = ["every listed row, by running both models"]
    else:
        settled = _stored_points(stages, arrays.get(f"{pair}-settled"))
        circuit = obligations.votes_formula(stages, settled)
        check_refutation(result, stem.with_name(f"{pair}-votes"), circuit)
        regions = counted(len(settled), "region")
        steps = [f"every tree, and by running both models {regions} beside the proof"]
    require(not stages.judge.in_doubt, "some input is too close to call")
    if stages.allow_ties:
        bound = max(stages.comparison.tie_bounds)
        steps.append(f"a tie is where the top two scores are within {bound:.3g}")
    result.checked += [f"{pair}: {step}" for step in steps]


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
