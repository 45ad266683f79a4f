"""Choosing and describing the domain of a verification."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np

from forest_encodings import floats
from forest_encodings.arrays import Floats
from forest_encodings.domain import Domain
from forest_encodings.errors import InputError
from forest_encodings.evaluate import Model
from forest_encodings.floats import FloatType
from verifier.readers.source import Source
from verifier.support.arguments import check_choice
from verifier.support.text import counted, printable
from verifier.tables.bounds import read_bounds
from verifier.tables.cells import folded

FINITE, SPECIAL = "finite inputs", "missing or infinite values"
_RANGES_SHOWN = 4


def input_type(sources: list[Source], wanted: str | None, data: Any = None) -> FloatType:
    """The widest type that matters to one of the models and that all of them take."""
    shared = [t for t in ("float64", "float32") if all(t in source.dtypes for source in sources)]
    if wanted is not None:
        check_choice(wanted, "the dtype", get_args(FloatType))
    if wanted is not None and wanted not in shared:
        refuser = next(source for source in sources if wanted not in source.dtypes)
        raise InputError(f"the {refuser.kind} takes no {wanted} input; leave out --dtype")
    if not shared:
        raise InputError(
            "one model takes only float32 and the other only float64; export both alike"
        )
    wide = any(source.dtypes[0] == "float64" for source in sources)
    if getattr(data, "dtype", None) == np.float32:
        wide = False
    chosen = wanted or (shared[0] if wide else shared[-1])
    return "float32" if chosen == "float32" else "float64"


def accepted_by(models: list[Model], dtype: FloatType) -> Domain:
    first, last = models[0], models[-1]
    widths = first.accepts.n_features, last.accepts.n_features
    if widths[0] != widths[1]:
        raise InputError(f"the models take {widths[0]} and {widths[1]} features; they must match")
    mine, theirs = ([folded(name) for name in m.feature_names or ()] for m in (first, last))
    if mine != theirs and set(mine) == set(theirs):
        raise InputError("the models list the same features in different orders; train them alike")
    return first.accepts.before_cast(dtype).within(last.accepts.before_cast(dtype))


def choose_domain(
    accepted: Domain, names: tuple[str, ...], rows: Floats | None, bounds: Any, finite: bool
) -> Domain:
    if rows is not None and bounds is not None:
        raise InputError("give either --data or --bounds, not both")
    domain = accepted.finite() if finite else accepted
    if bounds is not None:
        return read_bounds(bounds, domain, names)
    if rows is None:
        return domain
    refused = np.argwhere(~domain.admits(rows))
    if len(refused):
        row, feature = refused[0]
        hint = "add --missing for networks, or " * bool(np.isnan(rows[row, feature]))
        raise InputError(
            f"row {row + 1} of the data has {rows[row, feature]} for {names[feature]!r}"
            f", which is not an input of both models; {hint}remove that row"
        )
    return _around(rows, domain)


def parts_of(domain: Domain) -> dict[str, Domain]:
    """Finite inputs first, so that a difference on NaN hides nothing.

    Unless rows are listed, the second part is the whole domain again.
    """
    if domain.rows is None:
        return (
            {FINITE: domain.finite(), SPECIAL: domain}
            if _has_special_values(domain)
            else {"": domain}
        )
    plain = np.isfinite(domain.rows).all(axis=1)
    if plain.all() or not plain.any():
        return {"": domain}
    return {
        FINITE: _around(domain.rows[plain], domain),
        SPECIAL: _around(domain.rows[~plain], domain),
    }


def _around(rows: Floats, domain: Domain) -> Domain:
    ends = np.fmin.reduce(rows), np.fmax.reduce(rows)
    low, high = (np.where(np.isnan(end), domain.low, end) for end in ends)
    missing = np.asarray(np.isnan(rows).any(axis=0))
    return replace(domain, low=low, high=high, missing=missing, rows=rows)


def position_in(rows: Floats, row: Floats) -> int | None:
    equal = ((rows == row) | (np.isnan(rows) & np.isnan(row))).all(axis=1)
    return int(equal.argmax()) if equal.any() else None


def names_or_numbers(names: tuple[str, ...] | None, domain: Domain) -> tuple[str, ...]:
    return names or tuple(f"x{feature}" for feature in range(domain.n_features))


def _has_special_values(domain: Domain) -> bool:
    return bool(domain.missing.any() or np.isinf(domain.low).any() or np.isinf(domain.high).any())


def describe_domain(domain: Domain, accepted: Domain, names: tuple[str, ...]) -> str:
    if domain.rows is not None:
        return f"the {counted(len(domain.rows), 'listed row')}, as {domain.dtype}"
    infinite = np.isinf(domain.low) | np.isinf(domain.high)
    extras = [
        name if where.all() else f"{name} in {counted(int(where.sum()), 'feature')}"
        for name, where in (("NaN", domain.missing), ("infinities", infinite))
        if where.any()
    ]
    finite, widest = domain.finite(), accepted.finite()
    text = f"every finite {domain.dtype} input"
    if np.any(np.minimum(-widest.low, widest.high) < floats.largest(domain.dtype)):
        text += " that both models accept"
    narrowed = np.flatnonzero(
        (finite.low > widest.low) | (finite.high < widest.high) | domain.integer
    )
    ranges = [_range_text(finite, feature, names) for feature in narrowed[:_RANGES_SHOWN]]
    if len(narrowed) > _RANGES_SHOWN:
        ranges.append(f"the given bounds on {len(narrowed) - _RANGES_SHOWN} more features")
    if ranges:
        text += " with " + ", ".join(ranges)
    return text + (", and " + " and ".join(extras) if extras else "")


def _range_text(domain: Domain, feature: int, names: tuple[str, ...]) -> str:
    low, high = (
        str(np.dtype(domain.dtype).type(end[feature])) for end in (domain.low, domain.high)
    )
    whole = " whole" if domain.integer[feature] else ""
    return f"{printable(names[feature])}{whole} in [{low}, {high}]"
