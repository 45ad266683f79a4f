"""Checks on the arguments of the library's functions."""

from collections.abc import Sequence
from numbers import Integral

from forest_encodings.errors import InputError


def check_choice(value: object, name: str, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}; choose one of {', '.join(map(repr, choices))}")


def check_count(value: object, name: str, low: int, high: int | None = None) -> None:
    number = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else None
    if number is None or number < low or (high is not None and number > high):
        wanted = f"of at least {low}" if high is None else f"from {low} to {high:,}"
        raise InputError(f"{name} is {value!r}; give a whole number {wanted}")
