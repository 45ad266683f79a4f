"""What every command shares: exit codes, and printing a result."""

import json
from enum import IntEnum
from typing import Any, Protocol

import click

from verifier.support.files import saving


class ExitCode(IntEnum):
    DONE = 0
    DIFFERENT = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERNAL_ERROR = 4


class Result(Protocol):
    """`str(result)` is the report for people."""

    def to_json(self) -> dict[str, Any]: ...


def show(result: Result, as_json: bool) -> None:
    with saving("the report"):
        click.echo(json.dumps(result.to_json(), allow_nan=False) if as_json else str(result))
