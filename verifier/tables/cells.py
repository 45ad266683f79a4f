"""Single cells and names."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from forest_encodings.errors import InputError


def positions_of(wanted: Sequence[str], names: Sequence[str], origin: str) -> list[int]:
    """Where each wanted name stands. Failing an exact match, case and spacing are ignored."""
    keys = [(False, name) for name in names] + [(True, folded(name)) for name in names]
    count, place = Counter(keys), {key: i % len(names) for i, key in enumerate(keys)}
    found: dict[int, str] = {}
    for name in wanted:
        key = (False, name) if (False, name) in place else (True, folded(name))
        if key not in place:
            shown = ", ".join(map(repr, names[:5])) + ", ..." * (len(names) > 5)
            raise InputError(f"{origin}: {name!r} is not among {shown}; check the names")
        if count[key] > 1 or place[key] in found:
            raise InputError(f"{origin}: the name {name!r} is ambiguous; make the names distinct")
        found[place[key]] = name
    return list(found)


def is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def folded(name: str) -> str:
    """A name without its case and spacing, or the mark that tells a spreadsheet it is text."""
    return " ".join(name.removeprefix("'").replace("_", " ").split()).casefold()


def label_key(label: Any) -> float | str:
    """A file does not say whether it means 1, 1.0 or "1"."""
    label = {"True": 1, "False": 0}.get(label, label)
    return float(label) if is_number(label) else str(label)
