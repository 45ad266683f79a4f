"""What every command shares: exit codes, common options, and printing a result."""

import json
from enum import IntEnum
from typing import Any, Protocol

import click


class ExitCode(IntEnum):
    DONE = 0
    DIFFERENT = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERNAL_ERROR = 4


class Result(Protocol):
    """`str(result)` is the report for people."""

    def to_json(self) -> dict[str, Any]: ...


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
certificate_option = click.option(
    "--certificate", metavar="DIR", help="Write proofs that `verifier check` can check."
)
timeout_option = click.option(
    "--timeout", type=float, metavar="SECONDS", help="Stop then, and report what is known."
)


def show(result: Result, as_json: bool) -> None:
    click.echo(json.dumps(result.to_json(), allow_nan=False) if as_json else str(result))
