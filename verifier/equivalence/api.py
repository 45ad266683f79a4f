"""The library's entry points for comparing models."""

import math
import os
import time
from dataclasses import replace
from typing import Any, get_args

from forest_encodings.errors import InputError
from forest_encodings.evaluate import Model
from forest_encodings.floats import FloatType
from forest_encodings.forest import Forest
from verifier.certificates.folder import Written, check_place
from verifier.equivalence import domains
from verifier.equivalence.checks import check_pair
from verifier.equivalence.engines import EngineName
from verifier.equivalence.proving import Settings
from verifier.equivalence.result import Check, VerifyResult
from verifier.equivalence.stages import Stages
from verifier.equivalence.subjects import Subjects
from verifier.networks.activations import ActivationLike
from verifier.readers.opening import Vote
from verifier.readers.source import Source
from verifier.support.arguments import check_choice
from verifier.support.deadline import Deadline
from verifier.support.files import PathLike, check_output
from verifier.support.plotting import PICTURE_SUFFIXES
from verifier.support.text import counted
from verifier.tables.table import BY_POSITION

_NETWORK_NAMES = {"heaviside": "Heaviside", "relu": "ReLU", "leaky_relu": "leaky ReLU"}


def verify(
    model: Any,
    other: Any = None,
    *,
    data: Any = None,
    bounds: Any = None,
    finite: bool = False,
    dtype: FloatType | None = None,
    like: Any = None,
    activation: ActivationLike | None = None,
    vote: Vote = "soft",
    missing: bool = False,
    engine: EngineName = "auto",
    allow_ties: bool = False,
    tie_effort: float = 1.0,
    tolerance: float | None = None,
    emit: PathLike | None = None,
    plot: PathLike | None = None,
    certificate: PathLike | None = None,
    timeout: float | None = None,
) -> VerifyResult:
    """Prove that two models give the same labels, or find an input on which they differ.

    Models are paths or live objects. Without `other`, `model` is compared with its Heaviside and
    ReLU networks, or with the one that `activation` names. The domain is every input that both
    accept, unless `data`, `bounds` or `finite` narrow it. The options are those of the command.

    Raises `InputError` for bad or unsupported input.
    """
    started, deadline = time.perf_counter(), Deadline(timeout)
    for name, value in (("tolerance", tolerance), ("tie effort", tie_effort)):
        if value is not None and not 0 <= value < math.inf:
            raise InputError(f"the {name} is {value}; give a number that is 0 or more")
    check_choice(engine, "the engine", get_args(EngineName))
    check_output(emit, (".cnf", ".smt2"), model, other, data, bounds, like)
    check_output(plot, PICTURE_SUFFIXES, model, other, data, bounds, like)
    check_place(certificate)
    given = [model] if other is None else [model, other]
    subjects = Subjects.open(given, activation, vote, missing, dtype, data)
    accepted, first = subjects.accepted, subjects.models[0]
    if tolerance is not None and first.readout.classes is not None:
        raise InputError("--tolerance is for regressors; for classifiers see --allow-ties")
    rows, known = subjects.read_rows(data, subjects.feature_names)
    header_only = known is not None and subjects.feature_names is None
    like_rows, known = subjects.read_rows(like, known)
    names = domains.names_or_numbers(known, accepted)
    domain = domains.choose_domain(accepted, names, rows, bounds, finite)
    settings = Settings(deadline, engine, allow_ties, tie_effort, tolerance, like_rows)

    lines = [_describe(model, subjects.sources[0], first)]
    checks: list[Check] = []
    for pair in subjects.pairs(domain, names):
        if plot is not None:
            from verifier.networks.picture import draw_pair, drawable

            drawable(pair.models)  # refuse before the proof, not after it
        if emit is not None and not checks:
            from verifier.equivalence.emitting import write_miter

            write_miter(Stages(pair, domain, Deadline()), emit)
        lines.append(_describe(other, pair.sources[1], pair.models[1], first))
        own = check_pair(pair, _kind(pair.sources[1], pair.models[1]), domain, settings)
        if plot is not None and not checks:
            found = next((check.counterexample for check in own if check.counterexample), None)
            draw_pair(pair.models, found.input if found else None, names, plot)
        checks += own
        del pair  # a large network should be gone before the next is built
    text = domains.describe_domain(domain, accepted, names) + subjects.caveats()
    if rows is not None and header_only:
        text += f"; {BY_POSITION}"
    seconds = time.perf_counter() - started
    result = VerifyResult(
        text, tuple(checks), tuple(lines), names, domain.dtype, allow_ties, seconds
    )
    if certificate is None:
        return result
    from verifier.equivalence.certifying import certify

    asserted = certify(subjects, domain, result, Deadline(timeout), certificate)
    return replace(result, certificate=Written(str(certificate), asserted))


def assert_equivalent(model: Any, other: Any = None, **options: Any) -> None:
    """For test suites: fail with the report unless `verify` proves the models equivalent."""
    __tracebackhide__ = True
    result = verify(model, other, **options)
    if not result.ok:
        raise AssertionError(str(result))


def _kind(source: Source, model: Model) -> str:
    if isinstance(model, Forest):
        return source.kind
    return f"{_NETWORK_NAMES.get(model.activation_name, model.activation_name)} {source.kind}"


def _describe(given: Any, source: Source, model: Model, forest: Model | None = None) -> str:
    name = f"{os.fspath(given)}: " if isinstance(given, str | os.PathLike) else ""
    if isinstance(model, Forest):
        size = f"{counted(model.n_trees, 'tree')}, {counted(model.n_nodes, 'node')}"
        return f"{name}{source.kind}, {size}" + ", hard votes" * source.hard_votes
    layers = len(model.first.bias), len(model.second.bias), model.readout.n_scores
    text = f"{name}{_kind(source, model)}, {' + '.join(f'{n:,}' for n in layers)} units"
    if isinstance(forest, Forest):
        text += f" ({sum(layers) / forest.n_nodes:.2f} per node; the paper's bound is O(n))"
    return text
