"""Users' names and labels, made safe for each place that shows them."""

import math
from typing import Any

import numpy as np


def printable(text: object) -> str:
    """One terminal line: control characters are spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def plot_text(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return printable(text).replace("$", r"\$")


def spreadsheet_cell(text: object) -> str:
    """Text that a spreadsheet will not run as a formula."""
    cell = printable(text)
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def json_value(value: Any) -> Any:
    """A label or number as strict JSON holds it: "nan", "inf" and "-inf" become strings."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if isinstance(value, int | str) else str(value)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
