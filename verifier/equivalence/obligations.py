"""The formulas whose refutations make up a claim about one pair. Writer and checker share them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from forest_encodings.arrays import Ints
from forest_encodings.cnf.circuit import Circuit
from forest_encodings.cnf.lemmas import overlay_lemmas, sweep_lemmas
from forest_encodings.cnf.question import question_formula
from forest_encodings.comparison import Question
from forest_encodings.domain import Domain
from verifier.equivalence.candidates import settle_around
from verifier.equivalence.pair import Pair
from verifier.equivalence.stages import Stages
from verifier.support.deadline import Deadline


def stages_for(
    pair: Pair, domain: Domain, verdict: str, tolerance: float | None, deadline: Deadline
) -> Stages:
    """Lemmas on the ranges of listed rows are stronger than lemmas on the rows, and smaller."""
    up_to_ties, listed = verdict != "equivalent", domain.rows is not None
    return Stages(pair, replace(domain, rows=None), deadline, tolerance, up_to_ties, listed)


def lemmas(stages: Stages) -> Iterator[tuple[str, Circuit]]:
    """Named formulas. Listed rows need none unless sweeping covers them: they are evaluated."""
    if stages.by_rows and not stages.swept_equal:
        return
    for side, swept in enumerate(stages.sweeps):
        for number, circuit in enumerate(sweep_lemmas(swept) if swept else ()):
            yield f"units{side}-{number}", circuit
    if not stages.swept_equal:
        for number, circuit in enumerate(overlay_lemmas(stages.comparison)):
            yield f"overlay-{number}", circuit


def question_for(stages: Stages) -> Question:
    comparison = stages.comparison
    return comparison.clear_difference if stages.allow_ties else comparison.any_difference


def votes_formula(stages: Stages, settled: Iterable[Ints]) -> Circuit:
    """The question, outside the regions around these points. The judge runs each such region."""
    inputs = question_formula(stages.comparison, question_for(stages), stages.deadline.check)
    for point in settled:
        inputs.exclude(settle_around(stages.comparison, stages.judge, point))
    return inputs.circuit
